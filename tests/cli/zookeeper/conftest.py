import contextlib

import pytest

from support.proxy import Proxy
from support.stores.zookeeper import ZooKeeperStore


@pytest.fixture
def store(shared_store):
    return shared_store(ZooKeeperStore)


@pytest.fixture
def proxy_to():
    """proxy_to(store) stands before any store until the test ends."""
    with contextlib.ExitStack() as stack:
        yield lambda store: stack.enter_context(Proxy(store.ports))


@pytest.fixture
def custom_store(tmp_path):
    """custom_store(KEY=value) is a server with these lines in zoo.cfg, still to be started."""
    with contextlib.ExitStack() as stack:

        def make(**settings):
            store = ZooKeeperStore(tmp_path / "custom", settings)
            stack.callback(store.stop)
            return store

        yield make
