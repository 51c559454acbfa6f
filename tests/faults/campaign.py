"""Lets workers contend on a store while faults strike, and judges what happened."""

import contextlib
import itertools
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from faults.checker import RECOVERY, Checker, Verdict
from faults.history import SECOND, History, timeline
from faults.nemesis import Nemesis
from faults.worker import TTL_SECONDS, Worker, Workload
from support.dlock import BINARY, Dlock
from support.stores import CLUSTERS
from support.waiting import wait_for

WORKERS = 6


@dataclass(frozen=True)
class Plan:
    setup: str
    seed: int
    faults: int
    grants: int
    binary: Path = BINARY
    only_fault: str | None = None


def run_campaign(plan: Plan, directory: Path) -> tuple[Verdict, str]:
    """The verdict, and a report for people."""
    history = History(directory / "history.jsonl")
    with CLUSTERS[plan.setup](directory / "store") as store:
        with contextlib.closing(Dlock(store.url(), directory)) as dlock:
            workload = Workload(store, history, plan.binary, itertools.count(1))
            _contend(plan, workload, dlock)
            _record_leftovers(dlock, history)
    events = history.finish()
    verdict = Checker(events, TTL_SECONDS * SECOND).verdict()
    report = [
        f"{plan.setup}, seed {plan.seed}: {verdict.grants} grants, {verdict.faults} faults, {verdict.losses} jobs "
        f"stopped, {verdict.excused} excused overlaps, {len(verdict.violations)} violations"
    ]
    for violation in verdict.violations[:5]:
        report += ["", f"{violation.rule}: {violation.detail}", timeline(events, violation.runs, violation.ns)]
    return verdict, "\n".join(report)


def _contend(plan: Plan, workload: Workload, dlock: Dlock) -> None:
    # Every clock starts at noon, so that no once-per period ends during the run.
    noon = 12 * 3600 - int(time.time()) % (24 * 3600)
    workers = [Worker(workload, dlock, plan.seed * 100 + number, noon) for number in range(WORKERS)]
    nemesis = Nemesis(workload, workers, plan.seed, noon)
    for worker in workers:
        worker.start()
    try:
        _calm(workload, 0)
        for number in range(1, plan.faults + 1):
            nemesis.strike(plan.only_fault)
            _calm(workload, plan.grants * number // plan.faults)
    finally:
        workload.ending.set()
        for worker in workers:
            worker.join()
            worker.proxy.close()
    for worker in workers:
        if worker.failure:
            raise worker.failure


def _calm(workload: Workload, grants: int) -> None:
    """Until every lock is in use again and there have been that many grants. The checker minds a failure."""
    before = Counter(workload.grants)
    with contextlib.suppress(AssertionError):
        # Each worker may still report one job that began before the repair.
        wait_for(lambda: all(workload.grants[lock] > before[lock] + 3 for lock in workload.locks), "", RECOVERY / SECOND)
        wait_for(lambda: workload.grants.total() >= grants, "", 120)


def _record_leftovers(dlock: Dlock, history: History) -> None:
    def leftovers() -> list[str]:
        claims = dlock("list", "--names").expect(0).out.split()
        return [f"a claim on {name}" for name in claims] + [f"process {pid}" for pid in dlock.survivors()]

    with contextlib.suppress(AssertionError):
        wait_for(lambda: not leftovers(), "everything to end")
    for what in leftovers():
        history.record("leftover", what=what)
