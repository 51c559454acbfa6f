"""Redis Cluster."""

from support.dlock import DENIED, LOST, USAGE
from support.stores.base import address_list
from support.stores.redis import USER, login
from support.stores.redis_replicated import RedisClusterStore
from support.waiting import wait_for


def name_on(store, shard, stem):
    return next(name for name in (f"{stem}-{n}" for n in range(1000)) if store.owner(name) is shard)


def test_locks_on_every_shard(shared_store, local, name):
    store = shared_store(RedisClusterStore)
    dlock = local.via(store.url())
    names = sorted(name_on(store, shard, name) for shard in store.shards)
    holder = dlock.hold(*names)
    waiters = [dlock.queue(each) for each in names]
    assert [lock["name"] for lock in dlock("list", "--json", name).json] == names
    dlock("break", names[1], "--all").expect(0)
    holder.wait().expect(LOST)
    for waiter in waiters:
        waiter.wait_granted()
    assert len(dlock("doctor", "--json").json["members"]) == 3


def test_a_slot_moves_during_a_job(shared_store, local, name):
    store = shared_store(RedisClusterStore)
    dlock = local.via(store.url())
    source = store.owner(name)
    target = next(shard for shard in store.shards if shard is not source)
    holder = dlock.hold("-v", name)
    waiter = dlock.queue(name)
    store.begin_move(name, source, target)
    holder.wait_for_renewals()
    dlock("check", name, "--token", holder.token).expect(0)
    store.move_keys(name, source, target)
    holder.wait_for_renewals(2)  # By way of ASK.
    store.end_move(name, target)
    holder.wait_for_renewals(2)  # By way of MOVED.
    assert not waiter.granted
    holder.finish().expect(0)
    assert waiter.token > holder.token


def test_a_job_outlasts_the_only_member_that_its_url_names(start, local):
    store = start(RedisClusterStore)
    first = store.shards[0]
    name = name_on(store, first, "a")
    replica = store.add_replica(first)
    holder = local.via(store.url(replicas=1)).hold("-v", "--ttl", "2m", name)
    holder.wait_for_renewals()
    first.kill()
    wait_for(lambda: replica.admin.info("replication")["role"] == "master", "a failover", timeout=90)
    assert "is unavailable" not in holder.finish().expect(0).err
    wait_for(lambda: local.via(store.url([replica.port])).is_free(name), "the lock")


def test_one_shard_is_not_listed_as_the_whole(start, local):
    store = start(RedisClusterStore)
    store.shards[0].run("ACL", "SETUSER", USER, "-cluster|slots")
    local.via(store.url())("list").expect(DENIED, "cluster|slots")


def test_a_cluster_has_one_database_and_is_no_redlock(shared_store, local, name):
    store = shared_store(RedisClusterStore)
    members = address_list([shard.port for shard in store.shards])
    local.via(f"redlock://{login()}{members}")("run", name, "--", "true").expect(USAGE, "Cluster")
    local.via(store.url().replace("?", "/1?"))("run", name, "--", "true").expect(USAGE, "no database 1")
