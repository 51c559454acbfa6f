"""dlock excludes Curator's InterProcessMutex and kazoo's Lock, and they exclude dlock."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from kazoo.exceptions import LockTimeout

from support.dlock import BUSY
from support.stores.base import address_list
from support.stores.zookeeper import ZooKeeperStore, class_path, java
from support.waiting import PATIENCE, stays, wait_for

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:kazoo")


class Curator:
    style = "curator"

    def __init__(self, process):
        self._process = process

    def acquire(self, path, seconds=0):
        return self._ask(f"acquire {path} {seconds:.0f}")

    def release(self):
        assert self._ask("release")

    def _ask(self, line):
        print(line, file=self._process.stdin, flush=True)
        return {"true\n": True, "false\n": False}[self._process.stdout.readline()]


class Kazoo:
    style = "kazoo"

    def __init__(self, client):
        self._client = client
        self._lock = None

    def acquire(self, path, seconds=0):
        self._lock = self._client.Lock(path, "kazoo")
        try:
            return self._lock.acquire(blocking=seconds > 0, timeout=seconds or None)
        except LockTimeout:
            return False

    def release(self):
        self._lock.release()


@pytest.fixture(scope="module")
def store(shared_store):
    return shared_store(ZooKeeperStore)


@pytest.fixture(scope="module", params=["curator", "kazoo"])
def other(request, store):
    if request.param == "kazoo":
        with store.client() as client:
            yield Kazoo(client)
        return
    jars = class_path("curator-client", "curator-framework", "curator-recipes", "guava")
    command = java("-cp", jars, str(Path(__file__).with_name("CuratorMutex.java")), address_list(store.ports))
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        # On a busy machine, Java can take longer to start than a test waits.
        assert process.stdout.readline() == "ready\n"
        yield Curator(process)
        process.kill()


@pytest.fixture
def dlock(store, local, other):
    return local.via(store.url(style=other.style))


@pytest.fixture
def path(store, name):
    return store.path(name)


@pytest.mark.parametrize("kind", [[], ["--shared"], ["--limit", "2"]], ids=["exclusive", "shared", "semaphore"])
def test_dlock_keeps_the_other_out(dlock, other, name, path, kind):
    holder = dlock.hold(*kind, name)
    assert not other.acquire(path)
    holder.finish().expect(0)
    assert other.acquire(path)
    other.release()


def test_the_other_keeps_dlock_out(dlock, other, name, path):
    assert other.acquire(path)
    dlock("run", "-n", "--shared", name, "--", "true").expect(BUSY)
    [foreign] = dlock.status(name)["holders"]
    assert foreign["foreign"]
    waiter = dlock.queue(name)
    other.release()
    assert waiter.token > foreign["token"]


def test_both_wait_in_one_queue(store, dlock, other, name, path):
    first = dlock.hold(name)
    with ThreadPoolExecutor() as pool:
        second = pool.submit(other.acquire, path, PATIENCE)
        wait_for(lambda: len(store.keys(name)) == 2, "the other client to queue")
        third = dlock.queue(name)
        first.finish().expect(0)
        assert second.result()
    stays(lambda: not third.granted, "dlock waits its turn", 0.2)
    other.release()
    third.wait_granted()


def test_a_nested_claim_keeps_the_place_when_the_outer_leaves(store, dlock, other, name, path):
    variables = dlock("acquire", name, "--format", "env").expect(0).out
    inside = dlock.with_env(**dict(line.split("=", 1) for line in variables.splitlines()))
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(other.acquire, path, PATIENCE)
        wait_for(lambda: len(store.keys(name)) == 2, "the other client to queue")
        inner = inside.hold(name)
        inside("release").expect(0)
        stays(lambda: not waiting.done(), "the other client waits", 0.3)
        inner.finish().expect(0)
        assert waiting.result()
    other.release()


def test_a_detached_claim_keeps_its_place(store, dlock, other, name, path):
    first = dlock.hold(name)
    acquiring = dlock.until_waiting(dlock.start("acquire", "-v", "--no-keeper", "--ttl", "5m", name))
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(other.acquire, path, PATIENCE)
        wait_for(lambda: len(store.keys(name)) == 3, "the other client to queue")
        first.finish().expect(0)
        token = acquiring.finish().expect(0).out.strip()
        stays(lambda: not waiting.done(), "the other client waits", 0.3)
        dlock("release", name, "--token", token).expect(0)
        assert waiting.result()
    other.release()


def test_a_dlock_waiter_expires_a_detached_claim_for_the_other(store, dlock, other, name, path):
    dlock("acquire", "--no-keeper", "--ttl", "2s", name).expect(0)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(other.acquire, path, PATIENCE)
        wait_for(lambda: len(store.keys(name)) == 2, "the other client to queue")
        last = dlock.queue(name)
        assert waiting.result()
    other.release()
    last.wait_granted()


@pytest.mark.parametrize("kind", [[], ["-s"]], ids=["exclusive", "shared"])
def test_waiter_behind_the_other_client_removes_an_expired_lease_for_it(dlock, store, other, name, kind):
    reader = dlock.hold("-s", name)
    dlock("acquire", "-s", name, "--no-keeper", "--ttl", "4s").expect(0)
    with ThreadPoolExecutor() as pool:
        acquired = pool.submit(other.acquire, store.path(name), PATIENCE)
        wait_for(lambda: dlock.status(name)["waiters"], "the other client to queue")
        last = dlock.queue(name, *kind)
        reader.finish()
        assert acquired.result()
    other.release()
    last.wait_granted()


def test_lease_that_begins_after_the_last_waiter_has_looked_is_removed_too(dlock, store, other, name):
    holder = dlock.hold(name)
    dlock.until_waiting(dlock.start("acquire", "-v", name, "--no-keeper", "--ttl", "4s"))
    with ThreadPoolExecutor() as pool:
        acquired = pool.submit(other.acquire, store.path(name), PATIENCE)
        wait_for(lambda: len(dlock.status(name)["waiters"]) == 2, "the other client to queue")
        last = dlock.queue(name)
        holder.finish()
        assert acquired.result()
    other.release()
    last.wait_granted()


def test_kazoo_lock_outlasts_an_idle_spell_after_dlock_made_its_node(store, local, name, path):
    witness = f"{name}-container"
    holder = local.via(store.url(style="kazoo")).hold(name)
    with store.client() as client:
        lock = client.Lock(path)
        assert not lock.acquire(blocking=False)
        holder.finish().expect(0)
        for _ in range(2):  # The second removal shows that a whole sweep has passed.
            local.via(store.url())("run", witness, "--", "true").expect(0)
            wait_for(lambda: not client.exists(store.path(witness)), "the server to remove idle containers")
        assert lock.acquire(blocking=False)
        lock.release()
