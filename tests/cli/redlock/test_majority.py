"""Redlock with some of its nodes down, behind or in disagreement."""

import contextlib
import signal

import pytest

from support import processes
from support.dlock import BUSY, LOST, UNAVAILABLE, USAGE
from support.proxy import Proxy
from support.server import free_port
from support.stores.redis import helper_key, key_of
from support.stores.redis_detour import Detour
from support.waiting import stays, wait_for

pytestmark = pytest.mark.only("redlock")


def reaching(store, *nodes):
    """A URL on which the other nodes are dead."""
    return store.url([port if index in nodes else free_port() for index, port in enumerate(store.ports)])


def copies(store, name):
    return sum(node.admin.exists(key_of(name)) for node in store.masters())


def test_two_frozen_nodes_stop_nothing(own_store, local):
    dlock = local.via(own_store.url())
    for node in own_store.nodes[3:]:
        node.freeze()
    holder = dlock.hold("-v", "a")
    dlock("run", "-n", "a", "--", "true").expect(BUSY)
    waiter = dlock.queue("a")
    holder.wait_for_renewals()
    assert [lock["name"] for lock in dlock("list", "--json").json] == ["a"]
    holder.finish().expect(0)
    waiter.wait_granted().finish().expect(0)


@pytest.mark.parametrize("fault", ["freeze", "kill"])
def test_three_nodes_out_give_69_and_leave_no_keys(own_store, local, fault):
    dlock = local.via(own_store.url())
    dlock("run", "warm-up", "--", "true").expect(0)
    for node in own_store.nodes[:3]:
        getattr(node, fault)()
    dlock("run", "-n", "-E", "0", "--connect-timeout", "2", "a", "--", "true").expect(UNAVAILABLE, "fewer than 3 of 5")
    for node in own_store.nodes[:3]:
        node.thaw() if fault == "freeze" else node.start()
    # Sooner than a vote would expire.
    wait_for(lambda: not any(node.admin.keys(helper_key("a", "*")) for node in own_store.nodes), "no keys", timeout=4)
    assert copies(own_store, "a") == 0


def test_tokens_rise_across_majorities_with_a_clock_ahead(store, local, name):
    # A node whose clock is ahead shows as a counter that is ahead.
    ahead = store.nodes[0].admin.time()[0] * 10**6 + 600 * 10**6
    store.nodes[0].admin.set(helper_key(name, "token"), ahead, ex=600)
    tokens = [ahead]
    for nodes in [(0, 1, 2), (2, 3, 4), (0, 1, 3), (1, 2, 4)]:
        holder = local.via(reaching(store, *nodes)).hold(name)
        holder.finish().expect(0)
        assert holder.token > tokens[-1]
        tokens.append(holder.token)


def test_what_a_minority_has_holds_nothing(store, dlock, name):
    dlock("acquire", name, "--no-keeper", "--ttl", "1m").expect(0)
    for node in store.nodes[:3]:
        node.admin.delete(key_of(name), *node.admin.keys(helper_key(name, "*")))
    assert dlock.status(name)["holders"] == []
    assert dlock("list", "--json", name).json == []
    holder = dlock.hold("-n", name)
    assert [claim["token"] for claim in dlock.status(name)["holders"]] == [holder.token]


def test_a_holder_spreads_to_nodes_that_come_free(own_store, local):
    for node in own_store.nodes[3:]:
        node.admin.set(key_of("a"), "another client's")
    holder = local.via(own_store.url()).hold("-v", "a")
    for node in own_store.nodes[3:]:
        node.admin.delete(key_of("a"))
    wait_for(lambda: copies(own_store, "a") == 5, "copies on every node")
    for node in own_store.nodes[:2]:
        node.kill()
    holder.wait_for_renewals(2)
    holder.finish().expect(0)


def test_a_holder_replaces_copies_that_have_gone_from_a_minority(store, dlock, name):
    holder = dlock.hold(name)
    for node in [*store.nodes[:3], None]:
        wait_for(lambda: copies(store, name) == 5, "copies on every node")
        if node:
            # As an expiry leaves it: the token counter stays.
            node.admin.delete(key_of(name), *(helper_key(name, key) for key in ("queue", "leases", "claims")))
    holder.finish().expect(0)


def test_a_job_outlasts_restarts_of_every_node(own_store, local):
    dlock = local.via(own_store.url(restart_guard=3))
    holder = dlock.hold("-v", "a")
    for nodes in (own_store.nodes[:2], own_store.nodes[1:]):
        for node in nodes:
            node.restart()
        dlock("run", "-n", "a", "--", "true").expect(BUSY)
        wait_for(lambda: copies(own_store, "a") == 5, "copies on every node")
    assert [claim["token"] for claim in dlock.status("a")["holders"]] == [holder.token]
    holder.finish().expect(0)


def test_a_lock_is_lost_with_its_majority_and_not_before(store, dlock, name):
    holder = dlock.hold("-v", name)
    wait_for(lambda: copies(store, name) == 5, "copies on every node")
    for node in store.nodes[:2]:
        node.admin.set(key_of(name), "another client's", ex=60)
    holder.wait_for_renewals(2)
    store.nodes[2].admin.set(key_of(name), "another client's", ex=60)
    holder.wait().expect(LOST)


