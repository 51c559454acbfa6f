"""The checker passes a sound history, and names what is wrong with each doctored one."""

import json

import pytest

from faults.checker import Checker
from faults.history import SECOND


def history(script):
    """Steps are `EVENT [RUN] [KEY=JSON...]`, a tenth of a second apart, or `sleep SECONDS`."""
    defaults = {
        "invoke": {"locks": ["a"], "limit": 1, "once": False, "status": 0},
        "start": {"slot": None},
        "exit": {"status": 0, "outcome": "ran", "said": ""},
        "fault": {"victim": None},
    }
    events, clock = [], 0
    for kind, *words in (step.split() for step in script.split(";")):
        clock += int(words[0]) * SECOND if kind == "sleep" else SECOND // 10
        run = {"run": int(words.pop(0))} if words and words[0].isdigit() else {}
        fields = {key: json.loads(value) for key, value in (word.split("=") for word in words)}
        implied = {"token": run.get("run"), "at": clock}
        if kind != "sleep":
            events.append({"ns": clock, "event": kind} | run | implied | defaults.get(kind, {}) | fields)
    return events


def job(number, invoke="", start="", exit=""):
    return f"invoke {number} {invoke}; start {number} {start}; end {number}; exit {number} {exit}"


def together(first="", second="", slots=("null", "null"), exit=""):
    starts = f"start 1 slot={slots[0]}; start 2 slot={slots[1]}"
    return f"invoke 1 {first}; invoke 2 {second}; {starts}; end 1; end 2; exit 1 {exit}; exit 2"


DROPPED = 'status=76 said="disappeared"'
DONE = 'outcome="already_done"'

CASES = {
    "one after another": (f"{job(1)}; {job(2)}", None),
    "readers together": (together("limit=null", "limit=null"), None),
    "two slots": (together("limit=2", "limit=2", (0, 1)), None),
    "other locks": (together('locks=["b"]'), None),
    "busy": ("invoke 1; exit 1 status=75", None),
    "killed": (f"invoke 1; start 1; fault victim=1; exit 1 status=137; beat 1; heal; {job(2)}", None),
    "done once": (f"{job(1, 'once=true')}; invoke 2 once=true; exit 2 {DONE}", None),
    "retry": (f"{job(1, 'once=true status=3', exit='status=3')}; {job(2, 'once=true')}", None),
    "two writers": (together(), "overlap"),
    "reader and writer": (together("limit=null"), "overlap"),
    "one slot twice": (together("limit=2", "limit=2", (0, 0)), "overlap"),
    "second name": (together('locks=["b","a"]'), "overlap"),
    "beat after the next start": (f"fault; invoke 1; start 1; {job(2)}; beat 1; exit 1 status=76", "overlap"),
    "expiry is no excuse": (f"fault; invoke 1; start 1; renewed 1; sleep 3; {job(2)}; beat 1; exit 1 {DROPPED}", "overlap"),
    "drop that dlock missed": (f"invoke 1; start 1; renewed 1; {job(2)}; end 1; exit 1", "overlap"),
    "falling token": (f"{job(2)}; {job(1)}", "token"),
    "repeated token": (f"{job(1)}; {job(2, start='token=1')}", "token"),
    "reader below a writer": (f"{job(2)}; {job(1, 'limit=null')}", "token"),
    "busy but ran": (job(1, exit="status=75"), "status"),
    "success without an end": ("invoke 1; start 1; exit 1", "status"),
    "wrong status": (job(1, "status=3"), "status"),
    "loss without a fault": (job(1, exit="status=76"), "status"),
    "job outlives dlock": ("fault; invoke 1; start 1; exit 1 status=76; beat 1", "status"),
    "no exit": ("invoke 1", "status"),
    "done twice": (f"{job(1, 'once=true')}; {job(2, 'once=true')}", "once-per"),
    "never done": (f"invoke 1 once=true; exit 1 {DONE}", "once-per"),
    "stuck": (f"{job(1)}; fault; heal; sleep 60; {job(2)}", "recovery"),
    "left behind": (f'{job(1)}; leftover what="claim"', "leftover"),
}


@pytest.mark.parametrize("case", CASES)
def test_verdict(case):
    script, broken_rule = CASES[case]
    verdict = Checker(history(script), 3 * SECOND).verdict()
    assert [violation.rule for violation in verdict.violations] == ([broken_rule] if broken_rule else [])
    assert verdict.excused == 0


def test_overlap_is_excused_and_counted_when_the_store_dropped_a_live_claim():
    script = f"fault; invoke 1; start 1; renewed 1; {job(2)}; beat 1; exit 1 {DROPPED}"
    verdict = Checker(history(script), 3 * SECOND).verdict()
    assert (verdict.violations, verdict.excused) == ([], 1)
