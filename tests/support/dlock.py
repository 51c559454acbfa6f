"""Runs the real binary."""

import contextlib
import copy
import itertools
import json
import os
import signal
import subprocess
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from support import processes
from support.waiting import PATIENCE, wait_for

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("DLOCK_TEST_BUILD", ROOT / "build/release")).resolve()
BINARY = BUILD / "dlock"
SANITIZED = BUILD.name.endswith("san")

USAGE, UNAVAILABLE, INTERNAL, IO, BUSY, LOST, DENIED, TIMEOUT = 64, 69, 70, 74, 75, 76, 77, 124

# Whole lines appear at once, so a reader never sees half a token.
_HOLD = 'echo "$DLOCK_FENCING_TOKEN $$ $DLOCK_SLOT" > "$0"; read -r _ || true'


@dataclass(frozen=True)
class Result:
    status: int  # As a shell shows it: 128+N after signal N.
    out: str
    err: str

    @property
    def json(self) -> Any:
        return json.loads(self.out)

    def expect(self, status: int, saying: str = "") -> "Result":
        assert self.status == status and saying in self.err, f"wanted {status} and {saying!r}: {self}"
        return self


class Process:
    """A started program, alone in a session with no terminal. Its output goes to files."""

    def __init__(self, command: list[str], stem: Path, **popen: Any):
        self._out, self._err = stem.with_suffix(".out"), stem.with_suffix(".err")
        with self._out.open("wb") as out, self._err.open("wb") as err:
            defaults: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": out, "stderr": err, "start_new_session": True}
            self.popen = subprocess.Popen(command, **(defaults | popen))
        self.pid = self.popen.pid
        self.name = stem.name

    @property
    def running(self) -> bool:
        return self.popen.poll() is None

    @property
    def out(self) -> str:
        return self._out.read_bytes().decode(errors="surrogateescape")

    @property
    def err(self) -> str:
        return self._err.read_bytes().decode(errors="surrogateescape")

    @property
    def guard(self) -> int:
        return wait_for(lambda: processes.children(self.pid), "the guard")[0]

    def send(self, number: signal.Signals) -> None:
        self.popen.send_signal(number)

    @contextlib.contextmanager
    def stopped(self) -> Iterator[None]:
        self.send(signal.SIGSTOP)
        wait_for(lambda: processes.state(self.pid) == "T", "the process to stop")
        yield
        self.send(signal.SIGCONT)

    def wait(self, timeout: float = PATIENCE) -> Result:
        code = self.popen.wait(timeout)
        return Result(code if code >= 0 else 128 - code, self.out, self.err)

    def finish(self, timeout: float = PATIENCE) -> Result:
        """Closes its input, which ends a holder's job, and waits."""
        if self.popen.stdin:
            self.popen.stdin.close()
        return self.wait(timeout)


class Holder(Process):
    """A `dlock run` whose job goes on until finish()."""

    def __init__(self, command: list[str], stem: Path, **popen: Any):
        self._started = stem.with_suffix(".started")
        super().__init__([*command, "--", "sh", "-c", _HOLD, str(self._started)], stem, **popen)

    @property
    def granted(self) -> bool:
        return self._started.exists() and self._started.read_text().endswith("\n")

    def wait_granted(self, timeout: float = PATIENCE) -> "Holder":
        wait_for(lambda: self.granted or not self.running, "the job to start", timeout)
        assert self.granted, f"the job never started: {self.wait()}"
        return self

    def wait_for_renewals(self, count: int = 1) -> None:
        """For a holder that was started with -v."""
        wanted = self.err.count("renewed") + count
        wait_for(lambda: self.err.count("renewed") >= wanted or not self.running, "a renewal")
        assert self.running, self.wait()

    @property
    def token(self) -> int:
        return self._field(0)

    @property
    def job(self) -> int:
        return self._field(1)

    @property
    def slot(self) -> int:
        return self._field(2)

    def _field(self, index: int) -> int:
        self.wait_granted()
        return int(self._started.read_text().split()[index])


