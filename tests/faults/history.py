"""What happened in a run of the fault suite: one JSON object a line, in one file.

Jobs and the harness append to the same file, so the order of its lines is the true order.

    invoke   run, locks, limit, once, status   dlock is about to start; its job will return `status`
    start    run, token, slot                  written by the job, as are `beat` and `end`
    renewed  run, at                           the store confirmed the lease, no earlier than `at`
    exit     run, status, outcome, said        dlock has exited
    fault    what, victim                      `victim` is the run that was killed or stopped
    heal
    leftover what                              a claim or a process that remained at the end
"""

import json
import os
import time
from pathlib import Path
from typing import Any

Event = dict[str, Any]

SECOND = 1_000_000_000


def now() -> int:
    return time.clock_gettime_ns(time.CLOCK_BOOTTIME)


class History:
    def __init__(self, path: Path):
        self.path = path
        self._file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)

    def record(self, event: str, **fields: object) -> None:
        os.write(self._file, json.dumps({"ns": now(), "event": event, **fields}).encode() + b"\n")

    def finish(self) -> list[Event]:
        os.close(self._file)
        events = []
        for line in self.path.read_text().splitlines():
            # A job that is killed in the middle of a line leaves its beginning before the next.
            events.append(json.loads(line[line.rindex('{"ns"') :]))
        return events


def timeline(events: list[Event], runs: tuple[int, ...], around: int) -> str:
    """The faults near the instant `around`, and the lives of `runs`, for people."""
    last_beats = {event["run"]: event for event in events if event["event"] == "beat"}
    lines = []
    for event in events:
        nearby = "run" not in event and -40 * SECOND < event["ns"] - around < 10 * SECOND
        ours = event.get("run") in runs and (event["event"] != "beat" or event is last_beats[event["run"]])
        if nearby or ours:
            details = " ".join(f"{key}={value}" for key, value in event.items() if key not in ("ns", "event"))
            label = "last beat" if event["event"] == "beat" else event["event"]
            lines.append(f"{(event['ns'] - events[0]['ns']) / SECOND:10.3f}  {label:10}{details}")
    return "\n".join(lines)
