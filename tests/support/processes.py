"""Looking at the processes that a test has started."""

import contextlib
import os
import signal
from collections.abc import Callable, Iterator
from pathlib import Path


def _read(pid: int, file: str) -> bytes:
    try:
        return Path(f"/proc/{pid}/{file}").read_bytes()
    except OSError:
        return b""


def state(pid: int) -> str:
    """R, S, T, Z and so on; empty if there is no such process."""
    return _read(pid, "stat").rpartition(b") ")[2][:1].decode()


def alive(pid: int) -> bool:
    return state(pid) not in ("", "Z", "X")


def children(pid: int) -> list[int]:
    return [int(child) for child in _read(pid, f"task/{pid}/children").split()]


def marked(marker: str) -> list[int]:
    """The live processes that were started with `marker` (KEY=value) in their environment."""
    pids = (int(entry) for entry in os.listdir("/proc") if entry.isdigit())
    return [pid for pid in pids if marker.encode() in _read(pid, "environ").split(b"\0")]


def send(pid: int, number: signal.Signals) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, number)


def session(pid: int) -> int:
    return int(_read(pid, "stat").rpartition(b") ")[2].split()[3])


@contextlib.contextmanager
def pinned(pid: int | None) -> Iterator[Callable[[signal.Signals], None]]:
    """Gives a way to signal that process, which can never reach a later one with its number."""
    handle = None
    with contextlib.suppress(ProcessLookupError):
        handle = os.pidfd_open(pid) if pid else None

    def send_pinned(number: signal.Signals) -> None:
        with contextlib.suppress(ProcessLookupError):
            if handle is not None:
                signal.pidfd_send_signal(handle, number)

    try:
        yield send_pinned
    finally:
        if handle is not None:
            os.close(handle)
