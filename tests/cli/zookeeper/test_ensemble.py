"""Three members, some of which fail."""

import pytest

from support import processes
from support.dlock import LOST, UNAVAILABLE
from support.stores.zookeeper import ZooKeeperEnsemble, mode
from support.waiting import stays, wait_for


@pytest.fixture(scope="module")
def ensemble(tmp_path_factory):
    with ZooKeeperEnsemble(tmp_path_factory.mktemp("ensemble")) as started:
        yield started


@pytest.fixture
def store(ensemble):
    """Whole again after each test."""
    yield ensemble
    ensemble.rejoin()
    for server in ensemble.servers:
        server.thaw() if server.running else server.launch()
    for server in ensemble.servers:
        server.wait_ready()


def member_of(store, process):
    """The server that a process which was started with -v is connected to."""
    port = int(process.err.rpartition("connected to ")[2].partition(",")[0].partition(":")[2])
    return next(server for server in store.servers if server.port == port)


def renews_again(holder):
    before = holder.err.count("renewed")
    wait_for(lambda: holder.err.count("renewed") > before or not holder.running, "a renewal")
    return holder.running


def test_killing_the_leader_does_not_end_a_job(dlock, store, name):
    holder = dlock.hold("-v", name)
    waiter = dlock.queue(name)
    store.leader().kill()
    assert renews_again(holder)
    assert [claim["token"] for claim in dlock.status(name)["holders"]] == [holder.token]
    holder.finish().expect(0)
    assert waiter.token > holder.token


@pytest.mark.parametrize("fault", ["freeze", "isolate"])
def test_a_holder_leaves_a_member_that_falls_silent(dlock, store, name, fault):
    holder = dlock.hold("-v", "--ttl", "15s", name)
    first = member_of(store, holder)
    first.freeze() if fault == "freeze" else store.isolate(first)
    wait_for(lambda: member_of(store, holder) is not first, "another member")
    assert renews_again(holder)
    # What the old member still has of the session must do no harm when it comes back.
    first.thaw()
    store.rejoin()
    assert renews_again(holder)
    holder.finish().expect(0)
    assert store.keys(name) == []


@pytest.mark.parametrize("role", ["follower", "leader"])
def test_a_holder_cut_off_with_its_member_is_dead_before_the_next_starts(local, store, name, role):
    cut_off = store.leader() if role == "leader" else store.followers()[0]
    others = [port for port in store.ports if port != cut_off.port]
    holder = local.via(store.url([cut_off.port])).hold("--ttl", "3s", "--grace", "0", name)
    waiter = local.via(store.url(others)).queue(name)
    stays(lambda: holder.running, "the job runs", 1.5)
    store.isolate(cut_off)
    waiter.wait_granted()
    assert not processes.alive(holder.job)
    holder.wait().expect(LOST)


def test_a_member_that_is_cut_off_does_not_call_a_held_lock_free(local, store, name):
    cut_off = store.followers()[0]
    store.isolate(cut_off)
    local.via(store.url()).hold(name)
    local.via(store.url([cut_off.port]))("status", "--connect-timeout", "1s", name).expect(UNAVAILABLE)


def test_without_a_majority_nothing_is_granted(dlock, store, name):
    survivor = store.leader()
    for server in store.followers():
        server.kill()
    wait_for(lambda: not mode(survivor.port), "the leader to stand down")
    dlock("run", "--connect-timeout", "1s", name, "--", "true").expect(UNAVAILABLE, "quorum")


def test_doctor_shows_the_members(dlock, store):
    store.followers()[0].kill()
    report = dlock("doctor", "--json").expect(0).json
    assert sorted(member["role"] for member in report["members"]) == ["follower", "leader", "unreachable"]
    assert {finding["id"]: finding["level"] for finding in report["findings"]} == {
        "members-down": "note",
        "tick": "unknown",
    }
