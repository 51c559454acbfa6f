"""URLs and passwords."""

import pytest
from kazoo.exceptions import NoAuthError

from support.dlock import BUSY, DENIED, USAGE
from support.stores.base import address_list
from support.stores.zookeeper import ZooKeeperWithPassword


@pytest.fixture
def guarded(shared_store):
    return shared_store(ZooKeeperWithPassword)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("zks://HOST", "TLS"),
        ("zk://HOST?ca=/etc/ca.pem", "TLS"),
        ("zookeeper://HOST?cert=a&key=b", "TLS"),
        ("zk://HOST?style=other", "style"),
        ("zk://HOST?replicas=1", "replicas"),
        ("zk://HOST?prefix=relative/", "prefix"),
        ("zk://HOST/a//b", "prefix"),
        ("zk://HOST/a/../b", "prefix"),
        ("zk://user@HOST", "needs a password"),
        ("zk://:secret@HOST", "needs a user name"),
        ("zk:///locks", "host"),
    ],
)
def test_a_bad_url_is_refused_before_connecting(local, proxy, url, cause):
    result = local.via(url.replace("HOST", address_list(proxy.ports)))("run", "a", "--", "true").expect(USAGE, cause)
    assert "secret" not in result.err and proxy.requests == 0


def test_a_prefix_that_the_server_rejects(local, store):
    local.via(store.url(prefix="/\ue000/"))("run", "a", "--", "true").expect(USAGE, "prefix")


def test_a_path_is_a_prefix_and_its_parents_are_made(local, store, name):
    local.via(f"zookeeper://{address_list(store.ports)}/{name}/deep/er").hold("a")
    local.via(store.url(prefix=f"/{name}/deep/er/"))("run", "-n", "a", "--", "true").expect(BUSY)
    assert local.via(store.url(prefix=f"/{name}/deep/")).is_free("er")


def test_a_prefix_may_end_inside_a_node_name(local, store, name):
    mine, yours = (local.via(store.url(prefix=f"/{name}/{stem}-")) for stem in ("mine", "yours"))
    mine.hold("a")
    yours.hold("b")
    assert [lock["name"] for lock in mine("list", "--json").expect(0).json] == ["a"]


def test_the_least_rights_are_enough_for_everything(local, guarded, name):
    dlock = local.via(guarded.url())
    holder = dlock.hold(name)
    waiter = dlock.queue("--once-per", "1d", name)
    dlock("break", name, "--token", holder.token).expect(0)
    waiter.wait_granted().finish().expect(0)
    token = dlock("acquire", "--no-keeper", "--ttl", "1m", name).expect(0).out.strip()
    dlock("renew", name, "--token", token).expect(0)
    assert name in dlock("list").expect(0).out
    dlock("release", name, "--token", token).expect(0)
    assert dlock.status(name)["last_done"]
    dlock("doctor").expect(0)
    assert guarded.password.encode() not in guarded.dump()


@pytest.mark.parametrize("command", [["run", "a", "--", "true"], ["status", "a"], ["list"], ["doctor"]], ids=str)
@pytest.mark.parametrize(("credentials", "cause"), [("locker:guess@", "wrong password"), ("", "without a password")])
def test_a_stranger_is_refused_at_once(local, guarded, command, credentials, cause):
    dlock = local.via(f"zk://{credentials}{address_list(guarded.ports)}")
    result = dlock(command[0], "-v", *command[1:]).expect(DENIED, cause)
    assert "guess" not in result.err


def test_the_password_is_given_again_after_a_reconnection(local, guarded, name, proxy_to):
    proxy = proxy_to(guarded)
    holder = local.via(guarded.url(proxy.ports)).hold(name)
    proxy.reset()
    assert holder.finish().expect(0).err == ""
    assert guarded.keys(name) == []


def test_what_a_user_creates_is_closed_to_others(local, store, name):
    local.via(f"zk://me:mine@{address_list(store.ports)}/{name}").hold("a")
    local.via(f"zk://me:other@{address_list(store.ports)}/{name}")("break", "a", "--all", "--now").expect(DENIED)
    with store.client() as client:
        for path in (f"/{name}", f"/{name}/a"):
            with pytest.raises(NoAuthError):
                client.get_children(path)
