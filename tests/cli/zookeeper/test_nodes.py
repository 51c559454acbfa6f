"""What is stored, what is left behind, and the server's counters."""

import struct
import zlib

from support.dlock import UNAVAILABLE
from support.stores.zookeeper import ROOT
from support.waiting import stays, wait_for


def start_from_snapshot(store, zxid, next_sequence):
    """Starts a server whose counters have come that far, with an idle lock called `old`."""

    def text(value):
        return struct.pack(">i", len(value)) + value.encode()

    def node(path, children_made):
        return text(path) + text("") + struct.pack(">q4q3i2q", -1, 1, 1, 0, 0, 0, children_made, 0, 0, 1)

    body = b"ZKSN" + struct.pack(">iqii", 2, -1, 0, 0)  # No sessions, and no ACLs but the open one.
    body += node("", 0) + node(ROOT, 0) + node(store.path("old"), next_sequence) + text("/")
    folder = store.directory / "version-2"
    folder.mkdir()
    (folder / f"snapshot.{zxid:x}").write_bytes(body + struct.pack(">q", zlib.adler32(body)) + text("/"))
    store.start()


def test_the_token_is_the_czxid(dlock, store, name):
    holder = dlock.hold(name)
    with store.client() as client:
        assert client.exists(f"{store.path(name)}/{store.keys(name)[0]}").czxid == holder.token


def test_an_idle_lock_goes_and_its_tokens_still_rise(dlock, store, name):
    first = dlock.hold(name)
    first.finish().expect(0)
    with store.client() as client:
        wait_for(lambda: not client.exists(store.path(name)), "the container to be removed")
    assert dlock.hold(name).token > first.token


def test_a_token_too_large_to_be_exact_is_refused(local, custom_store):
    store = custom_store()
    start_from_snapshot(store, zxid=2**53, next_sequence=0)
    assert local.via(store.url())("run", "old", "--", "echo", "ran").expect(UNAVAILABLE, "too large").out == ""
    assert store.keys("old") == []


def test_a_sequence_near_its_end_starts_again_once_the_queue_is_empty(local, custom_store):
    store = custom_store()
    start_from_snapshot(store, zxid=10, next_sequence=1_999_999_999)
    dlock = local.via(store.url())
    last = dlock.hold("old")
    dlock("run", "--connect-timeout", "1s", "--ttl", "4s", "old", "--", "true").expect(UNAVAILABLE, "sequence numbers")
    last.finish().expect(0)
    wait_for(lambda: not store.keys("old"), "a node that the refused run had no time to remove to expire")
    assert dlock.hold("old").token > last.token
    assert store.keys("old")[0].endswith("-0000000000")


def test_an_update_does_not_wake_a_waiter(dlock, proxied, proxy, store, name):
    holder = dlock.hold(name)
    waiter = proxied.queue("--ttl", "10m", name)
    with store.client() as client:
        path = f"{store.path(name)}/{store.keys(name)[0]}"
        lock = store.path(name).encode()
        proxy.lose_reply_to(len(lock).to_bytes(4) + lock)  # Each look lists the lock's node.
        client.set(path, client.get(path)[0])
    stays(lambda: proxy.lost_replies == 0, "the waiter sleeps", 0.5)
    holder.finish().expect(0)
    waiter.wait_granted()
    assert proxy.lost_replies == 1


def test_a_sweep_clears_what_has_expired_under_other_names(local, store, name):
    dlock = local.via(store.url(prefix=f"/{name}/"))
    dlock("acquire", "--no-keeper", "--ttl", "5m", "live").expect(0)
    dlock("run", "--once-per", "1d", "recent", "--", "true").expect(0)
    with store.client() as client:
        [key] = client.get_children(f"/{name}/live")
        expired = client.get(f"/{name}/live/{key}")[0] + b"\n1"
        client.create(f"/{name}/forgotten/{key}", expired, makepath=True)
        client.create(f"/{name}/%records/old/period", b"0 text", makepath=True)
        client.set(f"/{name}/%swept", b"0")
        dlock("run", "--once-per", "1d", "sweeper", "--", "true").expect(0)
        assert client.get_children(f"/{name}/forgotten") == []
        assert client.get_children(f"/{name}/live") == [key]
        assert sorted(client.get_children(f"/{name}/%records")) == ["recent", "sweeper"]


def test_list_reads_many_locks_in_few_round_trips(local, store, proxy, name):
    names = sorted(f"lock{number}" for number in range(1200))
    with store.client() as client:
        batch = client.transaction()
        batch.create(f"/{name}")
        for lock in names:
            batch.create(f"/{name}/{lock}")
            batch.create(f"/{name}/{lock}/other-lock-", ephemeral=True, sequence=True)
        batch.commit()
        proxy.delay = 0.05
        dlock = local.via(store.url(proxy.ports, prefix=f"/{name}/"))
        assert [lock["name"] for lock in dlock("list", "--json", "--connect-timeout=25s").expect(0).json] == names
        assert proxy.round_trips < len(names) / 10
        assert len(dlock("list", "--json", "lock11").expect(0).json) == 111


def test_names_that_dlock_makes_up_leave_no_node_for_kazoo(local, store, name):
    prefix = store.path(name)
    dlock = local.via(store.url(style="kazoo", prefix=f"{prefix}/"))
    dlock("doctor")
    dlock("run", "--", "true").expect(0)
    with store.client() as client:
        assert client.exists(prefix).cversion >= 2
        wait_for(lambda: all(child.startswith("%") for child in client.get_children(prefix)), "the locks' nodes to go")
