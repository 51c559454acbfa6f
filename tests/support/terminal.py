"""A program on a terminal of its own."""

import contextlib
import os
import select

from support.dlock import Dlock
from support.waiting import wait_for

CTRL_C, CTRL_S, CTRL_Z = "\x03", "\x13", "\x1a"


class Terminal:
    """`command` leads the terminal's session, as under `ssh -t`."""

    def __init__(self, dlock: Dlock, *command: object):
        self._master, slave = os.openpty()
        self._seen = b""
        streams = {"stdin": slave, "stdout": slave, "stderr": slave, "start_new_session": False}
        self.process = dlock.with_env(TERM="xterm").spawn("setsid", "--ctty", *command, **streams)
        os.close(slave)

    @classmethod
    def shell(cls, dlock: Dlock) -> "Terminal":
        """An interactive shell with job control."""
        terminal = cls(dlock.with_env(PS1="prompt> "), "bash", "--norc", "--noprofile", "+o", "history", "-i")
        terminal.expect("prompt> ")
        return terminal

    @property
    def screen(self) -> str:
        """Everything written so far."""
        with contextlib.suppress(OSError):
            while select.select([self._master], [], [], 0)[0]:
                self._seen += os.read(self._master, 65536)
        return self._seen.decode(errors="replace")

    def type(self, keys: str) -> None:
        os.write(self._master, keys.encode())

    def expect(self, text: str) -> None:
        try:
            wait_for(lambda: text in self.screen, repr(text))
        except AssertionError as error:
            raise AssertionError(f"{error}; the terminal shows {self.screen!r}") from None

    def hang_up(self) -> None:
        os.close(self._master)
