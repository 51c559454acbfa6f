"""Timing processes, and printing what was found."""

import contextlib
import itertools
import os
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from support import processes
from support.dlock import BUILD

Command = Sequence[object]

# What a login shell or a CI job has. Cron sets no locale, and flock then starts a little sooner.
ENVIRONMENT = {"PATH": "/usr/bin:/bin", "LANG": os.environ.get("BENCH_LANG", "C.UTF-8")}


@dataclass
class Samples:
    """In milliseconds."""

    values: list[float] = field(default_factory=list)

    @property
    def median(self) -> float:
        return statistics.median(self.values)

    def __str__(self) -> str:
        p99 = sorted(self.values)[min(len(self.values) - 1, len(self.values) * 99 // 100)]
        return f"{self.median:.2f} ({p99:.2f})"


def _prepare(command: Command) -> tuple[list[str], dict[str, str]]:
    """As in a shell, a command may start with variables."""
    words = [str(word) for word in command]
    variables = list(itertools.takewhile(lambda word: "=" in word, words))
    return words[len(variables) :], ENVIRONMENT | dict(word.split("=", 1) for word in variables)


def time_once(command: Command) -> float:
    words, environment = _prepare(command)
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    start = time.perf_counter()
    _, status = os.waitpid(os.posix_spawn(words[0], words, environment, file_actions=quiet), 0)
    elapsed = time.perf_counter() - start
    assert status == 0, f"{words} ended with wait status {status}"
    return elapsed * 1000


def interleaved(contenders: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, Samples]:
    """Takes turns, starting with another each round. The first tenth only warms up."""
    samples = {name: Samples() for name in contenders}
    names = list(contenders)
    for number in range(-max(rounds // 10, 1), rounds):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            elapsed = contenders[name]()
            if number >= 0:
                samples[name].values.append(elapsed)
    return samples


def time_commands(commands: Mapping[str, Command], rounds: int) -> dict[str, Samples]:
    def timer(command: Command) -> Callable[[], float]:
        return lambda: time_once(command)

    return interleaved({name: timer(command) for name, command in commands.items()}, rounds)


def start(command: Command, **streams: Any) -> subprocess.Popen[bytes]:
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL} | streams
    words, environment = _prepare(command)
    return subprocess.Popen(words, env=environment, **streams)


def output(command: Command) -> str:
    words, environment = _prepare(command)
    return subprocess.check_output(words, env=environment, text=True).strip()


def cpu_seconds(pids: Iterable[int]) -> float:
    total = 0
    for file in (file for pid in pids for file in Path(f"/proc/{pid}/task").glob("*/schedstat")):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # The thread has ended.
            total += int(file.read_text().split()[0])
    return total / 1e9


def settle(started: Sequence[subprocess.Popen[bytes]]) -> None:
    """Until they have all but stopped using the processor."""
    used = -1.0
    while -used + (used := cpu_seconds(process.pid for process in started)) > 0.002 + len(started) * 0.0001:
        time.sleep(0.2)
    assert all(processes.alive(process.pid) for process in started)


@contextlib.contextmanager
def holding(lock: Command, first: str = "") -> Iterator[subprocess.Popen[bytes]]:
    """`lock` is the command less its job, which runs the shell commands `first` and then waits."""
    job = ["sh", "-c", f"{first} echo $$; exec sleep 600"]
    with start([*lock, *job], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as holder:
        assert holder.stdout
        with processes.pinned(int(holder.stdout.readline())) as send:
            try:
                yield holder
            finally:
                send(signal.SIGKILL)


def drain(
    lock: Command, waiters: int, job_ms: int, when_queued: Callable[[], None] = lambda: None, behind: Command = ()
) -> list[list[int]]:
    """Queues that many behind a holder and lets them through. Returns each job's start and end."""
    with tempfile.TemporaryFile("a+") as stamps:
        with holding(behind or lock):
            queue = []
            for _ in range(waiters):
                queue.append(start([*lock, BUILD / "bench_stamp", job_ms], stdout=stamps.fileno()))
                time.sleep(0.004)
            settle(queue)
            when_queued()
        assert all(process.wait() == 0 for process in reversed(queue))
        stamps.seek(0)
        return sorted([int(stamp) for stamp in line.split()] for line in stamps)


def table(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """In Markdown, a row as soon as it is there."""
    print(f"\n## {title}\n\n| {' | '.join(headings)} |\n|{'---|' * len(headings)}", flush=True)
    for row in rows:
        print("|", " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row), "|", flush=True)
