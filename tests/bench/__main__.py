"""See README.md in this folder."""

import argparse
import contextlib
import resource
import tempfile
from pathlib import Path

from bench import latency, scale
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
    options = parser.parse_args()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    print("Times are in milliseconds: the median, and in brackets the 99th percentile unless a title says otherwise.")
    with tempfile.TemporaryDirectory(prefix="dlock-bench-") as directory, contextlib.ExitStack() as stack:
        lab = Lab(Path(directory), options.only or ["file", "redis", "redlock", "etcd", "zookeeper"], stack)
        for section in options.sections:
            SECTIONS[section](lab)


main()
