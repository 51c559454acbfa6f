"""Redis behind Sentinel."""

import contextlib

import pytest
import redis

from support import processes
from support.dlock import DENIED, LOST, UNAVAILABLE
from support.proxy import Proxy
from support.server import free_port
from support.stores.redis import PASSWORD, USER, users
from support.stores.redis_replicated import MASTER, SentinelStore, SentinelTlsStore
from support.waiting import wait_for


def wait_for_failover(store, old):
    """Until every Sentinel names another master, and that has a replica."""

    def done():
        named = {sentinel.admin.sentinel_get_master_addr_by_name(MASTER)[1] for sentinel in store.sentinels}
        return old.port not in named and store.leader().admin.info().get("slave0", {}).get("state") == "online"

    wait_for(done, "a failover", timeout=90)


def is_master(node):
    with contextlib.suppress(redis.ConnectionError):  # A promotion closes connections.
        return node.admin.info("replication")["role"] == "master"
    return False


@pytest.mark.parametrize("kind", [SentinelStore, SentinelTlsStore])
def test_hand_off_list_and_doctor(shared_store, local, name, kind):
    dlock = local.via(shared_store(kind).url().replace(f"/{MASTER}", f"/{MASTER}/1"))
    holder = dlock.hold(name)
    waiter = dlock.queue(name)
    assert [lock["name"] for lock in dlock("list", "--json", name).json] == [name]
    holder.finish().expect(0)
    assert waiter.token > holder.token
    roles = sorted(member["role"] for member in dlock("doctor", "--json").json["members"])
    assert roles == ["master", "replica", "replica", "sentinel", "sentinel", "sentinel"]


def test_doctor_shows_a_sentinel_that_is_down(shared_store, local):
    store = shared_store(SentinelStore)
    report = local.via(store.url([*store.ports[:2], free_port()]))("doctor", "--json").json
    assert [member["role"] for member in report["members"]][-3:] == ["sentinel", "sentinel", "unreachable"]
    assert "unreachable" in [finding["id"] for finding in report["findings"]]


def test_an_unknown_master(shared_store, local, name):
    dlock = local.via(shared_store(SentinelStore).url().replace(f"/{MASTER}", "/other"))
    dlock("run", "--connect-timeout", "5m", name, "--", "true").expect(UNAVAILABLE, "no master named 'other'")


def test_too_few_replicas_grant_nothing(shared_store, local, name):
    store = shared_store(SentinelStore)
    dlock = local.via(store.url(replicas=3))
    dlock("run", "--connect-timeout", "3", name, "--", "true").expect(UNAVAILABLE, "replicas=3")
    assert store.leftovers(name) == []


def test_sentinels_with_a_login_of_which_one_is_dead_and_one_silent(start, local):
    class WithLogin(SentinelStore):
        sentinel_config = (
            *users(["+sentinel|get-master-addr-by-name", "+sentinel|master"]),
            "user peer on >peer ~* &* +@all",
            "sentinel sentinel-user peer",
            "sentinel sentinel-pass peer",
        )

    store = start(WithLogin)
    local.via(store.url())("run", "a", "--", "true").expect(DENIED, "sentinel-password-file")
    (local.directory / "password").write_text(PASSWORD + "\n")
    store.sentinels[0].freeze()
    url = store.url([free_port(), *store.ports], sentinel_user=USER, sentinel_password_file="password")
    local.via(url)("run", "a", "--", "true").expect(0)


def test_a_release_during_a_planned_failover_lasts(start, local):
    store = start(SentinelStore)
    dlock = local.via(store.url(replicas=None))
    old = store.leader()
    names = [f"lock-{number}" for number in range(20)]
    for name in names:
        dlock("acquire", name, "--no-keeper", "--ttl", "30m", "--owner", "ci").expect(0)
    store.sentinels[0].run("SENTINEL", "FAILOVER", MASTER)
    wait_for(lambda: any(is_master(node) for node in store.nodes if node is not old), "a promotion")
    for name in names:
        dlock("release", name, "--owner", "ci", "--connect-timeout", "30s").expect(0)
    wait_for_failover(store, old)
    assert dlock("list", "--json").json == []


@pytest.mark.parametrize("fault", ["kill", "isolate"])
def test_a_holder_follows_a_failover_and_no_one_overlaps(start, local, fault):
    store = start(SentinelStore)
    dlock = local.via(store.url(replicas=None)).with_env(DLOCK_TTL="2m")
    holder = dlock.hold("-v", "a")
    waiter = dlock.queue("a")
    old = store.leader()
    old.kill() if fault == "kill" else store.isolate(old)
    wait_for_failover(store, old)
    wait_for(lambda: "renewed" in holder.err.partition(f"master is 127.0.0.1:{store.leader().port}")[2], "the holder")
    assert not dlock.is_free("a") and not waiter.granted
    holder.finish().expect(0)
    assert waiter.token > holder.token


@pytest.mark.parametrize("replicas, overlaps", [(None, False), (0, True)], ids=["default", "replicas=0"])
def test_a_holder_stranded_on_the_old_master(start, local, replicas, overlaps):
    """With replicas=0 the jobs overlap, which shows that the default is what prevents it."""
    store = start(SentinelStore)
    old = store.leader()
    with Proxy(store.ports) as path_to_sentinels:
        stranded = local.via(store.url(path_to_sentinels.ports, replicas=replicas)).hold("--ttl", "4", "a")
        path_to_sentinels.cut()
        store.isolate(old)
        wait_for_failover(store, old)
        successor = local.via(store.url(replicas=replicas)).hold("a")
        assert processes.alive(stranded.job) == overlaps
        assert successor.token > stranded.token
        if not overlaps:
            stranded.wait().expect(LOST)


def test_a_master_that_is_being_replaced_grants_nothing_though_a_replica_confirms(start, local):
    store = start(SentinelStore)
    old = store.leader()
    for replica in store.nodes[1:]:
        # The failover then stays at its first step, while both replicas go on confirming.
        replica.run("ACL", "SETUSER", "member", "-slaveof", "-replicaof")
    for sentinel in store.sentinels:
        sentinel.run("SENTINEL", "SET", MASTER, "failover-timeout", 120_000)
    store.sentinels[2].run("SENTINEL", "FAILOVER", MASTER)
    dlock = local.via(store.url())
    dlock("run", "--connect-timeout", "2", "a", "--", "true").expect(UNAVAILABLE, f"{old.port}: Sentinel is replacing")
