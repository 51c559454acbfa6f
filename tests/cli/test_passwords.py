"""A password works however it is given, and shows nowhere."""

import re
from pathlib import Path
from urllib.parse import unquote

import pytest

from support.dlock import USAGE
from support.stores.etcd import EtcdWithUsers
from support.stores.redis import RedisAuthStore
from support.stores.redlock import RedlockAuthStore
from support.stores.zookeeper import ZooKeeperWithPassword


@pytest.fixture(params=[RedisAuthStore, RedlockAuthStore, EtcdWithUsers, ZooKeeperWithPassword], ids=lambda s: s.kind)
def store(request, shared_store):
    return shared_store(request.param)


@pytest.fixture
def encoded(store):
    """The password, as it stands in the store's URL."""
    return re.match(r".*://[^:]*:([^@]*)@", store.url())[1]


def test_from_the_variable_or_a_file(dlock, encoded, name, tmp_path):
    dlock = dlock.via(dlock.url.replace(f":{encoded}@", "@"))
    dlock.with_env(DLOCK_PASSWORD=unquote(encoded))("run", name, "--", "true").expect(0)
    for start, end in (("", ""), ("", "\n"), ("\ufeff", "\r\n")):
        (tmp_path / "password").write_bytes(f"{start}{unquote(encoded)}{end}".encode())
        dlock("run", "--password-file", "password", name, "--", "true").expect(0)
    dlock.with_env(DLOCK_PASSWORD_FILE="password")("run", name, "--", "true").expect(0)


def test_later_step_takes_it_from_the_backend_variable(dlock, name):
    dlock.with_output_of("acquire", name, "--format", "env")("release").expect(0)


def test_it_shows_nowhere(local, dlock, store, encoded, name):
    holder = local.hold("-v", "-b", store.url(), name)
    seen = [local("acquire", "-v", f"--backend={store.url()}", f"{name}-kept", "--format", "env").expect(0)]
    seen += [Path(f"/proc/{pid}/cmdline").read_bytes() for pid in local.survivors()]
    seen += [Path(f"/proc/{holder.job}/environ").read_bytes(), store.dump()]
    for command in (["status", name], ["list"], ["doctor"], ["check", name, "--token", "1"], ["acquire", "-n", name]):
        seen += [dlock(*command, "-v"), dlock(*command, "--json")]
    seen.append(holder.finish())
    assert "DLOCK_HELD" in repr(seen) and "lock-guard" in repr(seen)
    assert encoded not in repr(seen) and unquote(encoded) not in repr(seen)


@pytest.mark.parametrize("option", ["--owner", "--ttl"])
@pytest.mark.parametrize("backend", ["--backend=", "-b"])
def test_unset_variable_does_not_make_the_url_a_value(local, option, backend):
    result = local("acquire", "--json", "a", option, f"{backend}redis://:SECRET@127.0.0.1:1").expect(USAGE, "no value")
    assert "SECRET" not in result.out + result.err and local.is_free("a")


def test_name_may_be_an_image_but_not_a_url_with_a_password(local):
    local("run", "docker://registry:5000/app@sha256:ab", "--", "true").expect(0)
    for url in ("Redis://:SEC/RET@127.0.0.1:1", "valkey://u:SEC/RET@127.0.0.1:1"):
        assert "RET" not in local("status", url).expect(USAGE, "password").err
