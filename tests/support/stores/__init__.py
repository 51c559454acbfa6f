"""Private stores for tests."""

from support.stores.base import Store
from support.stores.etcd import EtcdCluster, EtcdStore
from support.stores.file import FileStore
from support.stores.redis import GuardedRedisStore, RedisStore
from support.stores.redis_replicated import GuardedSentinelStore
from support.stores.redlock import GuardedRedlockStore, RedlockStore
from support.stores.zookeeper import ZooKeeperEnsemble, ZooKeeperStore

# The smallest set-up of each backend. Tests that take `store` or `dlock` run on each.
STORES: list[type[Store]] = [
    FileStore,
    EtcdStore,
    RedisStore,
    RedlockStore,
    ZooKeeperStore,
]

# The set-ups that the fault suite attacks, by name.
CLUSTERS: dict[str, type[Store]] = {
    "file": FileStore,
    "etcd": EtcdCluster,
    "redis": GuardedRedisStore,
    "sentinel": GuardedSentinelStore,
    "redlock": GuardedRedlockStore,
    "zookeeper": ZooKeeperEnsemble,
}
