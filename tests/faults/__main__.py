"""The long run. From tests/: /usr/bin/python3 -m faults [SETUP...]"""

import argparse
import random
import shutil
import sys
import tempfile
from pathlib import Path

from faults.campaign import Plan, run_campaign
from support.stores import CLUSTERS


def main() -> int:
    parser = argparse.ArgumentParser(prog="faults")
    parser.add_argument("setups", nargs="*", metavar="SETUP", default=list(CLUSTERS), help=", ".join(CLUSTERS))
    parser.add_argument("--seed", type=int, default=random.randrange(1_000_000))
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--grants", type=int, default=10_000)
    options = parser.parse_args()
    failed = False
    for setup in options.setups:
        directory = Path(tempfile.mkdtemp(prefix=f"dlock-faults-{setup}-"))
        verdict, report = run_campaign(Plan(setup, options.seed, options.faults, options.grants), directory)
        print(report, flush=True)
        if verdict.violations:
            failed = True
            print(f"The history and every log are in {directory}")
        else:
            shutil.rmtree(directory)
    return int(failed)


sys.exit(main())
