"""Runs the examples of the manual as their hosts would, as far as one machine can."""

import configparser
import contextlib
import json
import re
import shlex
import signal
import sqlite3

import pytest
import yaml

from support import processes
from support.clock import ShiftedClock
from support.dlock import BUSY
from support.manual import examples
from support.waiting import stays, wait_for


def recipe(heading):
    return examples("dlock-recipes.7", heading)


@pytest.fixture
def script(tmp_path):
    def write(file, body='echo "$0" "$@" >> log'):
        (tmp_path / file).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / file).chmod(0o755)

    return write


@pytest.fixture
def log(tmp_path):
    (tmp_path / "log").touch()
    return lambda: (tmp_path / "log").read_text().splitlines()


def test_examples_of_the_main_page(local, script, log, tmp_path):
    for file in ("backup.sh", "migrate.sh", "deploy.sh"):
        script(file)
    for example in examples("dlock.1", "EXAMPLES") + examples("dlock-fencing.7", "IN A FILE"):
        local.spawn("sh", "-ec", example).wait().expect(0)
    assert log() == ["./backup.sh", "./migrate.sh", "./deploy.sh"]
    assert (tmp_path / "build-0").exists() and (tmp_path / "report.txt").exists()


@pytest.mark.parametrize("shell", ["sh", "zsh"])
def test_script_example_fails_with_its_step_and_lets_go(local, script, shell):
    script("migrate.sh", "exit 3")
    [example] = [text for text in examples("dlock.1", "EXAMPLES") if "acquire" in text]
    local.spawn(shell, "-c", example).wait().expect(3)
    wait_for(lambda: local.is_free("deploy"), "the keeper to release")


def test_fence_in_sql():
    [update] = examples("dlock-fencing.7", "IN SQL")
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.executescript("CREATE TABLE accounts (id, balance, fence); INSERT INTO accounts VALUES (1, 0, 0)")
        changed = [database.execute(update, {"id": 1, "balance": 5, "token": token}).rowcount for token in (7, 7, 6)]
    assert changed == [1, 1, 0]


def test_cron(local, script, log):
    script("backup.sh")
    script("sync.sh")
    _, nightly, frequent = recipe("CRON ON MANY HOSTS")[0].splitlines()
    host = ShiftedClock(local).set("2027-06-01T03:00:00Z").dlock

    def as_cron(line):
        command = re.split(r"(?<!\\)%", line.split(None, 5)[5])[0].replace("\\%", "%")
        result = host.spawn("sh", "-c", command).finish().expect(0)
        assert result.out + result.err == ""

    for line in (nightly, nightly, frequent):
        as_cron(line)
    local.hold("sync")
    as_cron(frequent)
    assert log() == ["./backup.sh 2027-06-01", "./sync.sh"]


def test_systemd(local, script, log, tmp_path):
    script("backup.sh", "trap 'echo cleaned >> log; exit' TERM; (echo started >> log; exec sleep 600) & wait")
    service, _ = recipe("SYSTEMD")
    service = service.replace("/usr/local/bin", str(tmp_path))
    unit = configparser.ConfigParser()
    unit.read_string(service)
    main = local.spawn(*shlex.split(unit["Service"]["ExecStart"]))
    wait_for(log, "the job")
    main.send(signal.SIGTERM)
    main.wait()
    assert log() == ["started", "cleaned"] and not local.survivors()


@pytest.mark.parametrize("deploy", [0, 1])
def test_github_actions(local, script, log, tmp_path, deploy):
    script("deploy.sh", f"dlock check && echo deployed >> log; exit {deploy}")
    [job] = yaml.safe_load(recipe("GITHUB ACTIONS")[0])["jobs"].values()
    statuses = []
    for step in job["steps"][1:]:
        variables = (tmp_path / "env").read_text().split() if statuses else []
        runner = local.with_env(CI="true", GITHUB_ENV="env", **dict(line.split("=") for line in variables))
        statuses.append(runner.spawn("bash", "-ec", step["run"]).wait().status)
    assert statuses == [0, deploy, 0] and log() == ["deployed"] and local.is_free("deploy")


def test_gitlab_ci(local, script, log):
    script("deploy.sh")
    pipeline = yaml.safe_load(recipe("GITLAB CI")[0])

    def job(stage):
        lines = "\n".join(pipeline[stage]["script"])
        return local.with_env(CI_PIPELINE_ID="42").spawn("bash", "-ec", lines).wait().status

    assert [job(stage) for stage in pipeline["stages"]] == [0, 0, 0]
    assert [job("deploy"), job("unlock")] == [76, 0]
    assert log() == ["./deploy.sh"] and local.is_free("deploy")


@pytest.mark.root
def test_container(local, script, log):
    script("worker.sh", "trap 'exit 0' TERM; (echo started >> log; exec sleep 600) & wait")
    command = [word for line in recipe("A CONTAINER")[0].splitlines() for word in json.loads(line.split(None, 1)[1])]
    engine = local.spawn("unshare", "--pid", "--fork", "--mount-proc", *command)
    wait_for(log, "the worker")
    processes.send(processes.children(engine.pid)[0], signal.SIGTERM)
    engine.wait().expect(0)
    assert local.is_free("worker")


def test_leader_election(local, script, log):
    script("daemon.sh", 'echo "$HOST" >> log; exec flock -n witness sleep 600')
    for host in ("one", "two"):
        local.with_env(HOST=host).spawn("sh", "-c", recipe("LEADER ELECTION")[0])
    for term in range(1, 4):
        wait_for(lambda: len(log()) == term and local.status("leader")["waiters"], "a leader and a follower")
        local("break", "leader", "--all").expect(0)
    assert log()[0] == log()[2] != log()[1]


def test_leader_election_ends_as_its_daemon_does(local, script):
    script("daemon.sh", "exit 3")
    local.spawn("sh", "-c", recipe("LEADER ELECTION")[0]).wait().expect(3)


def test_fenced_migration(local, tmp_path):
    schema, migrate = recipe("A FENCED MIGRATION")

    def sql(text):
        return local.spawn("sqlite3", "app.db", text).wait().expect(0).out

    sql(schema)
    (tmp_path / "migration.sql").write_text("CREATE TABLE fresh (a);")
    local.shell(migrate).expect(0)
    sql("UPDATE fence SET token = 9007199254740991")
    (tmp_path / "migration.sql").write_text("CREATE TABLE late (a);")
    assert "stale fencing token" in local.shell(migrate).err
    assert sql(".tables").split() == ["fence", "fresh"]


@pytest.mark.parametrize("shell", ["sh", "zsh"])
def test_rollout_keeps_its_lock_after_a_failure(local, script, shell):
    rollout, repair = recipe("A ROLLOUT THAT KEEPS ITS LOCK AFTER A FAILURE")
    script("rollout.sh", "exit $RELEASE")
    local.with_env(RELEASE="0").spawn(shell, "-c", rollout).wait().expect(0)
    assert local.is_free("rollout")
    local.with_env(RELEASE="3").spawn(shell, "-c", rollout).wait().expect(3)
    stays(lambda: local("run", "-n", "rollout", "--", "true").status == BUSY, "the lock is held", 0.1)
    assert "release 3" in local.shell(repair).expect(0).out
    assert local.is_free("rollout")