P = TypeVar("P", bound=Process)


class Dlock:
    """Starts dlock on one store, in a scratch folder, and ends all that it started."""

    def __init__(self, url: str, directory: Path):
        self.directory = directory
        self._owner = uuid.uuid4().hex
        self._numbers = itertools.count()
        self._started: list[Process] = []
        self.env = {key: value for key, value in os.environ.items() if key.endswith("SAN_OPTIONS")}
        self.env |= {"DLOCK_TEST_OWNER": self._owner, "PATH": f"{BUILD}:/usr/bin:/bin", "DLOCK_BACKEND": url}

    @property
    def url(self) -> str:
        return self.env["DLOCK_BACKEND"]

    def with_env(self, **variables: str | None) -> "Dlock":
        """None unsets a variable."""
        other = copy.copy(self)
        other.env = {key: value for key, value in (self.env | variables).items() if value is not None}
        return other

    def with_output_of(self, *arguments: object) -> "Dlock":
        """A later CI step, after one that printed variables with --format env."""
        return self.with_env(**dict(line.split("=", 1) for line in self(*arguments).expect(0).out.splitlines()))

    def inside(self, holder: Holder) -> "Dlock":
        """dlock as the holder's job would run it."""
        entries = Path(f"/proc/{holder.job}/environ").read_text().split("\0")
        return self.with_env(DLOCK_HELD=dict(entry.split("=", 1) for entry in entries if entry)["DLOCK_HELD"])

    def via(self, url: str) -> "Dlock":
        return self.with_env(DLOCK_BACKEND=url)

    def spawn(self, *command: object, **popen: Any) -> Process:
        """Any program, with dlock on its PATH."""
        process = Process([str(word) for word in command], self._stem(), **self._options(popen))
        self._started.append(process)
        return process

    def start(self, *arguments: object, **popen: Any) -> Process:
        return self.spawn(BINARY, *arguments, **popen)

    def __call__(self, *arguments: object, **popen: Any) -> Result:
        return self.start(*arguments, **popen).finish()

    def shell(self, script: str, *arguments: object, timeout: float = PATIENCE) -> Result:
        return self.spawn("bash", "-c", script, "bash", *arguments).finish(timeout)

    def contend(self, *arguments: object, **popen: Any) -> Holder:
        """Starts `dlock run ARGUMENTS` with a job that holds until finish()."""
        holder = Holder([str(BINARY), "run", *map(str, arguments)], self._stem(), **self._options(popen))
        self._started.append(holder)
        return holder

    def hold(self, *arguments: object, **popen: Any) -> Holder:
        return self.contend(*arguments, **popen).wait_granted()

    def queue(self, *arguments: object, **popen: Any) -> Holder:
        """Returns once the contender is waiting."""
        return self.until_waiting(self.contend("-v", *arguments, **popen))

    @staticmethod
    def until_waiting(process: P) -> P:
        """For a process that was started with -v."""
        wait_for(lambda: "waiting for" in process.err or not process.running, "a waiter to queue")
        assert "waiting for" in process.err, process.wait()
        return process

    def status(self, name: str) -> Any:
        return self("status", "--json", name).expect(0).json

    def is_free(self, name: str) -> bool:
        result = self("run", "-n", name, "--", "true")
        assert result.status in (0, BUSY), result
        return result.status == 0

    def survivors(self) -> list[int]:
        """Every live process that this object started, however it has detached since."""
        return processes.marked(f"DLOCK_TEST_OWNER={self._owner}")

    def close(self) -> None:
        def all_dead() -> bool:
            survivors = self.survivors()
            for pid in survivors:
                processes.send(pid, signal.SIGKILL)
            return not survivors

        wait_for(all_dead, "the test's processes to die")
        for process in self._started:
            process.popen.kill()
            process.finish()

    def _stem(self) -> Path:
        return self.directory / f"process-{next(self._numbers)}"

    def _options(self, popen: dict[str, Any]) -> dict[str, Any]:
        return {"env": self.env, "cwd": self.directory} | popen
