"""What operators do to an etcd, and what dlock leaves in it."""

import json

import pytest

from support import processes
from support.dlock import LOST, UNAVAILABLE
from support.stores.etcd import EtcdStore
from support.waiting import wait_for

pytestmark = pytest.mark.only("etcd")


def test_a_revoked_lease_stops_the_job_before_any_renewal(store, dlock, name):
    holder = dlock.hold("--ttl", "5m", name)
    store.ctl("lease", "revoke", store.claims(name)[0].lease)
    holder.wait().expect(LOST)


def test_a_key_deleted_unseen_shows_at_the_release(store, dlock, name):
    holder = dlock.hold(name)
    with holder.stopped():
        store.drop(name)
        holder.popen.stdin.close()
        wait_for(lambda: not processes.alive(holder.job), "the job to end")
    holder.wait().expect(LOST)


def test_a_key_that_is_put_back_is_not_the_claim(store, dlock, name):
    holder = dlock.hold(name)
    [claim] = store.claims(name)
    with holder.stopped():
        store.drop(name)
        store.ctl("put", f"--lease={claim.lease}", claim.key, stdin=claim.value)
    holder.wait().expect(LOST)


def test_a_waiter_misses_nothing_that_is_compacted_while_it_is_away(store, dlock, proxy, proxied, name):
    holder = dlock.hold(name)
    waiter = proxied.queue(name)
    proxy.cut()
    holder.finish().expect(0)
    store.ctl("compact", json.loads(store.ctl("put", "-w", "json", "other", "key"))["header"]["revision"])
    proxy.restore()
    waiter.wait_granted().finish().expect(0)


def test_a_long_lease_is_not_left_behind(store, dlock, name):
    holder = dlock.hold("--ttl", "1d", name)
    [claim] = store.claims(name)
    assert claim.lease.zfill(16) in store.ctl("lease", "list").decode()
    holder.finish().expect(0)
    assert claim.lease.zfill(16) not in store.ctl("lease", "list").decode()


def test_records_expire_and_are_no_part_of_the_lock(store, dlock, name):
    dlock("run", "--once-per", "1d", name, "--", "true").expect(0)
    assert not store.claims(name)
    records = store.keys(f"/dlock/~records/{name}/") + store.keys(f"/dlock/~last/{name}")
    assert len(records) == 2 and all(record.lease != "0" for record in records)


def test_list_joins_up_a_lock_that_spans_pages(store, dlock, name):
    claims = {"a": 700, "b": 1200, "c": 1}
    puts = [f"put /dlock/{name}-{lock}/{number} x\n" for lock, count in claims.items() for number in range(count)]
    for start in range(0, len(puts), 128):
        store.ctl("txn", stdin=f"\n{''.join(puts[start : start + 128])}\n\n".encode())
    listed = dlock("list", "--json", name).expect(0).json
    store.ctl("del", "--prefix", f"/dlock/{name}")
    assert {lock["name"][-1]: len(lock["holders"] + lock["waiters"]) for lock in listed} == claims


class SmallEtcd(EtcdStore):
    flags = (*EtcdStore.flags, "--quota-backend-bytes=500000")


def test_a_full_store_takes_no_claim_but_lets_a_holder_finish(local, tmp_path, name):
    with SmallEtcd(tmp_path / "store") as store:
        dlock = local.via(store.url())
        holder, broken = dlock.hold(name), dlock.hold("broken")
        with pytest.raises(AssertionError, match="space exceeded"):
            store.ctl("put", "large", stdin=b"x" * 600_000)
        dlock("run", "--connect-timeout", "1h", "other", "--", "true").expect(UNAVAILABLE, "alarm disarm")
        dlock("doctor").expect(UNAVAILABLE, "NOSPACE")
        dlock("break", "broken", "--all", "--now").expect(0)
        broken.wait().expect(LOST)
        holder.finish().expect(0)
        assert not store.leftovers(name)
