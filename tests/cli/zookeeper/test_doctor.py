import pytest

from support.stores.zookeeper import ZooKeeperEnsemble


def findings(dlock, status, *options):
    return {finding["id"]: finding for finding in dlock("doctor", "--json", *options).expect(status).json["findings"]}


def test_one_server_is_sound(dlock):
    assert list(findings(dlock, 0)) == ["standalone"]


@pytest.mark.parametrize(("setting", "status"), [({"maxSessionTimeout": 4000}, 1), ({"minSessionTimeout": 60000}, 0)])
def test_a_clamped_session(local, custom_store, setting, status):
    store = custom_store(**setting)
    store.start()
    assert next(iter(setting)) in findings(local.via(store.url()), status)["session-clamped"]["remedy"]


def test_servers_that_are_not_one_ensemble(local, store, proxy):
    # One server at two addresses passes the trial lock, and cannot be told from two.
    assert findings(local.via(store.url([*store.ports, *proxy.ports])), 1)["separate-servers"]["level"] == "risk"


def test_a_session_shorter_than_two_ticks(local, tmp_path):
    settings = {"tickTime": 2000, "minSessionTimeout": 1000, "4lw.commands.whitelist": "conf"}
    with ZooKeeperEnsemble(tmp_path / "store", settings) as store:
        assert findings(local.via(store.url()), 0) == {}
        assert findings(local.via(store.url()).with_env(DLOCK_TTL="3s"), 1)["tick"]["level"] == "risk"
