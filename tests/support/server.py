"""Server processes that a test owns, on loopback ports that it has reserved."""

import atexit
import os
import random
import shutil
import signal
import socket
import subprocess
from collections.abc import Callable
from pathlib import Path

from support.waiting import wait_for

HOST = "127.0.0.1"

# Below the kernel's range for outgoing connections, and clear of every store's default port.
_PORTS = range(17000, 26000)
_reservations: list[socket.socket] = []


def free_port() -> int:
    """A port that nothing listens on, and that no other test process will be given."""
    while True:
        port = random.SystemRandom().choice(_PORTS)
        reservation = socket.socket(socket.AF_UNIX)
        try:
            reservation.bind(f"\0dlock-tests-port-{port}")
            with socket.socket() as probe:
                probe.bind((HOST, port))
        except OSError:
            reservation.close()
            continue
        _reservations.append(reservation)
        return port


def program(name: str) -> str:
    """The path of a program. DLOCK_TEST_REDIS_SERVER overrides redis-server, and so on."""
    variable = "DLOCK_TEST_" + name.upper().replace("-", "_")
    path = shutil.which(os.environ.get(variable, name))
    assert path, f"{name} is not installed; tests/run installs it"
    return path


class Server:
    """One process that can be killed, frozen and started again with the same port and data."""

    def __init__(self, command: list[str], directory: Path, port: int, ready: Callable[[], object]):
        self.command = command
        self.directory = directory
        self.port = port
        self.log = directory / "server.log"
        self._ready = ready
        self._process: subprocess.Popen[bytes] | None = None
        directory.mkdir(parents=True, exist_ok=True)
        atexit.register(self.kill)

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    @property
    def pid(self) -> int:
        assert self._process
        return self._process.pid

    def launch(self) -> None:
        """Starts without waiting, for members that are ready only together."""
        assert not self.running
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(
                self.command, cwd=self.directory, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def wait_ready(self) -> None:
        def ready() -> object:
            assert self.running, f"{self.command[0]} exited:\n{self.log.read_text()[-2000:]}"
            return self._ready()

        wait_for(ready, f"{self.command[0]} on port {self.port}", timeout=90)

    def start(self) -> None:
        self.launch()
        self.wait_ready()

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()

    def restart(self) -> None:
        self.kill()
        self.start()

    def freeze(self) -> None:
        assert self._process
        self._process.send_signal(signal.SIGSTOP)

    def thaw(self) -> None:
        assert self._process
        self._process.send_signal(signal.SIGCONT)
