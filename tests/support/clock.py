"""A wall clock that a test can set, for the processes that it starts."""

import time
import uuid
from datetime import datetime

from support.dlock import BUILD, Dlock


class ShiftedClock:
    """`dlock` runs with this clock."""

    def __init__(self, dlock: Dlock, seconds: int = 0, zone: str = "UTC"):
        self._file = dlock.directory / f"clock-{uuid.uuid4().hex}"
        self.shift(seconds)
        self.dlock = dlock.with_env(
            LD_PRELOAD=str(BUILD / "libclock_shift.so"),
            CLOCK_SHIFT_FILE=str(self._file),
            ASAN_OPTIONS="verify_asan_link_order=0:" + dlock.env.get("ASAN_OPTIONS", ""),
            TZ=zone,
        )

    def shift(self, seconds: int) -> None:
        draft = self._file.with_suffix(".new")
        draft.write_text(str(seconds))
        draft.replace(self._file)

    def set(self, moment: str) -> "ShiftedClock":
        """It runs on from `moment`, such as 2027-03-28T01:00:00Z."""
        self.shift(int(datetime.fromisoformat(moment).timestamp()) - int(time.time()))
        return self
