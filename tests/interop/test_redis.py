"""dlock and redis-py's Lock exclude each other, on one server and as a Redlock client would use it."""

import pytest

from support.dlock import BUSY
from support.stores.redis import key_of
from support.waiting import stays, wait_for

pytestmark = pytest.mark.only("redis", "redlock")


class ForeignLock:
    """SET NX PX with one value on every server; it holds with a majority."""

    def __init__(self, store, name, seconds=60):
        self._locks = [node.admin.lock(key_of(name), timeout=seconds) for node in store.nodes]

    def try_acquire(self):
        taken = [lock for lock in self._locks if lock.acquire(blocking=False, token="foreign")]
        if len(taken) > len(self._locks) / 2:
            return True
        self.release()
        return False

    def release(self):
        for lock in self._locks:
            if lock.owned():
                lock.release()


@pytest.fixture
def foreign(store, name):
    return ForeignLock(store, name)


@pytest.mark.parametrize("options", [[], ["--shared"]], ids=["exclusive", "shared"])
def test_dlock_keeps_redis_py_out(dlock, foreign, name, options):
    first = dlock.hold(*options, name)
    second = dlock.hold(*options, name) if options else dlock.queue(name)
    assert not foreign.try_acquire()
    first.finish().expect(0)
    second.wait_granted()
    assert not foreign.try_acquire()
    second.finish().expect(0)
    assert foreign.try_acquire()


def test_redis_py_keeps_dlock_out(dlock, foreign, name):
    assert foreign.try_acquire()
    dlock("run", "-n", "--shared", name, "--", "true").expect(BUSY)
    assert [claim["foreign"] for claim in dlock.status(name)["holders"]] == [True]
    waiter = dlock.queue(name)
    stays(lambda: not waiter.granted, "dlock waits", 0.5)
    foreign.release()
    waiter.wait_granted()
    assert not foreign.try_acquire()


def test_a_foreign_lock_that_expires(store, dlock, name):
    assert ForeignLock(store, name, seconds=0.5).try_acquire()
    dlock("run", name, "--", "true").expect(0)


def test_a_key_of_another_type_holds_until_it_is_broken(store, dlock, name):
    for node in store.nodes:
        node.admin.hset(key_of(name), "holder", 1)
    assert not dlock.is_free(name)
    dlock("break", name, "--all").expect(BUSY, "--now")
    dlock("break", name, "--all", "--now").expect(0)
    assert dlock.is_free(name)


def test_a_detached_claim_keeps_redis_py_out(dlock, foreign, name):
    token = dlock("acquire", name, "--no-keeper", "--ttl", "1m").expect(0).out.strip()
    assert not foreign.try_acquire()
    dlock("release", name, "--token", token).expect(0)
    assert foreign.try_acquire()


def test_a_reentered_claim_keeps_redis_py_out_after_the_outer_has_gone(dlock, foreign, name):
    printed = dlock("acquire", name, "--no-keeper", "--ttl", "1m", "--format", "env").expect(0).out
    inside = dlock.with_env(**dict(line.split("=", 1) for line in printed.splitlines()))
    inner = inside.hold(name)
    inside("release").expect(0)
    assert not foreign.try_acquire()
    inner.finish().expect(0)
    wait_for(foreign.try_acquire, "the lock")
