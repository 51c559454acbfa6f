"""A script that locks may call another that locks the same name."""

import pytest

from support.dlock import BUSY, LOST, USAGE
from support.waiting import Stopwatch, stays, wait_for


def test_nested_run_gets_the_outer_token(dlock, name):
    show = 'echo $DLOCK_FENCING_TOKEN; exec "$@"'
    level = ["dlock", "run", "-n", name, "--", "sh", "-c", show, "sh"]
    tokens = dlock.spawn(*level, *level, *level, "true").wait().expect(0).out.split()
    assert len(tokens) == 3 and len(set(tokens)) == 1
    assert dlock.is_free(name)


def test_different_lock_inside_a_run_has_its_own_variables(dlock, name):
    outer = dlock.hold(name)
    inner = dlock.inside(outer).hold(f"{name}-inner")
    assert inner.token == dlock.status(f"{name}-inner")["holders"][0]["token"]
    assert dlock.inside(inner).hold("-n", name).token == outer.token


def test_nested_run_in_the_background_keeps_the_lock(dlock, name, tmp_path):
    inner = "echo > entered; until [ -e end ]; do sleep 0.05; done; echo > finished"
    job = f"dlock run --ttl 2s {name} -- sh -c '{inner}' & until [ -e entered ]; do sleep 0.01; done"
    dlock("run", "--ttl", "2s", name, "--", "sh", "-c", job).expect(0)
    waiter = dlock.until_waiting(dlock.start("run", "-v", name, "--", "test", "-e", "finished"))
    stays(lambda: waiter.running, "the lock is held", 3)
    (tmp_path / "end").touch()
    waiter.wait().expect(0)


def test_nested_run_passes_those_who_wait(dlock, name):
    outer = dlock.hold(name)
    waiter = dlock.queue(name)
    inner = dlock.inside(outer).hold("-n", name)
    outer.finish().expect(0)
    stays(lambda: not waiter.granted, "the lock is held", 0.3)
    inner.finish().expect(0)
    assert waiter.token > inner.token == outer.token


def test_stale_entry_lets_no_one_in(dlock, name):
    former = dlock.hold(name)
    stale = dlock.inside(former)
    former.finish()
    current = dlock.hold(name)
    stale("run", "-n", name, "--", "true").expect(BUSY)
    stale("check").expect(LOST)
    dlock.with_env(DLOCK_HELD="junk,/,%")("run", "-n", name, "--", "true").expect(BUSY)
    current.finish()
    assert stale.hold("-n", name).token > current.token


def test_asking_for_more_than_the_outer_claim_is_a_usage_error(dlock, name):
    inside_shared = dlock.inside(dlock.hold("-s", name))
    inside_shared("run", name, "--", "true").expect(USAGE, "held as shared")
    inside_shared("run", "-s", name, "--", "true").expect(0)


def test_shared_inside_exclusive_stays_exclusive(dlock, name):
    outer = dlock.hold(name)
    dlock.inside(outer).hold("-s", name)
    outer.finish()
    dlock("run", "-n", "-s", name, "--", "true").expect(BUSY)


@pytest.mark.needs("ordered")
def test_nested_run_keeps_its_slot_and_is_not_counted_again(dlock, name):
    dlock.hold("--limit", "3", name)
    outer = dlock.hold("--limit", "3", name)
    assert dlock.inside(outer).hold("--limit", "3", name).slot == outer.slot == 1
    outer.finish()
    assert dlock.hold("-n", "--limit", "3", name).slot == 2


def test_break_ends_every_claim_on_the_token(dlock, name):
    outer = dlock.hold(name)
    inner = dlock.inside(outer).hold(name)
    dlock("break", name, "--token", outer.token).expect(0)
    assert dlock.is_free(name)
    outer.wait().expect(LOST, "broken")
    inner.wait().expect(LOST, "broken")


@pytest.mark.parametrize("kind", [[], ["--no-keeper", "--ttl", "30s"]], ids=["keeper", "lease"])
def test_release_ends_the_innermost_acquire_and_never_a_run(dlock, name, kind):
    outer = dlock.with_output_of("acquire", name, "--format", "env", *kind)
    token = outer.env["DLOCK_FENCING_TOKEN"]
    assert outer("acquire", "-n", name, "--note", "inner", *kind).expect(0).out == token + "\n"
    run = outer.hold("-n", name)
    dlock("release", name, "--token", token).expect(0)
    assert [holder["note"] for holder in dlock.status(name)["holders"]] == [None, None]
    dlock("release", name, "--token", token).expect(0)
    dlock("release", name, "--token", token).expect(LOST, "break")
    stays(lambda: run.running and not dlock.is_free(name), "the run holds on", 0.3)
    run.finish().expect(0)
    wait_for(lambda: not dlock.survivors(), "the keepers to end")
    assert dlock.is_free(name)


def test_nested_run_finds_the_store_of_the_outer_claim(dlock, name):
    outer = dlock.hold(name)
    assert dlock.inside(outer).with_env(DLOCK_BACKEND=None).hold("-n", name).token == outer.token


def test_entry_of_a_nested_claim_never_releases_the_outer_one(dlock, name):
    acquire = ["acquire", name, "--format", "env"]
    inner = dlock.with_output_of(*acquire).with_output_of(*acquire)
    inner("release").expect(0)
    for command in ("release", "renew", "check"):
        inner(command).expect(LOST)
    assert not dlock.is_free(name)
    inner("release", "--token", inner.env["DLOCK_FENCING_TOKEN"]).expect(0)
    assert dlock.is_free(name)


@pytest.mark.parametrize("inner", ["run", "acquire"])
def test_renew_finds_the_lease_around_a_nested_claim(dlock, name, inner):
    def left():
        return dlock.status(name)["holders"][0]["expires_in_ms"]

    outer = dlock.with_output_of("acquire", name, "--no-keeper", "--ttl", "10m", "--format", "env")
    step = dlock.inside(outer.hold(name)) if inner == "run" else outer.with_output_of("acquire", name, "--format", "env")
    wait_for(lambda: left() < 598_500, "the lease to run down")
    clock = Stopwatch()
    assert step("renew", "--json").expect(0).json["pid"] is None
    assert left() >= 599_000 - clock.seconds * 1000


def test_claim_that_is_being_broken_cannot_be_entered(dlock, name):
    outer = dlock.hold(name)
    inside = dlock.inside(outer)
    with outer.stopped():
        dlock("break", name, "--all", "-w", "0").expect(BUSY)
        inside("run", name, "--", "true").expect(LOST, "broken")
    outer.wait().expect(LOST, "broken")
