"""Waiters are served in order, and are woken rather than polled."""

import signal

import pytest

from support import processes
from support.waiting import Stopwatch, stays, wait_for

pytestmark = pytest.mark.needs("ordered")


def test_waiters_run_in_order_of_arrival(dlock, name, tmp_path):
    holder = dlock.hold(name)
    waiters = [
        dlock.until_waiting(dlock.start("run", "-v", name, "--", "sh", "-c", f"echo {number} >> order"))
        for number in range(5)
    ]
    assert [entry["pid"] for entry in dlock.status(name)["waiters"]] == [waiter.pid for waiter in waiters]
    holder.finish()
    for waiter in waiters:
        waiter.wait().expect(0)
    assert (tmp_path / "order").read_text().split() == ["0", "1", "2", "3", "4"]


def test_live_waiter_keeps_its_place_for_many_ttls(dlock, name):
    holder = dlock.hold(name)
    first, second = dlock.queue(name, "--ttl", "2s"), dlock.queue(name)
    stays(lambda: not first.granted, "it waits", 6)
    holder.finish()
    assert first.wait_granted() and not second.granted


def test_grant_that_was_taken_away_from_a_stopped_waiter_starts_no_job(dlock, name):
    holder = dlock.hold(name)
    waiter = dlock.queue(name)
    stays(lambda: not waiter.granted, "it settles down to wait", 0.3)
    with waiter.stopped():
        holder.finish()
        dlock("break", name, "--all", "--now").expect(0)
        successor = dlock.hold(name)
        stays(lambda: successor.running, "the waiter's news grows stale", 1.2)
    stays(lambda: not waiter.granted, "the two do not overlap", 1)


def test_nine_dead_waiters_cost_one_ttl_not_nine(dlock, name):
    holder = dlock.hold(name)
    doomed = [dlock.queue(name, "--ttl", "3s") for _ in range(9)]
    last = dlock.queue(name)
    for waiter in doomed:
        guard = waiter.guard
        waiter.send(signal.SIGSTOP)
        processes.send(guard, signal.SIGKILL)
        waiter.send(signal.SIGKILL)
    holder.finish()
    clock = Stopwatch()
    last.wait_granted()
    assert clock.seconds < 9


@pytest.mark.parametrize(
    "kinds, let_in",
    [
        ([[]] * 12, 1),
        ([["--limit", "3"]] * 12, 1),
        ([[], ["-s"], ["-s"], [], *[["-s"]] * 8], 2),
        ([[], [], *[["-s"]] * 10], 1),
    ],
    ids=["exclusive", "semaphore", "readers", "writer"],
)
def test_release_wakes_those_it_lets_in_and_at_most_two_more(dlock, name, kinds, let_in):
    holding = 3 if kinds[0] else 1
    holders = [dlock.hold(name, *kind) for kind in kinds[:holding]]
    waiters = [dlock.queue(name, *kind) for kind in kinds[holding:]]

    def looks():
        return [waiter.err.count("waiting for") for waiter in waiters[let_in:]]

    before = looks()
    holders[0].finish()
    wait_for(lambda: all(waiter.granted for waiter in waiters[:let_in]), "the next to start")
    stays(lambda: sum(now != then for now, then in zip(looks(), before)) <= 2, "the rest sleep", 0.5)
