"""Fixtures. A test that takes `store`, or anything made from it, runs once for each backend."""

import contextlib
import signal
import uuid

import pytest

from support.dlock import Dlock
from support.proxy import Proxy
from support.stores import STORES


def pytest_configure():
    # Under nohup or in the background these are ignored, and dlock would rightly inherit that.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_generate_tests(metafunc):
    if "store_type" not in metafunc.fixturenames:
        return
    chosen = STORES
    for marker in metafunc.definition.iter_markers("needs"):
        chosen = [store for store in chosen if all(getattr(store, trait) for trait in marker.args)]
    for marker in metafunc.definition.iter_markers("only"):
        chosen = [store for store in chosen if store.kind in marker.args]
    metafunc.parametrize("store_type", chosen, ids=[store.kind for store in chosen])


@pytest.fixture(scope="session")
def shared_store(tmp_path_factory):
    """shared_store(SomeStore) starts that store once for this test process."""
    started = {}
    with contextlib.ExitStack() as stack:

        def get(store_type):
            if store_type not in started:
                directory = tmp_path_factory.mktemp(store_type.__name__)
                started[store_type] = stack.enter_context(store_type(directory))
            return started[store_type]

        yield get


@pytest.fixture
def store(store_type, shared_store):
    """Other tests use it too, so leave its servers alone."""
    return shared_store(store_type)


@pytest.fixture
def own_store(store_type, tmp_path):
    """A store that the test may damage."""
    with store_type(tmp_path / "store") as started:
        yield started


@pytest.fixture
def local(tmp_path):
    """dlock on a directory of its own; local.via(url) points it elsewhere."""
    with contextlib.closing(Dlock(f"file://{tmp_path}/locks", tmp_path)) as runner:
        yield runner


@pytest.fixture
def dlock(store, local):
    return local.via(store.url())


@pytest.fixture
def proxy(store):
    with Proxy(store.ports) as started:
        yield started


@pytest.fixture
def proxied(dlock, store, proxy):
    """dlock on the same store, by way of `proxy`."""
    return dlock.via(store.url(proxy.ports))


@pytest.fixture
def name():
    """A lock name that no other test uses."""
    return f"lock-{uuid.uuid4().hex[:12]}"
