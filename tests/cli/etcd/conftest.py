import pytest

from support.stores.etcd import EtcdCluster


@pytest.fixture
def cluster(shared_store):
    """Three members, made whole again after each test."""
    cluster = shared_store(EtcdCluster)
    yield cluster
    cluster.rejoin()
    for server in cluster.servers:
        if server.running:
            server.thaw()
        else:
            server.launch()
    for server in cluster.servers:
        server.wait_ready()
