"""acquire, release, renew and check: locks that span steps."""

import os
import re
import signal

import pytest

from support import processes
from support.dlock import BUSY, IO, LOST, USAGE
from support.waiting import Stopwatch, stays, wait_for


def keeper_of(dlock, name):
    return dlock.status(name)["holders"][0]["pid"]


def no_keeper_is_left(dlock, apart_from=()):
    return wait_for(lambda: set(dlock.survivors()) <= set(apart_from), "the keeper to end")


def test_script_example(dlock, name):
    script = """
        token=$(dlock acquire "$1" --pid $$) || exit
        dlock run -nq "$1" -- true; echo "while held: $?"
        dlock release "$1" --token "$token"; echo "release: $?"
        dlock run -n "$1" -- sleep 0.2; echo "after: $?"
    """
    assert dlock.shell(script, name).expect(0).out == "while held: 75\nrelease: 0\nafter: 0\n"
    no_keeper_is_left(dlock)


def test_ci_step_example(dlock, name, tmp_path):
    dlock.with_env(GITHUB_ENV="env").shell('dlock acquire "$1" --format env >> "$GITHUB_ENV"', name).expect(0)
    assert re.fullmatch(r"(DLOCK_[A-Z_]+=[A-Za-z0-9._:/%,-]+\n){3}", (tmp_path / "env").read_text())
    assert not dlock.is_free(name)
    later = dlock.with_env(DLOCK_BACKEND=None)
    later.shell("set -a; . ./env; dlock check && dlock release --if-acquired").expect(0)
    assert dlock.is_free(name)
    later.shell("set -a; . ./env; dlock release --if-acquired").expect(LOST)
    later.shell("dlock release --if-acquired").expect(0)
    no_keeper_is_left(dlock)


def test_pipeline_example(dlock, name):
    step = dlock.with_env(CI_PIPELINE_ID="4711")
    step.shell('dlock acquire "$1" --no-keeper --ttl 30m --owner "$CI_PIPELINE_ID"', name).expect(0)
    assert not dlock.survivors() and not dlock.is_free(name)
    assert 29 * 60_000 < dlock.status(name)["holders"][0]["expires_in_ms"] <= 30 * 60_000 + 1000
    step.shell('dlock release "$1" --owner "$CI_PIPELINE_ID"', name).expect(0)
    assert dlock.is_free(name)


def test_keeper_renews_and_holds_none_of_the_callers_descriptors(dlock, name):
    dlock.shell('x=$(dlock acquire "$1" --ttl 2s 2>&1 3>&1) && test "$x" -gt 0', name, timeout=10).expect(0)
    keeper = keeper_of(dlock, name)
    assert os.readlink(f"/proc/{keeper}/cwd") == "/" and processes.session(keeper) == keeper
    stays(lambda: not dlock.is_free(name), "the lock is held", 3)


@pytest.mark.parametrize("cancel", ["watched process dies", "keeper gets TERM"])
def test_cancelled_pipeline_frees_the_lock_at_once(dlock, name, cancel):
    step = dlock.spawn("sleep", "600")
    dlock("acquire", name, "--pid", step.pid, "--ttl", "40s").expect(0)
    waiter = dlock.queue(name)
    keeper = keeper_of(dlock, name)
    processes.send(*((step.pid, signal.SIGKILL) if "dies" in cancel else (keeper, signal.SIGTERM)))
    waiter.wait_granted(timeout=15)
    wait_for(lambda: not processes.alive(keeper), "the keeper to end")


def test_killed_keeper_frees_the_lock_within_its_ttl(dlock, store, name):
    dlock("acquire", name, "--ttl", "2s").expect(0)
    waiter = dlock.queue(name)
    processes.send(keeper_of(dlock, name), signal.SIGKILL)
    waiter.wait_granted(timeout=2 + store.expiry_lag + 3)


@pytest.mark.parametrize("ending", ["drop", "break", "max-time"])
def test_watched_process_gets_term_when_the_lock_goes(dlock, store, name, ending):
    step = dlock.spawn("sleep", "600")
    token = int(dlock("acquire", name, "--pid", step.pid, "--max-time", "1s" if ending == "max-time" else "1h").out)
    if ending == "drop":
        store.drop(name)
    elif ending == "break":
        dlock("break", name, "--token", token).expect(0)
    step.wait().expect(128 + signal.SIGTERM)
    no_keeper_is_left(dlock)
    for command in ("check", "renew", "release"):
        dlock(command, name, "--token", token).expect(LOST, "not held")


@pytest.mark.needs("leased")
def test_keeper_that_is_cut_off_warns_before_the_lock_passes_on(dlock, proxied, proxy, name):
    step = dlock.spawn("sleep", "600")
    proxied("acquire", name, "--pid", step.pid, "--ttl", "2s").expect(0)
    proxy.freeze()
    waiter = dlock.hold(name)
    assert not step.running
    waiter.finish()
    no_keeper_is_left(dlock)


def test_release_does_not_wait_for_a_dead_keeper_for_long(dlock, name):
    token = int(dlock("acquire", name, "--pid", os.getpid(), "--ttl", "40s").out)
    keeper = keeper_of(dlock, name)
    processes.send(keeper, signal.SIGSTOP)
    dlock.start("release", name, "--token", token).wait(timeout=15).expect(0)
    processes.send(keeper, signal.SIGKILL)
    assert dlock.is_free(name)


def test_lease_lasts_its_ttl_from_the_last_renew(dlock, name):
    token = dlock("acquire", name, "--no-keeper", "--ttl", "3s", "--owner", "p1").expect(0).out
    stays(lambda: not dlock.is_free(name), "the lock is held", 1)
    clock = Stopwatch()
    resumed = dlock.with_output_of("renew", name, "--owner", "p1", "--format", "env")
    assert resumed.env["DLOCK_FENCING_TOKEN"] + "\n" == token
    assert resumed("check", "--json").json["owner"] == "p1"
    assert dlock.hold(name).token > int(token) and clock.seconds >= 3
    resumed("renew").expect(LOST)


