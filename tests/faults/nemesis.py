"""The faults. Each is a context in which it is in force."""

import contextlib
import random
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial

from faults.worker import TTL_SECONDS, Turn, Worker, Workload
from support import processes
from support.server import Server

Fault = Callable[[Worker, Turn | None], AbstractContextManager[None]]


class Nemesis:
    def __init__(self, workload: Workload, workers: list[Worker], seed: int, noon: int):
        self._store, self._history = workload.store, workload.history
        self._workers = workers
        self._random = random.Random(seed)
        self._noon = noon
        self._deck: list[str] = []
        self.faults: dict[str, Fault] = {"skew clock": self._skew_clock}
        for victim in ("dlock", "guard", "keeper"):
            self.faults[f"kill {victim}"] = partial(self._signal, victim, signal.SIGKILL)
            self.faults[f"stop {victim}"] = partial(self._signal, victim, signal.SIGSTOP)
        if self._store.leased:
            for trouble in ("cut", "freeze", "delay", "deafen"):
                self.faults[f"{trouble} client"] = partial(self._disturb_network, trouble)
            for trouble in ("kill", "freeze", "isolate") if self._store.spare_servers else ("kill", "freeze"):
                self.faults[f"{trouble} leader"] = partial(self._disturb_server, trouble, True)
                self.faults[f"{trouble} server"] = partial(self._disturb_server, trouble, False)

    def strike(self, only: str | None = None) -> None:
        """One fault, in the middle of some worker's job, and then the repair."""
        # Dealt from a deck, so that even a short run has different ones.
        self._deck = self._deck or self._random.sample(list(self.faults), len(self.faults))
        what = only or self._deck.pop()
        worker = self._random.choice(self._workers)
        seconds = TTL_SECONDS * (1.7 if only else self._random.choice([0.1, 0.3, 0.7, 1.5]))
        turn = self._start_long_job(worker, seconds + 0.5, "keeper" in what)
        victim = turn.number if turn and what.endswith(("dlock", "guard")) else None
        self._history.record("fault", what=what, victim=victim, seconds=round(seconds, 1))
        with self.faults[what](worker, turn):
            time.sleep(seconds)
        self._history.record("heal")

    @staticmethod
    def _start_long_job(worker: Worker, seconds: float, with_keeper: bool) -> Turn | None:
        worker.long_job, worker.wants_keeper = seconds, with_keeper
        give_up = time.monotonic() + 10
        while not ((turn := worker.turn) and turn.is_long and "granted" in turn.process.err):
            if time.monotonic() > give_up:
                break
            time.sleep(0.01)
        worker.long_job, worker.wants_keeper = None, False
        return turn

    @contextlib.contextmanager
    def _signal(self, victim: str, number: signal.Signals, _: Worker, turn: Turn | None) -> Iterator[None]:
        pid = None
        if turn and turn.process.running:
            guard = next(iter(processes.children(turn.process.pid)), None)
            pid = {"dlock": turn.process.pid, "guard": guard, "keeper": turn.keeper}[victim]
        with processes.pinned(pid) as send:
            send(number)
            yield
            send(signal.SIGCONT)

    @contextlib.contextmanager
    def _skew_clock(self, worker: Worker, _: Turn | None) -> Iterator[None]:
        worker.clock.shift(self._noon + self._random.choice([-3600, -600, 600, 3600]))
        yield
        worker.clock.shift(self._noon)

    @contextlib.contextmanager
    def _disturb_network(self, trouble: str, worker: Worker, _: Turn | None) -> Iterator[None]:
        if trouble == "delay":
            worker.proxy.delay = self._random.choice([0.1, 0.4, 1.0])
        elif trouble == "deafen":
            worker.proxy.lose_reply_to(b"")
        else:
            getattr(worker.proxy, trouble)()
        yield
        worker.proxy.delay = 0
        worker.proxy.restore()

    @contextlib.contextmanager
    def _disturb_server(self, trouble: str, leader: bool, *_: object) -> Iterator[None]:
        count = self._random.randint(1, max(self._store.spare_servers, 1))
        servers: list[Server] = [self._store.leader()] if leader else self._random.sample(self._store.servers, count)
        for server in servers:
            self._store.isolate(server) if trouble == "isolate" else getattr(server, trouble)()
        yield
        self._store.rejoin()
        for server in servers:
            server.thaw() if server.running else server.launch()
        for server in self._store.servers:
            server.wait_ready()
