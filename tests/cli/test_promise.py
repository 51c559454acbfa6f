"""A job never outlives its lock."""

import os
import signal

import pytest

from support import processes
from support.clock import ShiftedClock
from support.dlock import BUSY, INTERNAL, LOST, TIMEOUT
from support.waiting import stays, wait_for
from support.witness import queue_successor, start_stubborn, stubborn_is_dead


def test_job_longer_than_its_ttl_keeps_everyone_out(dlock, name):
    holder = dlock.hold(name, "--ttl", "2s")
    stays(lambda: not dlock.is_free(name), "the lock is held", 7)
    holder.finish().expect(0)


@pytest.mark.parametrize("victim", ["dlock", "guard", "group"])
def test_kill_9_stops_the_job_and_frees_the_lock_at_once(dlock, name, victim):
    run = start_stubborn(dlock, name, "--ttl", "40s", "--grace", "200ms")
    successor = queue_successor(dlock, name)
    os.kill({"dlock": run.pid, "guard": run.guard, "group": -run.pid}[victim], signal.SIGKILL)
    successor.wait(timeout=15).expect(0)
    run.wait().expect(INTERNAL if victim == "guard" else 128 + signal.SIGKILL)
    wait_for(lambda: not dlock.survivors(), "every process to end")


@pytest.mark.needs("ordered")
def test_killed_waiter_leaves_the_queue_at_once(dlock, name):
    dlock.hold(name)
    dlock.queue(name, "--ttl", "40s").send(signal.SIGKILL)
    wait_for(lambda: not dlock.status(name)["waiters"], "the queue to empty", timeout=15)


def test_command_dies_with_dlock_and_guard_together(local, name):
    holder = local.hold(name)
    job, guard = holder.job, holder.guard
    waiter = local.queue(name)
    holder.send(signal.SIGSTOP)
    processes.send(guard, signal.SIGKILL)
    holder.send(signal.SIGKILL)
    waiter.wait_granted()
    assert not processes.alive(job)


def test_kill_by_name_misses_the_guard(local, name):
    guard = local.hold(name).guard
    for file in ("comm", "cmdline"):
        with open(f"/proc/{guard}/{file}") as text:
            assert text.read().strip("\0\n") == "lock-guard"


@pytest.mark.needs("leased")
def test_stopped_dlock_loses_its_job_before_its_lock(dlock, name):
    run = start_stubborn(dlock, name, "--ttl", "2s")
    witness = queue_successor(dlock, name)
    run.send(signal.SIGSTOP)
    witness.wait().expect(0)
    successor = dlock.hold(name)
    run.send(signal.SIGCONT)
    run.wait().expect(LOST, "was lost")
    dlock("check", name, "--token", successor.token).expect(0)
    successor.finish().expect(0)


@pytest.mark.needs("leased")
@pytest.mark.parametrize("fault", ["freeze", "cut"])
def test_holder_that_is_cut_off_is_dead_before_the_next_starts(dlock, proxied, proxy, name, fault):
    run = start_stubborn(proxied, name, "--ttl", "2s")
    successor = queue_successor(dlock, name)
    getattr(proxy, fault)()
    successor.wait().expect(0)
    run.wait().expect(LOST, "not renewed")


@pytest.mark.needs("leased")
def test_lease_that_runs_out_while_descendants_clean_up_is_a_loss(proxied, proxy, name, tmp_path):
    job = "trap 'exit 0' TERM; (trap 'echo >> asked' TERM; echo > ready; while :; do sleep 0.05; done) & wait"
    run = proxied.start("run", name, "--ttl", "2s", "--", "sh", "-c", job)
    wait_for((tmp_path / "ready").exists, "the job to start")
    run.send(signal.SIGTERM)
    wait_for((tmp_path / "asked").exists, "the descendant to be asked to end")
    proxy.freeze()
    run.wait().expect(LOST, "not renewed")


@pytest.mark.needs("leased")
def test_stopped_guard_still_keeps_the_deadline(dlock, proxied, proxy, name):
    run = start_stubborn(proxied, name, "--ttl", "2s")
    successor = queue_successor(dlock, name)
    processes.send(run.guard, signal.SIGSTOP)
    proxy.freeze()
    successor.wait().expect(0)
    run.wait().expect(LOST)


@pytest.mark.needs("leased")
def test_lost_lock_gives_76_even_if_the_job_exits_0(proxied, proxy, name):
    job = "trap 'echo cleaned; exit 0' TERM; (echo started; exec sleep 600) & wait"
    run = proxied.start("run", name, "--ttl", "3s", "--", "sh", "-c", job)
    wait_for(lambda: run.out, "the job")
    proxy.freeze()
    assert run.wait().expect(LOST).out == "started\ncleaned\n"


