"""See README.md in this folder."""

import argparse
import contextlib
import resource
import tempfile
from pathlib import Path

from bench import latency, scale, startup_order
from bench.lab import Lab

SECTIONS = {
    section.__name__: section
    for section in [
        *(latency.wrap, latency.handoff, latency.commands, latency.distance, latency.security),
        *(scale.footprint, scale.queues, scale.crowd, scale.throughput, scale.tree),
    ]
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/bench/run")
    parser.add_argument("sections", nargs="*", metavar="SECTION", default=list(SECTIONS), help=", ".join(SECTIONS))
    parser.add_argument("--only", action="append", metavar="BACKEND")
    parser.add_argument("--write-order", action="store_true", help="renew src/startup_order.txt instead")
    options = parser.parse_args()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with tempfile.TemporaryDirectory(prefix="dlock-bench-") as directory, contextlib.ExitStack() as stack:
        lab = Lab(Path(directory), options.only or ["file", "redis", "redlock", "etcd", "zookeeper"], stack)
        if options.write_order:
            return startup_order.write(lab)
        print("Times are in milliseconds: the median, and in brackets the 99th percentile unless a title says otherwise.")
        for section in options.sections:
            SECTIONS[section](lab)


main()
