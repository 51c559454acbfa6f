"""etcd's users, permissions and tokens."""

from urllib.parse import quote

import pytest

from support.dlock import DENIED, LOST
from support.stores.etcd import EtcdStore, EtcdWithUsers
from support.waiting import stays


class ShortTokens(EtcdWithUsers):
    flags = (*EtcdStore.flags, "--auth-token-ttl=1", "--bcrypt-cost=4")


@pytest.fixture
def store(shared_store):
    return shared_store(ShortTokens)


def as_user(dlock, store, credentials):
    return dlock.via(EtcdStore.url(store).replace("//", f"//{credentials}", 1))


def test_the_smallest_permission_serves_every_command(dlock, name):
    dlock("run", "--once-per", "1d", name, "--", "dlock", "run", name, "--", "true").expect(0)
    token = dlock("acquire", "--no-keeper", "--ttl", "5m", name).expect(0).out.strip()
    assert dlock("list", "--json", name).expect(0).json[0]["last_done"]
    for command in ("check", "renew", "release"):
        dlock(command, name, "--token", token).expect(0)
    holder = dlock.hold(name)
    dlock("break", name, "--all").expect(0)
    holder.wait().expect(LOST)
    dlock("doctor").expect(0)


def test_tokens_that_expire_are_replaced(store, dlock, name):
    holder = dlock.hold(name)
    first, second, third = (dlock.queue(name) for _ in range(3))
    stays(lambda: holder.running and not first.granted, "the first job holds", 3)
    # The last waiter now needs a new watch, on a stream that was opened with its old token.
    second.popen.terminate()
    second.wait()
    holder.finish().expect(0)
    first.wait_granted().finish().expect(0)
    third.wait_granted(timeout=5).finish().expect(0)
    assert not store.leftovers(name)


def test_a_change_to_other_users_does_not_disturb_a_job(store, dlock, name):
    holder = dlock.hold(name)
    store.add_user(name, "password")
    holder.finish().expect(0)
    assert not store.leftovers(name)


def test_a_password_may_hold_any_character(store, dlock, name):
    password = "a+b=c@d#e/f%g:h,i"
    store.add_user(name, password)
    as_user(dlock, store, f"{name}:{quote(password, safe='')}@")("run", name, "--", "true").expect(0)
    as_user(dlock, store, f"{name}@").with_env(DLOCK_PASSWORD=password)("run", name, "--", "true").expect(0)


@pytest.mark.parametrize(
    "credentials, cause",
    [("locker:wrong@", "or the password"), ("nobody:wrong@", "user name or"), ("", "wants a user name")],
)
def test_a_refused_login_is_final(store, dlock, name, credentials, cause):
    result = as_user(dlock, store, credentials)("run", "-v", "--connect-timeout", "1h", name, "--", "true")
    assert "wrong" not in result.expect(DENIED, cause).err


def test_a_prefix_that_is_not_granted_is_refused(store, local, name):
    local.via(store.url(prefix="/other/"))("run", name, "--", "true").expect(DENIED, "permission")


def test_a_reader_can_look_but_not_lock(store, dlock, name):
    store.add_user(name, "password", permission="read")
    reader = as_user(dlock, store, f"{name}:password@")
    dlock.hold(name)
    assert reader.status(name)["held"]
    reader("run", name, "--", "true").expect(DENIED, "permission")
