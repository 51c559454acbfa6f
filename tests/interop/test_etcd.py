"""`etcdctl lock`, which is Go's concurrency.Mutex, and dlock exclude each other."""

import json
import signal
from pathlib import Path

import pytest

from support import processes
from support.dlock import BUSY, LOST
from support.stores.etcd import PREFIX
from support.waiting import stays, wait_for

pytestmark = pytest.mark.only("etcd")

DETACHED = ("--no-keeper", "--ttl", "5m", "--format", "env")


class Etcdctl:
    """Queues for the lock, and holds it until release()."""

    def __init__(self, store, dlock, name):
        before = {claim.key for claim in store.claims(name)}
        self._process = dlock.spawn(*store.ctl_command("lock", PREFIX + name))
        wait_for(lambda: {claim.key for claim in store.claims(name)} - before, "etcdctl to queue")

    @property
    def holds(self):
        return bool(self._process.out)

    def wait_granted(self):
        wait_for(lambda: self.holds, "etcdctl to get the lock")
        return self

    def stays_out(self, seconds=0.3):
        stays(lambda: not self.holds, "etcdctl waits", seconds)

    def release(self):
        self._process.send(signal.SIGINT)
        self._process.wait().expect(0)


@pytest.fixture
def etcdctl(store, dlock, name):
    return lambda: Etcdctl(store, dlock, name)


def inside(dlock, holder):
    """dlock as the holder's job would run it."""
    variables = Path(f"/proc/{holder.job}/environ").read_text().split("\0")
    return dlock.with_env(**dict(each.split("=", 1) for each in variables if each.startswith("DLOCK_HELD=")))


def kill_outright(holder):
    """As when its host fails: neither dlock nor its guard gets to release."""
    victims = (holder.pid, holder.guard, holder.job)
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for pid in victims:
            processes.send(pid, number)


def test_dlock_waits_for_etcdctl(dlock, etcdctl, name):
    other = etcdctl().wait_granted()
    dlock("run", "-n", "--shared", name, "--", "true").expect(BUSY)
    assert [holder["foreign"] for holder in dlock.status(name)["holders"]] == [True]
    waiter = dlock.queue(name)
    other.release()
    waiter.wait_granted().finish().expect(0)


@pytest.mark.parametrize("kind", [[], ["--shared"], ["--limit", "2"]], ids=["exclusive", "shared", "semaphore"])
def test_etcdctl_waits_for_dlock(dlock, etcdctl, name, kind):
    holder = dlock.hold(name, *kind)
    other = etcdctl()
    later = dlock.queue(name, *kind)
    other.stays_out()
    holder.finish().expect(0)
    other.wait_granted()
    assert not later.granted
    other.release()
    later.wait_granted().finish().expect(0)


def test_a_name_below_another_is_a_lock_of_its_own(dlock, etcdctl, name):
    dlock.hold(f"{name}/child")
    etcdctl().wait_granted()


def test_a_once_per_record_does_not_block_etcdctl(dlock, etcdctl, name):
    dlock("run", "--once-per", "1d", name, "--", "true").expect(0)
    etcdctl().wait_granted()


def test_break_now_removes_etcdctl(dlock, etcdctl, name):
    etcdctl().wait_granted()
    dlock("break", name, "--all", "--now").expect(0)
    assert dlock.is_free(name)


def test_etcdctl_waits_for_a_detached_claim(dlock, etcdctl, name):
    step = dlock.with_output_of("acquire", name, *DETACHED)
    other = etcdctl()
    other.stays_out()
    step("release").expect(0)
    other.wait_granted()


@pytest.mark.parametrize("first", [0, 1], ids=["outer", "inner"])
@pytest.mark.parametrize("ending", ["leaves", "is-killed", "host-fails"])
def test_etcdctl_waits_until_outer_and_inner_have_gone(dlock, etcdctl, name, first, ending):
    ttls = ["2s", "5s"] if first == 0 else ["5s", "2s"]
    outer = dlock.hold("--ttl", ttls[0], name)
    other = etcdctl()
    holders = [outer, inside(dlock, outer).hold("--ttl", ttls[1], name)]
    assert holders[1].token == outer.token
    ended = holders.pop(first)
    if ending == "leaves":
        ended.finish().expect(0)
    elif ending == "is-killed":
        ended.send(signal.SIGKILL)
    else:
        kill_outright(ended)
    wait_for(lambda: len(dlock.status(name)["holders"]) == 1, "one claim to go")
    other.stays_out()
    holders[0].finish().expect(0)
    other.wait_granted()


def test_the_claim_that_remains_keeps_the_anchor_alive(dlock, etcdctl, name):
    outer = dlock.hold("--ttl", "3s", name)
    other = etcdctl()
    inside(dlock, outer)("run", "--ttl", "3s", name, "--", "true").expect(0)
    other.stays_out(seconds=6)
    kill_outright(outer)
    other.wait_granted()


def test_a_detached_claim_outlasts_the_run_that_it_entered(store, dlock, etcdctl, name):
    outer = dlock.hold("--ttl", "5s", name)
    other = etcdctl()
    step = inside(dlock, outer).with_output_of("acquire", name, *DETACHED)
    outer.finish().expect(0)
    anchor = store.claims(name)[0]
    assert json.loads(store.ctl("lease", "timetolive", "-w", "json", anchor.lease))["granted-ttl"] >= 300
    step("renew").expect(0)
    other.stays_out()
    step("release").expect(0)
    other.wait_granted()


def test_deleting_the_anchor_stops_every_job_in_its_place(store, dlock, name):
    outer = dlock.hold(name)
    inner = inside(dlock, outer).hold(name)
    store.drop(name)
    outer.wait().expect(LOST)
    inner.wait().expect(LOST)
    assert not store.leftovers(name)
