"""Passwords, permissions and TLS, on Redis and Redlock."""

import pytest

from support.certificates import Authority
from support.dlock import DENIED, LOST, UNAVAILABLE
from support.server import HOST, free_port
from support.stores.redis import RedisAuthStore, RedisStore, RedisTlsStore, login
from support.stores.redlock import RedlockAuthStore, RedlockTlsStore

with_login = pytest.mark.parametrize("kind", [RedisAuthStore, RedlockAuthStore])
with_tls = pytest.mark.parametrize("kind", [RedisTlsStore, RedlockTlsStore])


class WithoutDangerousCommands(RedisStore):
    permissions = ("~dlock:*", "resetchannels", "+@all", "-@dangerous")


@pytest.mark.parametrize(
    "kind", [RedisAuthStore, WithoutDangerousCommands, RedisTlsStore, RedlockAuthStore, RedlockTlsStore]
)
def test_everything_works(shared_store, local, name, kind):
    dlock = local.via(shared_store(kind).url())
    holder = dlock.hold("-v", name)
    waiter = dlock.queue(name)
    assert [lock["name"] for lock in dlock("list", "--json", name).json] == [name]
    dlock("break", name, "--token", holder.token).expect(0)
    assert "denies" not in holder.wait().expect(LOST).err
    assert "denies" not in waiter.wait_granted().finish().expect(0).err

    token = dlock("acquire", name, "--no-keeper", "--ttl", "1m").expect(0).out.strip()
    for command in ("renew", "check", "release"):
        dlock(command, name, "--token", token).expect(0)
    dlock("run", "--once-per", "1d", name, "--", "dlock", "run", name, "--", "true").expect(0)
    assert dlock.status(name)["last_done"]


@with_login
@pytest.mark.parametrize("credentials, saying", [(login("wrong"), "refuses the password"), ("", "wants a password")])
def test_a_wrong_or_missing_password(shared_store, local, name, kind, credentials, saying):
    dlock = local.via(shared_store(kind).url().replace(login(), credentials))
    for command in (["run", name, "--", "true"], ["status", name], ["list"], ["doctor"]):
        dlock(command[0], "--connect-timeout", "5m", *command[1:]).expect(DENIED, saying)


def test_a_wrong_password_is_named_while_a_redlock_node_is_down(shared_store, local, name):
    store = shared_store(RedlockAuthStore)
    dlock = local.via(store.url([free_port(), *store.ports[1:]]).replace(login(), login("wrong")))
    dlock("run", "--connect-timeout", "5m", name, "--", "true").expect(DENIED, "refuses the password")


def test_a_password_for_a_server_that_has_none(shared_store, local, name):
    store = shared_store(RedisStore)
    local.via(store.url().replace("//", "//:secret@"))("run", name, "--", "true").expect(DENIED, "has none")
    assert store.leftovers(name) == []


def test_requirepass(start, local):
    class WithPassword(RedisStore):
        config = ("requirepass secret",)

    local.via(start(WithPassword).url().replace("//", "//:secret@"))("run", "a", "--", "true").expect(0)


@with_login
def test_keys_that_the_user_may_not_touch(shared_store, local, name, kind):
    dlock = local.via(shared_store(kind).url(prefix="other:"))
    dlock("run", "--connect-timeout", "5m", name, "--", "true").expect(DENIED, "denies permission")


def test_a_command_that_the_script_may_not_run(start, local):
    store = start(RedisAuthStore)
    store.node.run("ACL", "SETUSER", "locker", "-time")
    local.via(store.url())("run", "--connect-timeout", "5m", "a", "--", "true").expect(DENIED, "denies permission")


@with_tls
def test_certificates_that_are_not_trusted(shared_store, local, name, kind):
    store = shared_store(kind)
    stranger = Authority(local.directory / "stranger", "stranger")
    for options in ({"ca": stranger.cert}, {"ca": None}, {"cert": None, "key": None}):
        dlock = local.via(store.url(**options))
        dlock("run", "--connect-timeout", "5m", name, "--", "true").expect(DENIED, "certificate")


def test_a_trusted_certificate_for_another_host(start, local):
    class Misnamed(RedisTlsStore):
        certified_for = "DNS:other.invalid"

    local.via(start(Misnamed).url())("run", "a", "--", "true").expect(DENIED, "mismatch")


def test_plain_text_to_a_tls_port(shared_store, local, name):
    dlock = local.via(f"redis://{HOST}:{shared_store(RedisTlsStore).node.port}")
    dlock("run", "--connect-timeout", "1", name, "--", "true").expect(UNAVAILABLE)


def test_the_authority_may_be_an_intermediate_one(start, local, tmp_path):
    store = start(RedisTlsStore)
    intermediate = Authority(tmp_path / "chain", "intermediate", parent=store.authority)
    identity = intermediate.issue("server")
    store.node.run("CONFIG", "SET", "tls-cert-file", str(identity.cert), "tls-key-file", str(identity.key))
    local.via(store.url(ca=intermediate.cert))("run", "a", "--", "true").expect(0)
    local.via(store.url(ca=Authority(tmp_path / "other").cert))("run", "a", "--", "true").expect(DENIED)
