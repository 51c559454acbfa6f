"""Members that die, fall silent or are cut off."""

import pytest

from support import processes
from support.dlock import BUSY, LOST, UNAVAILABLE
from support.proxy import Proxy
from support.server import free_port
from support.waiting import Stopwatch, stays, wait_for

pytestmark = pytest.mark.only("etcd")


def starting_with(first, cluster):
    return cluster.url([first.port, *(port for port in cluster.ports if port != first.port)])


def a_follower(cluster):
    leader = cluster.leader()
    return next(server for server in cluster.servers if server is not leader)


def test_dead_and_silent_members_are_passed_over(store, proxy, local, name):
    proxy.freeze()
    dlock = local.via(store.url([free_port(), *proxy.ports, *store.ports]))
    dlock("run", "-v", name, "--", "true").expect(0, f"moved to the etcd member 127.0.0.1:{store.ports[0]}")
    assert not store.leftovers(name)


def test_a_member_whose_name_does_not_resolve_is_passed_over(store, local, name):
    # No name has an empty label, so the resolver refuses this one without asking a server.
    local.via(store.url().replace("//", "//no..name,"))("run", name, "--", "true").expect(0)


def test_when_no_member_answers_each_is_named(store, proxy, local, name):
    proxy.freeze()
    dead = free_port()
    result = local.via(store.url([dead, *proxy.ports]))("run", "--connect-timeout", "1s", name, "--", "true")
    result.expect(UNAVAILABLE, f"{dead}: Connection refused").expect(UNAVAILABLE, f"{proxy.ports[0]}: no answer")


def test_a_join_whose_reply_is_lost_is_found_through_another_member(store, proxy, local, name):
    proxy.lose_reply_to(name.encode())
    holder = local.via(store.url([*proxy.ports, *store.ports])).hold(name)
    assert proxy.lost_replies == 1
    [claim] = store.claims(name)
    assert claim.created == holder.token
    holder.finish().expect(0)
    # Or a copy of the join that is still under way could put the claim back.
    assert claim.lease.zfill(16) not in store.ctl("lease", "list").decode()


def test_a_release_whose_reply_is_lost_is_no_loss(store, proxy, local, name):
    with Proxy(store.ports) as other:
        holder = local.via(store.url([*proxy.ports, *other.ports])).hold("--ttl", "1m", name)
        proxy.lose_reply_to(name.encode())
        holder.finish().expect(0)
    assert not store.leftovers(name)


def test_a_waiter_is_woken_through_another_member(store, dlock, proxy, name):
    holder = dlock.hold(name)
    waiter = dlock.via(store.url([*proxy.ports, *store.ports])).queue("--ttl", "5m", name)
    proxy.cut()
    holder.finish().expect(0)
    waiter.wait_granted().finish().expect(0)


def test_killing_the_leader_does_not_end_a_job(cluster, local, name):
    leader = cluster.leader()
    dlock = local.via(starting_with(leader, cluster))
    holder = dlock.hold("-v", name)
    waiter = dlock.queue(name)
    leader.kill()
    holder.wait_for_renewals()
    assert [each["token"] for each in dlock.status(name)["holders"]] == [holder.token]
    assert not waiter.granted
    holder.finish().expect(0)
    assert waiter.token > holder.token
    waiter.finish().expect(0)


@pytest.mark.parametrize("pick", [lambda cluster: cluster.leader(), a_follower], ids=["leader", "follower"])
def test_a_holder_moves_off_a_member_that_is_cut_off(cluster, local, name, pick):
    member = pick(cluster)
    holder = local.via(starting_with(member, cluster)).hold("-v", "--ttl", "15s", name)
    cluster.isolate(member)
    wait_for(lambda: "moved to" in holder.err, "the holder to move")
    cluster.leader()
    holder.finish().expect(0)


def test_a_leader_that_is_cut_off_cannot_renew(cluster, local, name):
    leader = cluster.leader()
    others = local.via(cluster.url([port for port in cluster.ports if port != leader.port]))
    holder = local.via(cluster.url([leader.port])).hold("-v", "--ttl", "3s", name)
    waiter = others.queue(name)
    cluster.isolate(leader)
    renewals = holder.err.count("renewed")
    wait_for(lambda: waiter.granted or not processes.alive(holder.job), "the job to be stopped")
    assert not processes.alive(holder.job)
    # The leader goes on acknowledging keep-alives for a second or two. One renewal may have been under way.
    assert holder.wait().expect(LOST).err.count("renewed") <= renewals + 1
    waiter.wait_granted().finish().expect(0)


def test_a_waiter_on_a_member_without_a_leader_does_not_spin(cluster, local, name):
    member = a_follower(cluster)
    holder = local.via(cluster.url([cluster.leader().port])).hold(name)
    with Proxy([member.port]) as proxy:
        waiter = local.via(cluster.url(proxy.ports)).queue("-v", "--ttl", "1m", name)
        cluster.isolate(member)
        wait_for(lambda: "no leader" in waiter.err, "the member to give up on its leader")
        proxy.reset_counts()
        clock = Stopwatch()
        stays(lambda: proxy.requests < 30 + 50 * clock.seconds, "the waiter keeps calm", 1)
        cluster.rejoin()
        holder.finish().expect(0)
        waiter.wait_granted().finish().expect(0)


def test_without_a_quorum_nothing_is_granted(cluster, local, name):
    for server in cluster.servers[1:]:
        server.freeze()
    dlock = local.via(cluster.url())
    dlock("run", "-n", "-E", "0", "--connect-timeout", "1s", name, "--", "touch", "ran").expect(UNAVAILABLE)
    assert not (dlock.directory / "ran").exists()


def test_a_restart_keeps_holder_and_waiter(own_store, local, name):
    dlock = local.via(own_store.url())
    holder = dlock.hold(name)
    waiter = dlock.queue(name)
    own_store.servers[0].restart()
    dlock("run", "-n", name, "--", "true").expect(BUSY)
    holder.finish().expect(0)
    waiter.wait_granted().finish().expect(0)
