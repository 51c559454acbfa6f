"""Proof that two jobs did not overlap.

A job opens one file, locks it, and hands the descriptor to all of its descendants. The kernel
keeps that lock until the last of them is dead, so a later job that gets it at once came after.
"""

from typing import Any

from support.dlock import Dlock, Process
from support.waiting import wait_for

_STUBBORN = """
exec 9>witness; flock -n 9 || exit 99
trap '' TERM
setsid sh -c 'echo "$DLOCK_FENCING_TOKEN" > stubborn-runs; exec sleep 600' &
exec sleep 600
"""


def start_stubborn(dlock: Dlock, *arguments: object, **popen: Any) -> Process:
    """A run whose job ignores TERM and has a grandchild in a session of its own."""
    process = dlock.start("run", *arguments, "--", "sh", "-c", _STUBBORN, **popen)
    wait_for(lambda: (dlock.directory / "stubborn-runs").exists() or not process.running, "the stubborn job")
    assert process.running, process.wait()
    return process


def queue_successor(dlock: Dlock, *arguments: object) -> Process:
    """A waiting run that exits 0 only if the stubborn job is wholly dead when its own starts."""
    process = dlock.start("run", "-v", *arguments, "--", "flock", "-n", "witness", "true")
    dlock.until_waiting(process)
    return process


def stubborn_is_dead(dlock: Dlock) -> bool:
    return dlock.spawn("flock", "-n", "witness", "true").wait().status == 0
