"""Requests that get no answer, and may still arrive after those that replaced them."""

import pytest

from support.stores.redis import key_of
from support.stores.redis_detour import Detour
from support.waiting import wait_for

pytestmark = pytest.mark.only("redis", "redlock")

LONG_LEASE = ("--no-keeper", "--ttl", "30m")


def has_long_lease(store, name):
    lasting = [node for node in store.nodes if node.admin.pttl(key_of(name)) > 25 * 60 * 1000]
    return len(lasting) > len(store.nodes) / 2


def test_a_late_request_to_join_leaves_a_detached_lease_alone(store, dlock, name):
    with Detour(store.ports, "join" if store.ordered else "vote") as detour:
        dlock.via(store.url(detour.ports))("acquire", name, *LONG_LEASE).expect(0)
        assert detour.stranded
        detour.deliver(requests=1)
        assert has_long_lease(store, name)
        detour.deliver()
        assert has_long_lease(store, name)


def test_a_late_request_to_reenter_leaves_a_detached_lease_alone(store, dlock, name):
    with Detour(store.ports, "reenter") as detour:
        inner = ("dlock", "acquire", name, *LONG_LEASE)
        dlock.via(store.url(detour.ports))("run", name, "--", *inner).expect(0)
        assert detour.stranded
        detour.deliver()
    assert has_long_lease(store, name)


@pytest.mark.needs("ordered")
def test_a_waiter_gives_up_on_a_silent_connection_long_before_its_next_renewal(store, dlock, name):
    holder = dlock.hold(name)
    with Detour(store.ports, "look") as detour:
        waiter = dlock.via(store.url(detour.ports)).contend("--ttl", "10m", name)
        # A waiter whose BLPOP fails asks on its first connection.
        wait_for(lambda: detour.reset(b"BLPOP") or detour.stranded, "a request that is not answered")
        holder.finish().expect(0)
        waiter.wait_granted().finish().expect(0)