def test_contenders_that_split_the_votes_are_not_all_refused(dlock, name):
    for attempt in range(5):
        contenders = [dlock.contend("-n", f"{name}-{attempt}") for _ in range(5)]
        wait_for(lambda: all(each.granted or not each.running for each in contenders), "the outcome")
        assert sum(each.granted for each in contenders) == 1
        assert sorted(each.finish().status for each in contenders) == [0] + [BUSY] * 4


def test_a_waiter_does_not_flood_the_nodes(dlock, proxied, proxy, name):
    dlock.hold(name)
    proxied.queue(name)
    stays(lambda: proxy.requests < 150, "the waiter is quiet", 2)


def test_one_server_never_votes_twice(store, local, name):
    with Proxy(store.ports[:1]) as alias:
        dlock = local.via(store.url([store.ports[0], *alias.ports, free_port()]))
        dlock("run", name, "--", "true").expect(USAGE, "are the same server")
    assert store.leftovers(name) == []


@pytest.mark.parametrize("operation", ["vote", "confirm"])
def test_what_comes_late_from_an_earlier_try_leaves_the_grant_alone(store, dlock, name, operation):
    with Detour(store.ports, operation) as detour:
        holder = dlock.via(store.url(detour.ports)).hold(name)
        assert detour.stranded
        detour.deliver()
        assert not dlock.is_free(name)
        assert [claim["token"] for claim in dlock.status(name)["holders"]] == [holder.token]
        holder.finish().expect(0)


def test_a_waiter_gives_69_when_the_nodes_stay_silent(dlock, proxied, proxy, name):
    dlock.hold(name)
    waiter = proxied.contend("--ttl", "2", name)
    wait_for(lambda: proxy.requests > 20, "a second try")
    proxy.freeze()
    waiter.wait().expect(UNAVAILABLE)


def test_a_slower_node_gets_the_claim_back_after_a_restart(own_store, local):
    *quick, slow = own_store.nodes[:3]
    with Proxy([slow.port], delay=0.02) as path:
        holder = local.via(own_store.url([*(node.port for node in quick), *path.ports])).hold("-v", "a")
        slow.restart()
        wait_for(lambda: copies(own_store, "a") == 3, "a copy on the slower node")
        quick[0].kill()
        holder.wait_for_renewals(2)
        holder.finish().expect(0)


@contextlib.contextmanager
def released_behind_its_keeper(dlock, name):
    """Yields the token of a new claim. Its keeper is stopped for the block, and must then end."""
    token = dlock("acquire", name).expect(0).out.strip()
    keeper = dlock.status(name)["holders"][0]["pid"]
    processes.send(keeper, signal.SIGSTOP)
    wait_for(lambda: processes.state(keeper) == "T", "the keeper to stop")
    yield token
    processes.send(keeper, signal.SIGCONT)
    wait_for(lambda: not processes.alive(keeper), "the keeper to end", 10)


def test_a_late_renewal_does_not_undo_a_release_that_has_reached_a_bare_majority(store, dlock, name):
    lacking = store.nodes[3:]
    for node in lacking:
        node.admin.set(key_of(name), "another client")
    with released_behind_its_keeper(dlock, name) as token:
        for node in lacking:
            node.admin.delete(key_of(name))
        dlock.via(reaching(store, 0, 1, 3))("release", name, "--token", token).expect(0)
        stays(lambda: copies(store, name) == 1, "one node keeps the claim", 6)


def test_a_release_is_not_undone_on_a_node_that_had_restarted(own_store, local):
    with released_behind_its_keeper(local.via(own_store.url(restart_guard="4s")), "a") as token:
        own_store.nodes[3].restart()
        local.via(reaching(own_store, 0, 1, 3))("release", "a", "--token", token).expect(0)


def test_readers_that_get_the_same_votes_have_tokens_of_their_own(own_store, local):
    dlock = local.via(own_store.url())
    dlock("run", "warm-up", "--", "true").expect(0)
    ahead_of_the_clock = (own_store.nodes[0].admin.time()[0] + 300) * 1_000_000
    for node in own_store.nodes:
        node.admin.set(helper_key("a", "token"), ahead_of_the_clock)
        node.freeze()
    readers = [dlock.contend("-sv", "--connect-timeout", "30s", "a") for _ in range(50)]
    wait_for(lambda: all("connecting" in reader.err for reader in readers), "the readers to ask")
    for node in own_store.nodes:
        node.thaw()
    assert len({reader.wait_granted().token for reader in readers}) == len(readers)


@pytest.mark.parametrize("end", ["release --owner ci --if-acquired", "break --all --now"])
def test_a_lease_that_depends_on_silent_nodes_is_neither_held_nor_gone(dlock, store, name, end):
    earlier, later = dlock.via(reaching(store, 0, 1, 2)), dlock.via(reaching(store, 2, 3, 4))
    earlier("acquire", name, "--no-keeper", "--ttl", "10m", "--owner", "ci").expect(0)
    assert later.status(name)["held"]
    for command in ("check", "renew"):
        later(command, name, "--owner", "ci", "--connect-timeout", "500ms").expect(UNAVAILABLE)
    later(*end.split(), name).expect(0, "too few servers" if "release" in end else "")
    assert dlock.is_free(name)
