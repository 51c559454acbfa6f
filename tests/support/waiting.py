"""Waiting for conditions, with a bound."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# Only a failing test ever waits this long, so it can be generous to a busy machine.
PATIENCE = 30.0


def wait_for(condition: Callable[[], T | None], what: str, timeout: float = PATIENCE) -> T:
    """Returns the first true value of `condition`."""
    give_up = time.monotonic() + timeout
    pause = 0.002
    while not (value := condition()):
        if time.monotonic() > give_up:
            raise AssertionError(f"waited {timeout:g} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)
    return value


def stays(condition: Callable[[], object], what: str, seconds: float) -> None:
    """Checks that `condition` is true again and again for that long."""
    start = time.monotonic()
    while True:
        elapsed = time.monotonic() - start
        assert condition(), f"after {elapsed:.2f} s it is no longer true that {what}"
        if elapsed >= seconds:
            return
        time.sleep(0.05)


class Stopwatch:
    def __init__(self) -> None:
        self._start = time.monotonic()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._start
