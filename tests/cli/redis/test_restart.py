"""The restart guard, and other things that happen to a server under a job."""

import threading

import pytest
import redis

from support.dlock import BUSY, LOST, UNAVAILABLE
from support.stores.redis import GuardedRedisStore, RedisAuthStore, RedisStore, helper_key
from support.stores.redlock import RedlockStore
from support.waiting import Stopwatch, stays, wait_for

with_and_without_info = pytest.mark.parametrize("kind", [RedisStore, RedisAuthStore], ids=["info", "no-info"])


@with_and_without_info
def test_a_new_server_is_waited_out_even_by_nonblock(start, local, kind):
    store = start(kind)
    clock = Stopwatch()
    store.node.restart()
    dlock = local.via(store.url(restart_guard=2))
    dlock("run", "-n", "a", "--", "true").expect(0, "restart guard")
    assert clock.seconds >= 2
    assert dlock("run", "-n", "a", "--", "true").expect(0).err == ""


@with_and_without_info
def test_a_job_outlasts_a_restart_and_no_one_gets_in(start, local, kind):
    store = start(kind)
    dlock = local.via(store.url(restart_guard=3))
    holder = dlock.hold("a")
    waiter = dlock.queue("a")
    store.node.restart()
    dlock("run", "-n", "a", "--", "true").expect(BUSY)
    assert [claim["token"] for claim in dlock.status("a")["holders"]] == [holder.token]
    assert not waiter.granted
    holder.finish().expect(0)
    assert waiter.token > holder.token


@pytest.mark.parametrize("holder_in_snapshot", [False, True], ids=["put-back", "intact"])
def test_a_holder_drops_a_released_claim_that_a_snapshot_revives(start, local, holder_in_snapshot):
    store = start(RedisStore)
    unguarded = local.via(store.url())
    dlock = local.via(store.url(restart_guard=3))
    released = unguarded("acquire", "a", "--no-keeper", "--ttl", "30m").expect(0).out.strip()
    store.node.admin.save()
    holder = dlock.queue("a")
    if holder_in_snapshot:
        store.node.admin.save()
    dlock("release", "a", "--token", released).expect(0)
    holder.wait_granted()
    store.node.restart()
    holder.wait_for_renewals(2)
    assert [claim["token"] for claim in dlock.status("a")["holders"]] == [holder.token]
    holder.finish().expect(0)
    assert dlock.is_free("a")


def test_a_job_that_ends_just_after_a_restart_succeeds(start, local):
    store = start(RedisStore)
    holder = local.via(store.url(restart_guard=3)).hold("a")
    with holder.stopped():
        store.node.restart()
        holder.popen.stdin.close()
    holder.wait().expect(0)
    assert store.leftovers("a") == []


@pytest.mark.parametrize("kind", [RedisStore, RedlockStore], ids=lambda kind: kind.kind)
@pytest.mark.parametrize("command", ["check", "run", "break"])
def test_a_claim_that_is_not_back_yet_is_waited_for(start, local, kind, command):
    store = start(kind)
    dlock = local.via(store.url(restart_guard=6))
    holder = dlock.hold("a", "--ttl", "1m")
    inside = dlock.inside(holder)
    words = {"check": [], "run": ["-n", "a", "--", "true"], "break": ["a", "--all"]}[command]
    with holder.stopped():
        for node in store.nodes:
            node.restart()
        early = inside.start(command, *words)
        wait_for(lambda: "to come back" in early.err or not early.running, "it to find the claim missing")
    early.wait().expect(0)
    holder.finish().expect(LOST if command == "break" else 0)


def test_a_job_that_is_being_broken_keeps_its_lock_across_a_restart(start, local, tmp_path):
    store = start(RedisStore)
    dlock = local.via(store.url(restart_guard=2))
    job = "trap 'echo > asked; read -r _; exit' TERM; echo > ready; sleep 600 & wait"
    run = dlock.start("run", "a", "--", "bash", "-c", job)
    wait_for((tmp_path / "ready").exists, "the job")
    breaker = dlock.start("break", "a", "--all")
    wait_for((tmp_path / "asked").exists, "the job to clean up")
    store.node.restart()
    dlock("run", "-n", "a", "--", "true").expect(BUSY)
    assert breaker.running
    run.finish().expect(LOST, "broken")
    breaker.wait().expect(0)


@with_and_without_info
def test_a_claim_that_does_not_come_back_is_not_held(start, local, kind):
    store = start(kind)
    dlock = local.via(store.url(restart_guard=1))
    step = dlock.with_output_of("acquire", "a", "--no-keeper", "--ttl", "1m", "--format", "env")
    store.node.restart()
    step("check").expect(LOST)
    assert "restart guard" not in step("check").expect(LOST).err