@pytest.mark.needs("leased", "ordered")
def test_waiter_without_a_keeper_has_a_short_lease(dlock, store, name):
    dlock.hold(name)
    dlock.until_waiting(dlock.start("acquire", "-v", name, "--no-keeper", "--ttl", "1d")).send(signal.SIGKILL)
    wait_for(lambda: not dlock.status(name)["waiters"], "the dead waiter to be dropped", timeout=30)


def test_release_touches_no_one_elses_claim(dlock, name):
    token = int(dlock("acquire", name, "--owner", "a").out)
    cleanup = 't=$(dlock acquire -w 100ms "$1" --owner b); dlock release "$1" --token "$t" $2'
    dlock.shell(cleanup, name, "").expect(USAGE, "--token is empty")
    dlock.shell(cleanup, name, "--if-acquired").expect(0)
    waiter = dlock.until_waiting(dlock.start("acquire", "-v", name, "--owner", "b"))
    dlock("release", name, "--owner", "b").expect(LOST)
    dlock("release", name, "--owner", "b", "--if-acquired").expect(0)
    dlock("release", name, "--token", token + 1, "--if-acquired").expect(LOST)
    dlock("acquire", "-n", name, "--owner", "a").expect(BUSY)
    assert dlock("check", name, "--owner", "a", "--json").expect(0).json["token"] == token
    assert waiter.running


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_acquire_that_is_ended_while_waiting_leaves_nothing(dlock, name, number):
    holder = dlock.hold(name)
    others = dlock.survivors()
    waiter = dlock.until_waiting(dlock.start("acquire", "-v", name))
    waiter.send(number)
    waiter.wait().expect(128 + number)
    no_keeper_is_left(dlock, others)
    holder.finish()
    assert dlock.is_free(name)


@pytest.mark.parametrize("kind", ["", "--no-keeper --ttl 1h"])
def test_token_that_cannot_be_printed_is_not_held(dlock, name, kind):
    dlock.shell(f'dlock acquire "$1" {kind} > /dev/full', name).expect(IO)
    assert dlock.is_free(name)


def test_json_output_and_errors(dlock, name):
    granted = dlock("acquire", name, "--json", "-s").expect(0).json
    assert (granted["name"], granted["mode"]) == (name, "shared") and granted["token"] > 0
    assert dlock("acquire", name, "-n", "--format", "json").expect(BUSY).json["error"]["kind"] == "busy"
    assert dlock("check", name, "--token", "1", "--json").expect(LOST).json["error"]["kind"] == "lost"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1])
def test_signal_that_comes_with_the_grant_leaves_no_lock(local, number):
    holder = local.hold("a")
    waiter = local.until_waiting(local.start("acquire", "-v", "a"))
    [keeper] = processes.children(waiter.pid)
    with waiter.stopped():
        holder.finish()
        wait_for(lambda: not os.path.samefile(f"/proc/{keeper}/cwd", f"/proc/{waiter.pid}/cwd"), "the keeper to hold")
        waiter.send(number)
    waiter.wait().expect(128 + number)
    assert local.is_free("a")


def test_backend_option_picks_the_entry_of_that_store(local, tmp_path):
    one, other = (f"file://{tmp_path}/{folder}" for folder in ("one", "other"))
    steps = local.with_output_of("acquire", "a", "-b", one, "--format", "env")
    steps = steps.with_output_of("acquire", "a", "-b", other, "--format", "env")
    steps("release", "a", "-b", one).expect(0)
    assert local.via(one).is_free("a") and not local.via(other).is_free("a")


def test_owner_without_a_name_is_looked_for_in_every_entry(local):
    steps = local.with_output_of("acquire", "a", "--owner", "p", "--format", "env")
    steps = steps.with_output_of("acquire", "b", "--owner", "q", "--format", "env")
    steps("release", "--owner", "p", "--if-acquired").expect(0)
    assert local.is_free("a") and not local.is_free("b")
    steps("release", "--owner", "p").expect(LOST)


def test_owner_whose_innermost_claim_was_lost_keeps_its_others(local):
    steps = local.with_output_of("acquire", "a", "--owner", "p", "--format", "env")
    steps = steps.with_output_of("acquire", "b", "--owner", "p", "--format", "env")
    local("break", "b", "--all").expect(0)
    for command in ("check", "release"):
        steps(command, "--owner", "p").expect(LOST)
    steps("release", "", "--owner", "p", "--if-acquired").expect(0, "nothing was released")
    assert not local.is_free("a")


def test_pid_that_has_ended_but_is_not_reaped_is_refused(local):
    zombie = local.spawn("true")
    wait_for(lambda: processes.state(zombie.pid) == "Z", "it to end")
    local("acquire", "a", "--pid", zombie.pid).expect(USAGE, "no process")


@pytest.mark.parametrize("name", [[], [""]], ids=["absent", "empty"])
def test_clean_up_by_owner_after_a_step_that_never_ran(local, name):
    local("release", *name, "--owner", "7", "--if-acquired").expect(0, "nothing was released")
    local("release", *name, "--owner", "7").expect(USAGE)
    local("release", *name, "--token", "7", "--if-acquired").expect(USAGE, "name is")


def test_owner_from_a_script_with_windows_line_endings_is_refused(local):
    for command in ("acquire", "release"):
        local(command, "a", "--owner", "42\r").expect(USAGE, "Windows line endings")
    assert local.is_free("a")
