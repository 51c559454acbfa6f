"""What `dlock doctor` finds in an etcd."""

import pytest

from support.server import free_port
from support.stores.etcd import EtcdStore

pytestmark = pytest.mark.only("etcd")


def findings(report):
    return {finding["id"]: finding["level"] for finding in report["findings"]}


def test_three_members_are_sound(cluster, local):
    report = local.via(cluster.url())("doctor", "--json").expect(0).json
    assert report["class"] == "correctness" and report["version"].startswith("3.")
    assert sorted(member["role"] for member in report["members"]) == ["follower", "follower", "leader"]
    assert not report["findings"]


def test_one_member_has_none_to_spare(dlock):
    assert findings(dlock("doctor", "--json").expect(0).json) == {"no-spare-member": "note"}


def test_a_short_ttl_and_unlisted_members_are_noted(cluster, local):
    report = local.via(cluster.url(cluster.ports[:1])).with_env(DLOCK_TTL="1s")("doctor", "--json").expect(0).json
    assert findings(report) == {"unlisted-members": "note", "lease-lengthened": "note", "short-ttl": "note"}


def test_dead_and_silent_members_are_unreachable(store, proxy, local):
    proxy.freeze()
    report = local.via(store.url([free_port(), *proxy.ports, *store.ports]))("doctor", "--json").expect(0).json
    assert [member["role"] for member in report["members"]] == ["unreachable", "unreachable", "leader"]


def test_members_of_two_clusters_are_a_risk(cluster, shared_store, local):
    mixed = cluster.url([*shared_store(EtcdStore).ports, *cluster.ports])
    assert findings(local.via(mixed)("doctor", "--json").expect(1).json)["several-clusters"] == "risk"
