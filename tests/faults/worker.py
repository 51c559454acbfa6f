"""A client host: it runs dlock again and again, in every way that there is."""

import json
import random
import re
import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from faults.history import History, now
from support.clock import ShiftedClock
from support.dlock import BUILD, Dlock, Process
from support.stores.base import Store

TTL_SECONDS = 3


@dataclass
class Workload:
    """What all workers share."""

    store: Store
    history: History
    binary: Path
    numbers: Iterator[int]
    grants: Counter[str] = field(default_factory=Counter)  # By lock.
    ending: threading.Event = field(default_factory=threading.Event)

    @property
    def locks(self) -> list[str]:
        return ["a", "b", "rw", "ci"] + (["pool"] if self.store.ordered else [])


@dataclass
class Turn:
    """The run that a worker is in."""

    number: int
    process: Process
    is_long: bool
    keeper: int | None


class Worker(threading.Thread):
    def __init__(self, workload: Workload, dlock: Dlock, seed: int, noon: int):
        super().__init__(daemon=True)
        self._load = workload
        self._random = random.Random(seed)
        self.proxy = workload.store.whole_path()
        self.clock = ShiftedClock(dlock.via(workload.store.url(self.proxy.ports[: len(workload.store.ports)])), noon)
        self._dlock = self.clock.dlock.with_env(DLOCK_TTL=str(TTL_SECONDS))
        self.turn: Turn | None = None
        self.long_job: float | None = None  # Set to make the next job last that many seconds.
        self.wants_keeper = False
        self.failure: BaseException | None = None

    def run(self) -> None:
        try:
            while not self._load.ending.is_set():
                self._step()
        except BaseException as error:
            self.failure = error

    def _step(self) -> None:
        kinds = ["plain", "several", "reader", "writer", "once", "keeper", "lease"]
        kinds += ["semaphore"] * 2 if self._load.store.ordered else []
        kind = "keeper" if self.wants_keeper else self._random.choice(kinds)
        if kind in ("keeper", "lease"):
            self._under_acquire(kind)
        elif kind == "semaphore":
            limit = self._random.choice([2, 2, 3])
            self._run(self._dlock, ["pool"], ["--limit", limit], limit)
        elif kind == "once":
            # A new name stands for a new period, since the workers' clocks cannot all be trusted.
            self._run(self._dlock, [f"once-{self._load.grants.total() // 60}"], ["--once-per", "1d"], 1)
        elif kind == "reader":
            self._run(self._dlock, ["rw"], ["--shared"], None)
        else:
            locks = ["rw"] if kind == "writer" else self._random.sample(["a", "b"], 1 if kind == "plain" else 2)
            self._run(self._dlock, locks, [], 1)

    def _patience(self) -> list[object]:
        return ["--connect-timeout", "2s", "-w", self._random.choice(["0", "200ms", "200ms", "2s", "8s"])]

    def _under_acquire(self, kind: str) -> None:
        options = ["--no-keeper"] if kind == "lease" else ["--max-time", "15s"]
        taken = self._call(self._dlock, "acquire", "ci", "--format", "env", *options, *self._patience()).finish(90)
        if taken.status == 0:
            step = self._dlock.with_env(**dict(line.split("=", 1) for line in taken.out.splitlines()))
            keeper = self._call(step, "check", "--json").finish().json.get("pid") if self.wants_keeper else None
            self._run(step, ["ci"], [], 1, keeper)
            self._call(step, "release", "--connect-timeout", "2s").finish()

    def _call(self, dlock: Dlock, *arguments: object) -> Process:
        return dlock.spawn(self._load.binary, *arguments)

    def _run(self, dlock: Dlock, locks: list[str], kind: list[object], limit: int | None, keeper: int | None = None) -> None:
        history, number, long_job = self._load.history, next(self._load.numbers), self.long_job
        status = self._random.choice([0, 0, 0, 3])
        milliseconds = int(long_job * 1000) if long_job else self._random.choice([0, 0, 2, 10, 70])
        report = dlock.directory / f"report-{self.name}"
        report.write_text("")
        history.record("invoke", run=number, locks=locks, limit=limit, once="--once-per" in kind, status=status)
        invoked = now()
        job = [BUILD / "recording_job", history.path, number, milliseconds, status]
        process = self._call(dlock, "run", "-v", *locks, *kind, *self._patience(), "--report", report, "--", *job)
        self.turn = Turn(number, process, long_job is not None, keeper)
        result = process.finish(120)
        self.turn = None
        for elapsed in re.findall(r"\[([\d.]+) ms\] (?:renewed|granted)", result.err):
            history.record("renewed", run=number, at=invoked + int(float(elapsed) * 1e6))
        said = " ".join(line for line in result.err.splitlines() if not line.startswith(("dlock: [", "hint:")))
        said = "" if "restart guard" in said and said.count("dlock:") == 1 else said
        outcome = json.loads(report.read_text() or "{}").get("outcome")
        history.record("exit", run=number, status=result.status, outcome=outcome, said=said, log=process.name)
        if outcome == "ran":
            self._load.grants.update([locks[0]])
