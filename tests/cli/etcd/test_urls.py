"""What an etcd URL may say, and where the keys then go."""

import pytest

from support.dlock import USAGE
from support.server import HOST, free_port

pytestmark = pytest.mark.only("etcd")


@pytest.mark.parametrize(
    "url, cause",
    [
        ("etcd://", "no host"),
        ("etcd://{host}?replicas=1", "unknown option 'replicas'"),
        ("etcd://{host}/app?prefix=/app/", "both a path"),
        ("etcd://{host}?ca=ca.pem", "has no TLS"),
        ("etcds://{host}?key=client.key", "no cert="),
        ("etcd://alice@{host}", "no password"),
        ("etcd://:s3cret@{host}", "no user name"),
    ],
)
def test_a_bad_url_is_a_usage_error(local, url, cause):
    result = local.via(url.format(host=f"{HOST}:{free_port()}"))("run", "a", "--", "true").expect(USAGE, cause)
    assert "s3cret" not in result.err


@pytest.mark.parametrize(
    "suffix, prefix", [("", "/dlock/"), ("/team/app", "/team/app/"), ("?prefix=locks:", "locks:"), ("?prefix=", "")]
)
def test_the_prefix_goes_straight_before_the_name(store, local, name, suffix, prefix):
    dlock = local.via(store.url() + suffix)
    holder = dlock.hold(name)
    assert [claim.created for claim in store.keys(f"{prefix}{name}/")] == [holder.token]
    assert name in [lock["name"] for lock in dlock("list", "--json").expect(0).json]
    holder.finish().expect(0)
    assert not store.keys(f"{prefix}{name}")


def test_a_password_is_ignored_by_a_store_without_users(store, local, name):
    local.via(store.url().replace("//", "//alice:unused@"))("run", name, "--", "true").expect(0)
