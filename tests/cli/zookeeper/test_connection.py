"""Choosing a member, keeping a session, and keeping the client library out of sight."""

import signal
from pathlib import Path

import pytest

from support import processes
from support.dlock import BUSY, LOST, UNAVAILABLE
from support.server import free_port
from support.stores.base import address_list
from support.waiting import stays


def test_dead_and_silent_members_are_passed_over_within_one_attempt(local, store, proxy, name):
    proxy.freeze()
    dlock = local.via(store.url([free_port(), *proxy.ports, *store.ports]))
    for _ in range(10):  # The first to be asked is random.
        assert f"{proxy.ports[0]}: no answer" not in dlock("run", "-v", name, "--", "true").expect(0).err


def test_a_name_that_cannot_be_resolved_is_passed_over(local, store, name):
    # A label of more than 63 bytes fails in the resolver itself, so no name server is asked.
    assert local.via(f"zk://{'x' * 70}:{free_port()},localhost:{store.ports[0]}").is_free(name)


def test_each_member_is_named_when_none_serves(local):
    ports = [free_port(), free_port()]
    result = local.via(f"zk://{address_list(ports)}")("status", "--connect-timeout", "500ms", "a")
    for port in ports:
        result.expect(UNAVAILABLE, f"{port}: Connection refused")


def test_a_create_whose_reply_was_lost_is_found_again(dlock, proxied, proxy, store, name):
    assert dlock.is_free(name)
    proxy.lose_reply_to(b"-lock-")
    holder = proxied.hold(name)
    assert proxy.lost_replies == 1 and len(store.keys(name)) == 1
    holder.finish().expect(0)
    assert store.keys(name) == []


def test_a_detach_whose_reply_was_lost_keeps_the_token(proxied, proxy, name):
    proxy.lose_reply_to(b"-lease-")
    token = int(proxied("acquire", "--no-keeper", "--ttl", "1m", name).expect(0).out)
    assert proxy.lost_replies == 1
    assert [holder["token"] for holder in proxied.status(name)["holders"]] == [token]


def test_a_release_whose_reply_was_lost_is_no_loss(proxied, proxy, store, name):
    holder = proxied.hold(name)
    proxy.lose_reply_to(b"\x00\x00\x00\x02\x00\xff\xff\xff\xff")  # A deletion within a transaction.
    assert holder.finish().expect(0).err == ""
    assert proxy.lost_replies == 1 and store.keys(name) == []


def test_watches_outlast_a_reconnection(proxied, proxy, store, name):
    holder = proxied.hold("-v", "--ttl", "5m", name)
    waiter = proxied.queue("--ttl", "5m", name)
    proxy.cut()
    store.drop(name)
    proxy.restore()
    holder.wait().expect(LOST)
    waiter.wait_granted()


def test_a_job_outlasts_a_restart_of_the_server(local, custom_store, name):
    store = custom_store()
    store.start()
    dlock = local.via(store.url())
    holder = dlock.hold("--ttl", "1m", name)
    store.servers[0].restart()
    dlock("run", "-n", name, "--", "true").expect(BUSY)
    assert holder.finish().expect(0).err == ""


def test_the_deadline_follows_a_shortened_session(local, custom_store, proxy_to, name):
    store = custom_store(maxSessionTimeout=2000)
    store.start()
    proxy = proxy_to(store)
    holder = local.via(store.url(proxy.ports)).hold("--ttl", "10m", name)
    waiter = local.via(store.url()).queue(name)
    stays(lambda: holder.running, "the job runs", 2.5)
    proxy.freeze()
    waiter.wait_granted()
    assert not processes.alive(holder.job)
    holder.wait().expect(LOST)


def test_the_library_takes_no_signals_and_prints_nothing(proxied, proxy, name):
    holder = proxied.hold(name)
    proxy.reset()
    threads = [task for task in Path(f"/proc/{holder.pid}/task").iterdir() if task.name != str(holder.pid)]
    assert len(threads) >= 2
    for thread in threads:
        blocked = int((thread / "status").read_text().partition("SigBlk:")[2].split()[0], 16)
        assert all(blocked >> (number - 1) & 1 for number in (signal.SIGTERM, signal.SIGCHLD, signal.SIGPIPE))
    result = holder.finish().expect(0)
    assert result.out == result.err == ""
