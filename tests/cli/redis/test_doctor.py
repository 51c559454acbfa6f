"""What doctor finds on Redis and Redlock."""

from support.proxy import Proxy
from support.server import HOST, free_port
from support.stores.redis import RedisAuthStore, RedisStore
from support.stores.redlock import RedlockStore
from support.waiting import wait_for


class Persistent(RedisStore):
    config = ("appendonly yes",)


class DurableRedlock(RedlockStore):
    config = ("appendonly yes", "appendfsync always")


def findings(dlock, level):
    result = dlock("doctor", "--json")
    found = result.json["findings"]
    assert result.status == any(finding["level"] == "risk" for finding in found)
    return {finding["id"] for finding in found if finding["level"] == level}


def test_each_risk_on_one_server(start, local):
    store = start(Persistent)
    dlock = local.via(store.url())
    assert findings(dlock, "risk") == findings(dlock, "unknown") == set()

    store.node.admin.config_set("maxmemory-policy", "volatile-lru")
    assert "noeviction" in dlock("doctor").expect(1).out
    store.node.admin.config_set("appendonly", "no")
    store.add_node(f"replicaof {HOST} {store.node.port}").start()
    wait_for(lambda: store.node.admin.info()["connected_slaves"], "the replica")
    assert findings(dlock, "risk") == {"eviction", "persistence", "replicas"}


def test_findings_are_shown_when_the_trial_lock_fails(start, local):
    dlock = local.via(start(Persistent).url(replicas=1))
    result = dlock("doctor", "--json", "--connect-timeout", "1s").expect(1, "unavailable")
    assert result.json["trial_lock_ms"] is None and not result.json["safe"]
    assert "trial lock  failed" in dlock("doctor", "--connect-timeout", "1s").expect(1).out


def test_what_a_server_will_not_say_is_unknown(shared_store, local):
    dlock = local.via(shared_store(RedisAuthStore).url())
    assert findings(dlock, "unknown") == {"eviction", "persistence", "replicas"}


def test_redlock(start, local):
    store = start(DurableRedlock)
    assert findings(local.via(store.url()), "risk") == set()
    assert findings(local.via(store.url([*store.ports[:4], free_port()])), "unknown") == {"unreachable"}
    store.nodes[0].admin.config_set("appendfsync", "everysec")
    assert findings(local.via(store.url()), "risk") == {"restart-guard"}


def test_two_redlock_addresses_of_one_server(shared_store, local):
    store = shared_store(RedlockStore)
    with Proxy(store.ports[:1]) as alias:
        result = local.via(store.url([*store.ports[:4], *alias.ports]))("doctor")
    assert result.status != 0 and "are the same server" in result.out + result.err
