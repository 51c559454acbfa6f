"""Judges a history. It knows nothing of dlock but its promises."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from faults.history import SECOND, Event

UNAVAILABLE, GUARD_KILLED, BUSY, LOST, KILLED = 69, 70, 75, 76, 137

# How soon after a fault the lock must be granted again, and until when the fault explains a failure.
RECOVERY = 30 * SECOND
AFTERMATH = 15 * SECOND


@dataclass(frozen=True)
class Violation:
    rule: str
    detail: str
    ns: int
    runs: tuple[int, ...] = ()


@dataclass
class Run:
    """`first` and `last` are the line numbers between which its job was seen alive."""

    invoke: Event
    start: Event | None = None
    exit: Event | None = None
    first: int = -1
    last: int = -1
    exit_line: int = -1
    starts: int = 0
    ended: bool = False
    renewals: list[int] = field(default_factory=list)

    @property
    def id(self) -> int:
        return int(self.invoke["run"])

    @property
    def limit(self) -> float:
        return float(self.invoke["limit"] or "inf")

    def job(self, key: str) -> int:
        assert self.start
        return int(self.start[key] if self.start[key] is not None else -1)


@dataclass
class Verdict:
    violations: list[Violation]
    excused: int
    grants: int
    faults: int
    losses: int


class Checker:
    def __init__(self, events: list[Event], ttl: int):
        self._events = events
        self._ttl = ttl
        self._runs: dict[int, Run] = {}
        self._excused = 0
        for line, event in enumerate(events):
            if "run" in event:
                self._add(line, event)
        self._jobs = sorted((run for run in self._runs.values() if run.start), key=lambda run: run.first)
        self._faults = [event for event in events if event["event"] == "fault"]
        self._heals = [event["ns"] for event in events if event["event"] == "heal"]
        self._outages = [
            (fault["ns"], min((heal for heal in self._heals if heal >= fault["ns"]), default=events[-1]["ns"]))
            for fault in self._faults
        ]

    def verdict(self) -> Verdict:
        rules = [self._exclusion, self._tokens, self._statuses, self._once_per, self._recovery, self._leftovers]
        violations = [violation for rule in rules for violation in rule()]
        losses = sum(run.exit is not None and run.exit["status"] == LOST for run in self._runs.values())
        return Verdict(violations, self._excused, len(self._jobs), len(self._faults), losses)

    def _add(self, line: int, event: Event) -> None:
        run = self._runs.setdefault(event["run"], Run(event))
        if event["event"] == "start":
            run.start, run.first, run.starts = event, line, run.starts + 1
        elif event["event"] == "exit":
            run.exit, run.exit_line = event, line
        elif event["event"] == "renewed":
            run.renewals.append(event["at"])
        if event["event"] in ("start", "beat", "end"):
            run.last, run.ended = line, run.ended or event["event"] == "end"

    def _exclusion(self) -> Iterator[Violation]:
        alive: dict[str, list[Run]] = defaultdict(list)
        for job in self._jobs:
            for lock in job.invoke["locks"]:
                others = alive[lock] = [other for other in alive[lock] if other.last > job.first]
                if _conflict(job, others):
                    if _conflict(job, [other for other in others if not self._was_dropped(other, job.job("ns"))]):
                        yield Violation("overlap", lock, job.job("ns"), (job.id, *(other.id for other in others)))
                    else:
                        self._excused += 1
                others.append(job)

    def _was_dropped(self, run: Run, at: int) -> bool:
        """The store had just confirmed its lease, and dlock noticed the loss and said so."""
        fresh = any(0 <= at - renewal < self._ttl / 2 for renewal in run.renewals)
        return fresh and run.exit is not None and run.exit["status"] == LOST and "disappeared" in run.exit["said"]

    def _tokens(self) -> Iterator[Violation]:
        # For each lock, the greatest token so far: of any job, of an exclusive one, and in each slot.
        greatest: dict[tuple[str, object], Run] = {}
        for job in self._jobs:
            own = "exclusive" if job.limit == 1 else job.job("slot")
            rivals: list[object] = ["any"] if job.limit == 1 else ["exclusive"] if own == -1 else ["exclusive", own]
            lock = job.invoke["locks"][0]
            for earlier in filter(None, (greatest.get((lock, rival)) for rival in rivals)):
                if earlier.job("token") >= job.job("token"):
                    yield Violation("token", lock, job.job("ns"), (earlier.id, job.id))
            for kind in ("any", own):
                greatest[lock, kind] = max(greatest.get((lock, kind), job), job, key=lambda run: run.job("token"))

    def _statuses(self) -> Iterator[Violation]:
        victims = {fault["victim"] for fault in self._faults}
        for run in self._runs.values():
            if run.exit is None:
                yield Violation("status", "dlock never exited", run.invoke["ns"], (run.id,))
            elif not self._is_true(run, run.exit, run.id in victims):
                yield Violation("status", f"{run.exit['status']} is not what happened", run.exit["ns"], (run.id,))

    def _is_true(self, run: Run, exit: Event, was_victim: bool) -> bool:
        status = exit["status"]
        if run.starts > 1 or (run.last > run.exit_line and status != KILLED):
            return False
        if status in (KILLED, GUARD_KILLED):
            return was_victim
        troubled = any(start <= exit["ns"] and run.invoke["ns"] <= end + AFTERMATH for start, end in self._outages)
        if status == LOST:
            return troubled
        if status in (BUSY, UNAVAILABLE) or exit["outcome"] == "already_done":
            return not run.start and (status != UNAVAILABLE or troubled)
        return run.ended and bool(status == run.invoke["status"])

    def _once_per(self) -> Iterator[Violation]:
        by_lock: dict[str, list[Run]] = defaultdict(list)
        for run in self._runs.values():
            if run.invoke["once"] and run.exit:
                by_lock[run.invoke["locks"][0]].append(run)
        for lock, runs in by_lock.items():
            succeeded = [run for run in runs if run.ended and run.invoke["status"] == 0]
            # One that was killed, or that warned, may have failed to write its record.
            recorded = [run for run in succeeded if run.exit and run.exit["status"] == 0 and not run.exit["said"]]
            for run in runs:
                assert run.exit
                if before := [done.id for done in recorded if done.last < run.first]:
                    yield Violation("once-per", f"{lock} ran again", run.job("ns"), (*before, run.id))
                if run.exit["outcome"] == "already_done" and not any(done.last < run.exit_line for done in succeeded):
                    yield Violation("once-per", f"{lock} was skipped", run.exit["ns"], (run.id,))

    def _recovery(self) -> Iterator[Violation]:
        starts: dict[str, list[int]] = defaultdict(list)
        for job in self._jobs:
            for lock in [] if job.invoke["once"] else job.invoke["locks"]:
                starts[lock].append(job.job("ns"))
        for heal in self._heals:
            for lock, times in starts.items():
                if not any(0 <= start - heal <= RECOVERY for start in times):
                    yield Violation("recovery", f"{lock} was not granted again", heal)

    def _leftovers(self) -> Iterator[Violation]:
        return (Violation("leftover", each["what"], each["ns"]) for each in self._events if each["event"] == "leftover")


def _conflict(job: Run, others: list[Run]) -> bool:
    too_many = len(others) + 1 > min(run.limit for run in [job, *others])
    return too_many or (job.job("slot") != -1 and any(other.job("slot") == job.job("slot") for other in others))
