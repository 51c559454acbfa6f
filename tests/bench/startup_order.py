"""Writes src/startup_order.txt: the functions that an uncontended run calls."""

import ctypes
import os
import signal
import subprocess
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor

from bench.lab import INSTALLED, TRUE, Lab
from bench.timing import ENVIRONMENT
from support.dlock import ROOT

# From <sys/ptrace.h>, and for x86-64 alone: the list that results serves other processors too.
TRACEME, PEEKUSER, POKEUSER, CONT, DETACH, SETOPTIONS = 0, 3, 6, 7, 17, 0x4200
FOLLOW_FORKS_THREADS_AND_EXECS = 0x1E
EXEC_EVENT = 4
THREADS_TOO = 0x40000000
INSTRUCTION_POINTER = 128
BREAKPOINT = b"\xcc"

_ptrace = ctypes.CFUNCTYPE(*[ctypes.c_long] * 5)(("ptrace", ctypes.CDLL(None)))


def _functions() -> dict[int, str]:
    """By offset. A constructor has two names, and its section has the later one."""
    symbols = (line.split() for line in subprocess.check_output(["nm", "--defined-only", INSTALLED], text=True).splitlines())
    return {int(offset, 16): name for offset, kind, name in symbols if kind in "tTW" and name != "data_start"}


def _stops() -> Iterator[tuple[int, int]]:
    """Each traced process that stops, and its status, until none is left."""
    while True:
        try:
            process, status = os.waitpid(-1, THREADS_TOO)
        except ChildProcessError:
            return
        if os.WIFSTOPPED(status):
            yield process, status
        else:
            assert status == 0, f"a traced process ended with wait status {status}"


def _calls(url: str, options: list[str]) -> dict[str, bool]:
    """Each function in the order of its first call, and whether the guard calls it."""
    functions = _functions()
    dlock = os.fork()
    if dlock == 0:
        _ptrace(TRACEME, 0, 0, 0)
        os.execve(INSTALLED, ["dlock", "run", *options, "--", TRUE], ENVIRONMENT | {"DLOCK_BACKEND": url})
    os.waitpid(dlock, 0)
    _ptrace(SETOPTIONS, dlock, 0, FOLLOW_FORKS_THREADS_AND_EXECS)
    with open(f"/proc/{dlock}/maps") as maps:
        base = int(maps.readline().split("-")[0], 16)

    def replace_byte(process: int, offset: int, byte: bytes) -> bytes:
        with open(f"/proc/{process}/mem", "r+b", buffering=0) as memory:
            old = os.pread(memory.fileno(), 1, base + offset)
            os.pwrite(memory.fileno(), byte, base + offset)
            return old

    first_bytes = {offset: replace_byte(dlock, offset, BREAKPOINT) for offset in functions}
    called: dict[str, bool] = {}
    _ptrace(CONT, dlock, 0, 0)
    for process, status in _stops():
        event, number = status >> 16, os.WSTOPSIG(status)
        in_guard = not os.path.exists(f"/proc/{dlock}/task/{process}")
        if number == signal.SIGSTOP and in_guard and not any(called.values()):
            # The guard has just been forked, and pages in again what dlock has called so far.
            for offset in functions:
                replace_byte(process, offset, BREAKPOINT)
        if number == signal.SIGTRAP and not event:
            offset = _ptrace(PEEKUSER, process, INSTRUCTION_POINTER, 0) - len(BREAKPOINT) - base
            replace_byte(process, offset, first_bytes[offset])
            _ptrace(POKEUSER, process, INSTRUCTION_POINTER, base + offset)
            called[functions[offset]] = in_guard or called.get(functions[offset], False)
        own_signal = 0 if number in (signal.SIGTRAP, signal.SIGSTOP) else number
        _ptrace(DETACH if event == EXEC_EVENT else CONT, process, 0, own_signal)
    return called


def write(lab: Lab) -> None:
    urls = [store.url() for store in lab.stores()]
    # The tracer waits for any child, so it must not be the servers' parent.
    with ProcessPoolExecutor(1) as tracer:
        runs = [tracer.submit(_calls, url, ["a"]).result() for url in urls]
        with_options = tracer.submit(_calls, urls[0], ["-n", "-E", "0", "--ttl", "1m"]).result()
    of_guard = [name for name, in_guard in runs[0].items() if in_guard or "fork_guard" in name]
    of_all = [name for name in runs[0] if all(name in run for run in runs)]
    names: dict[str, None] = {}
    for group in [of_guard, of_all, *runs, with_options]:
        names |= dict.fromkeys(sorted(group))
    (ROOT / "src/startup_order.txt").write_text("".join(f"{name}\n" for name in names))
