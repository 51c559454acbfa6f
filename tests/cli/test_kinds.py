"""Shared locks, semaphores and several names."""

import json
import signal

import pytest

from support import processes
from support.dlock import BUSY, LOST, USAGE
from support.waiting import stays, wait_for


def test_readers_share_and_a_writer_waits_for_all(dlock, store, name):
    readers = [dlock.hold("-n", "-s", name) for _ in range(3)]
    writer = dlock.queue(name)
    late = dlock.queue("-s", name) if store.ordered else None
    for reader in readers:
        stays(lambda: not writer.granted, "the writer waits", 0.1)
        reader.finish().expect(0)
    assert writer.token > max(reader.token for reader in readers)
    dlock("run", "-n", "-s", name, "--", "true").expect(BUSY)
    late = late or dlock.queue("-s", name)
    assert not late.granted
    writer.finish().expect(0)
    assert late.token > writer.token


def test_busy_message_does_not_take_readers_for_waiters(dlock, name):
    for _ in range(4):
        dlock.hold("-s", name)
    assert "waiting" not in dlock("run", "-n", name, "--", "true").expect(BUSY, "3 more").err


@pytest.mark.needs("ordered")
def test_nine_jobs_share_three_slots(dlock, name, tmp_path):
    # Each slot is a kernel lock too, and the first three wait for one another.
    job = """exec 9>"slot-$DLOCK_SLOT"; flock -n 9 || exit 99
             until [ -e slot-0 ] && [ -e slot-1 ] && [ -e slot-2 ]; do sleep 0.01; done; sleep 0.05"""
    runs = [dlock.start("run", "--limit", "3", name, "--", "sh", "-c", job) for _ in range(9)]
    for run in runs:
        run.wait().expect(0)
    assert sorted(path.name for path in tmp_path.glob("slot-*")) == ["slot-0", "slot-1", "slot-2"]


@pytest.mark.needs("ordered")
def test_slot_of_a_killed_holder_comes_back(dlock, name):
    holders = [dlock.hold("--limit", "3", name) for _ in range(3)]
    waiter = dlock.queue("--limit", "3", name)
    holders[1].send(signal.SIGKILL)
    assert [holder.slot for holder in holders] == [0, 1, 2] and waiter.slot == 1


@pytest.mark.needs("ordered")
def test_smaller_limit_binds_while_its_caller_holds(dlock, name):
    dlock.hold("--limit", "4", name)
    modest = dlock.hold("--limit", "2", name)
    waiters = [dlock.queue("--limit", "4", name) for _ in range(3)]
    assert not any(waiter.granted for waiter in waiters)
    modest.finish()
    assert sorted(waiter.slot for waiter in waiters) == [1, 2, 3]


@pytest.mark.needs("ordered")
def test_stopped_waiter_does_not_keep_others_from_free_slots(dlock, name):
    holders = [dlock.hold("--limit", "2", name) for _ in range(2)]
    stopped = dlock.queue("--limit", "2", name)
    waiter = dlock.queue("--limit", "2", "--ttl", "2s", name)
    stopped.send(signal.SIGSTOP)
    wait_for(lambda: processes.state(stopped.pid) == "T", "it to stop")
    for holder in holders:
        holder.finish()
    assert waiter.wait_granted(timeout=15).slot == 1


def test_limit_is_refused_where_holders_cannot_be_counted(dlock, store, name):
    dlock("run", "--limit", "2", name, "--", "true").expect(0 if store.ordered else USAGE)


def test_opposite_orders_never_deadlock(dlock, name):
    script = """
        loop() { for round in $(seq 12); do dlock run "$@" -- flock -n witness true || echo "status $?"; done; }
        loop "$1-a" "$1-b" & loop "$1-b" "$1-a" & loop "$1-b" "$1-a" "$1-b" & wait
    """
    result = dlock.shell(script, name, timeout=90)
    assert (result.out, result.err) == ("", "")


def test_several_names_are_all_or_none(dlock, name, tmp_path):
    a, b = f"{name}-a", f"{name}-b"
    assert dlock("run", b, a, "--", "printenv", "DLOCK_NAME").out == b + "\n"
    dlock.hold(b)
    dlock("run", "-n", "--report", "report", a, b, "--", "true").expect(BUSY, b)
    assert json.loads((tmp_path / "report").read_text())["name"] == b
    assert dlock.is_free(a)


def test_losing_one_name_stops_the_job_and_frees_the_others(dlock, store, name):
    a, b = f"{name}-a", f"{name}-b"
    holder = dlock.hold(a, b)
    dlock("break", b, "--all", "--now").expect(0)
    holder.wait().expect(LOST, b)
    assert dlock.is_free(a)


def test_name_lost_while_waiting_for_another_is_taken_again(dlock, store, name):
    a, b = f"{name}-a", f"{name}-b"
    blocker = dlock.hold(b)
    both = dlock.queue(a, b)
    store.drop(a)
    thief = dlock.contend("-n", a)
    wait_for(lambda: thief.granted or not thief.running, "the thief's attempt")
    blocker.finish()
    stays(lambda: not (both.granted and thief.granted), "they do not overlap", 0.7)
    thief.finish()
    both.wait_granted().finish().expect(0)


def test_break_ends_a_run_that_still_waits_for_its_next_name(dlock, name):
    a, b = f"{name}-a", f"{name}-b"
    dlock.hold(b)
    both = dlock.queue(a, b)
    dlock("break", a, "--all").expect(0)
    both.wait().expect(LOST, "broken")