def test_claim_that_an_operator_deletes_stops_the_job(dlock, store, name):
    run = start_stubborn(dlock, name, "--ttl", "40s", "--grace", "100ms")
    store.drop(name)
    run.wait(timeout=10).expect(LOST, "disappeared")
    assert stubborn_is_dead(dlock)


def test_loss_just_before_the_end_is_still_reported(dlock, store, name):
    holder = dlock.hold(name)
    store.drop(name)
    holder.finish().expect(LOST)


@pytest.mark.needs("leased")
def test_waiter_whose_lease_lapsed_does_not_run_on_it(dlock, store, name):
    first = dlock.hold(name)
    sleeper = dlock.queue(name, "--ttl", "2s")
    sleeper.send(signal.SIGSTOP)
    wait_for(lambda: not dlock.status(name)["waiters"], "the waiter's lease to lapse")
    first.finish().expect(0)
    second = dlock.hold(name)
    sleeper.send(signal.SIGCONT)
    stays(lambda: sleeper.running and not sleeper.granted, "it waits again", 1)
    second.finish().expect(0)
    assert sleeper.token > second.token


def test_wall_clocks_decide_nothing(dlock, name):
    holders_clock = ShiftedClock(dlock)
    holder = holders_clock.dlock.hold(name, "--ttl", "2s")
    ahead = ShiftedClock(dlock, 600).dlock
    for step in (3600, -3600):
        holders_clock.shift(step)
        stays(lambda: ahead("run", "-n", name, "--", "true").status == BUSY, "the lock is held", 1.5)
    holder.finish().expect(0)
    early = ahead.hold(name)
    early.finish().expect(0)
    assert holder.token < early.token < ShiftedClock(dlock, -600).dlock.hold(name).token


def test_children_of_a_killed_command_are_stopped_before_the_release(local, name):
    run = start_stubborn(local, name, "--grace", "200ms")
    successor = queue_successor(local, name)
    processes.send(processes.children(run.guard)[0], signal.SIGKILL)
    successor.wait().expect(0)
    run.wait().expect(128 + signal.SIGKILL)


def test_job_that_keeps_forking_cannot_escape(local, name):
    job = """
        exec 9>witness; flock -n 9; trap '' TERM; echo started
        hop='[ "$1" -gt 0 ] && { setsid sh -c "$0" "$0" $(($1 - 1)) & exit; }; sleep 600'
        for chain in 1 2 3; do sh -c "$hop" "$hop" 3000; done; sleep 600
    """
    run = local.start("run", name, "--grace", "50ms", "--", "sh", "-c", job)
    wait_for(lambda: run.out, "the job")
    successor = queue_successor(local, name)
    run.send(signal.SIGKILL)
    successor.wait().expect(0)


@pytest.mark.needs("leased")
def test_lease_that_fails_while_the_job_is_out_of_time_is_a_loss(proxied, proxy, name):
    job = "trap 'echo stopping' TERM; while :; do sleep 0.1; done"
    run = proxied.start("run", name, "--ttl", "2s", "--max-time", "500ms", "--", "sh", "-c", job)
    wait_for(lambda: run.out, "the TERM")
    proxy.freeze()
    run.wait().expect(LOST)


@pytest.mark.parametrize("number", [signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU])
def test_job_that_is_suspended_as_it_starts_does_not_stall_the_guard(local, number):
    (local.directory / "d").symlink_to("./" * 2000)
    slow_search = ("d/" * 10 + ":") * 500 + "/usr/bin:/bin"
    run = local.with_env(PATH=slow_search).start("run", "a", "--max-time", "100ms", "--", "sleep", "600")

    def has_ended():
        for guard in processes.children(run.pid):
            for child in processes.children(guard):
                processes.send(child, number)
        return not run.running

    wait_for(has_ended, "--max-time to end the job")
    run.wait().expect(TIMEOUT)


@pytest.mark.needs("leased")
def test_job_with_the_guards_name_is_not_spared(dlock, name, tmp_path):
    (tmp_path / "lock-guard").symlink_to("/bin/sleep")
    job = "trap '' TERM; echo $$ > job; exec ./lock-guard 600"
    run = dlock.start("run", name, "--ttl", "2s", "--", "sh", "-c", job)
    pid = int(wait_for(lambda: (tmp_path / "job").exists() and (tmp_path / "job").read_text(), "the job"))
    with run.stopped():
        dlock("run", name, "--", "test", "!", "-e", f"/proc/{pid}/exe").expect(0)
    run.wait().expect(LOST)


def test_vanished_claim_is_not_blamed_on_renewal_when_the_grace_is_long(dlock, store, name):
    run = start_stubborn(dlock, name, "--ttl", "4s", "--grace", "2s")
    store.drop(name)
    run.wait().expect(LOST, "disappeared")
