"""Private stores for tests."""

from support.stores.base import Store
from support.stores.etcd import EtcdCluster, EtcdStore
from support.stores.file import FileStore

# The smallest set-up of each backend. Tests that take `store` or `dlock` run on each.
STORES: list[type[Store]] = [
    FileStore,
    EtcdStore,
]

# The set-ups that the fault suite attacks, by name.
CLUSTERS: dict[str, type[Store]] = {
    "file": FileStore,
    "etcd": EtcdCluster,
}