def test_an_idle_timeout_does_not_prolong_the_guard_without_info(start, local):
    store = start(RedisAuthStore)
    store.node.admin.config_set("timeout", 1)
    local.via(store.url(restart_guard=4))("run", "-n", "a", "--", "true").expect(0, "restart guard")


def test_a_claim_is_not_put_back_over_a_later_grant(start, local):
    store = start(RedisStore)
    holder = local.via(store.url(restart_guard=3)).hold("a")
    with holder.stopped():
        store.node.restart()
        local.via(store.url(restart_guard=0))("run", "-n", "a", "--", "true").expect(0)
    holder.wait().expect(LOST)


def test_a_claim_that_is_removed_during_the_guard_stays_lost(start, local):
    store = start(RedisStore)
    holder = local.via(store.url(restart_guard=4)).hold("-v", "a")
    store.node.restart()
    holder.wait_for_renewals(2)
    store.node.admin.flushall()
    holder.wait().expect(LOST)


def test_a_restart_loses_the_lock_without_the_guard_and_tokens_still_rise(start, local):
    store = start(RedisStore)
    dlock = local.via(store.url())
    holder = dlock.hold("a")
    store.node.restart()
    holder.wait().expect(LOST)
    assert dlock.hold("a").token > holder.token


def test_detached_claims_and_records_outlast_a_restart_with_aof(start, local):
    class Persistent(RedisAuthStore):
        config = GuardedRedisStore.config

    store = start(Persistent)
    dlock = local.via(store.url())
    token = dlock("acquire", "a", "--no-keeper", "--ttl", "5m").expect(0).out.strip()
    dlock("run", "--once-per", "1d", "b", "--", "true").expect(0)
    store.node.restart()
    dlock("check", "a", "--token", token).expect(0)
    assert dlock.status("b")["last_done"]


@with_and_without_info
def test_script_flush_and_a_reset_do_not_end_a_job(start, local, kind):
    store = start(kind)
    dlock = local.via(store.url(restart_guard=1))
    holder = dlock.hold("-v", "a")
    waiter = dlock.queue("a")
    store.node.admin.script_flush()
    holder.wait_for_renewals(2)
    store.node.run("CLIENT", "KILL", "TYPE", "normal")
    store.node.admin.script_flush()
    holder.wait_for_renewals(2)
    assert not waiter.granted
    holder.finish().expect(0)
    waiter.wait_granted()


def test_a_busy_server_does_not_end_a_job(start, local):
    store = start(RedisStore)
    holder = local.via(store.url()).hold("-v", "a")
    store.node.admin.config_set("lua-time-limit", 10)

    def loop_until_killed():
        with pytest.raises(redis.ResponseError):
            store.node.admin.eval("while true do end", 0)

    looping = threading.Thread(target=loop_until_killed)
    looping.start()
    wait_for(lambda: "BUSY" in holder.err, "a refused renewal")
    store.node.admin.script_kill()
    looping.join()
    holder.wait_for_renewals()
    holder.finish().expect(0)


def test_a_full_server_grants_nothing_but_lets_a_holder_finish(start, local):
    store = start(RedisStore)
    dlock = local.via(store.url())
    holder = dlock.hold("-v", "a")
    store.node.admin.config_set("maxmemory", 1)
    dlock("run", "--connect-timeout", "1", "b", "--", "true").expect(UNAVAILABLE, "OOM")
    holder.wait_for_renewals()
    assert holder.finish().expect(0).err.count("cannot") == 0
    assert store.leftovers("a") == []


def test_a_deleted_key_keeps_waiters_out_until_the_job_has_stopped(shared_store, local, name):
    store = shared_store(RedisStore)
    dlock = local.via(store.url())
    job = 'trap "touch stopping; read -r _; exit" TERM; (touch started; exec sleep 100) & wait'
    holder = dlock.start("run", "--ttl", "2m", name, "--", "sh", "-c", job)
    wait_for((local.directory / "started").exists, "the job")
    waiter = dlock.queue(name)
    store.drop(name)
    wait_for((local.directory / "stopping").exists, "TERM")
    stays(lambda: not waiter.granted, "the waiter waits", 0.3)
    holder.finish().expect(LOST)
    waiter.wait_granted()


@pytest.mark.parametrize("evicted", ["queue", "leases", "claims"])
def test_a_partly_evicted_lock_is_lost_and_stays_shut(shared_store, local, name, evicted):
    store = shared_store(RedisStore)
    dlock = local.via(store.url())
    holder = dlock.hold(name)
    store.node.admin.delete(helper_key(name, evicted))
    assert not dlock.is_free(name)
    holder.wait().expect(LOST)
