"""`dlock run` and its options."""

import json
import signal
import uuid

import pytest

from support import processes
from support.dlock import BUSY, IO, LOST, TIMEOUT
from support.waiting import Stopwatch, stays, wait_for
from support.witness import queue_successor, start_stubborn


def test_success_is_silent_and_leaves_nothing(dlock, store, name):
    result = dlock("run", name, "--", "true")
    assert (result.status, result.out, result.err) == (0, "", "")
    wait_for(lambda: not store.leftovers(name), "the store to be clean")
    assert not dlock.survivors()


def test_eight_loops_lose_no_update_and_tokens_only_rise(dlock, name, tmp_path):
    (tmp_path / "counter").write_text("0")
    script = """
        job='echo $(($(cat counter) + 1)) > next; mv next counter; echo "$DLOCK_FENCING_TOKEN" >> tokens'
        for loop in 1 2 3 4 5 6 7 8; do
          for round in $(seq 15); do dlock run "$1" -- sh -c "$job" || echo "status $?"; done &
        done
        wait
    """
    result = dlock.shell(script, name, timeout=120)
    assert (result.out, result.err) == ("", "")
    assert (tmp_path / "counter").read_text() == "120\n"
    tokens = [int(line) for line in (tmp_path / "tokens").read_text().split()]
    assert tokens == sorted(set(tokens)) and 0 < tokens[0] and tokens[-1] < 2**53


def test_job_gets_its_variables_and_nothing_else_changes(dlock, name):
    outside = set(dlock.spawn("env").wait().out.splitlines())
    inside = set(dlock("run", name, "--", "env").out.splitlines())
    assert outside <= inside and f"DLOCK_NAME={name}" in inside
    assert {line.split("=")[0] for line in inside - outside} == {"DLOCK_FENCING_TOKEN", "DLOCK_NAME", "DLOCK_HELD"}


def test_busy_lock_names_its_holder(dlock, name):
    holder = dlock.hold(name)
    dlock("run", "-n", name, "--", "false").expect(BUSY, f"pid {holder.pid}")
    dlock("run", name, "-w", "0", "-E", "9", "--", "false").expect(9, "is busy")
    assert dlock("run", "-n", "-E", "0", name, "--", "false").expect(0).err == ""
    assert dlock("run", "-nq", name, "--", "false").expect(BUSY).err == ""
    assert not dlock.status(name)["waiters"]


def test_bounded_wait_gives_up_and_leaves_no_claim(dlock, name):
    dlock.hold(name)
    clock = Stopwatch()
    dlock("run", "-w", "300ms", name, "--", "true").expect(BUSY)
    assert clock.seconds >= 0.3
    assert not dlock.status(name)["waiters"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_signal_ends_the_wait_and_leaves_no_claim(dlock, name, number):
    dlock.hold(name)
    waiter = dlock.queue(name)
    waiter.send(number)
    assert waiter.wait().status == 128 + number and not waiter.granted
    assert not dlock.status(name)["waiters"]


def test_unnamed_lock_is_that_of_the_command(local, tmp_path):
    for folder in ("one", "two"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "job.sh").write_text('#!/bin/sh\necho "$DLOCK_NAME"\n')
        (tmp_path / folder / "job.sh").chmod(0o755)
    (tmp_path / "current").symlink_to("one")

    def name_of(command):
        return local.shell(command).expect(0).out

    one = name_of("cd one && dlock run -- ./job.sh secret")
    assert one.startswith("job.sh-") and "secret" not in one
    assert one == name_of(f"dlock run -- {tmp_path}/one/job.sh secret") == name_of("dlock run -- one/job.sh secret")
    assert one != name_of("cd two && dlock run -- ./job.sh secret")
    assert one != name_of("cd one && dlock run -- ./job.sh sec ret")
    assert name_of("cd current && dlock run -- ./job.sh") == name_of("dlock run -- current/job.sh")
    # Hosts with different releases must agree.
    assert name_of("dlock run -- printenv DLOCK_NAME") == "printenv-67f4820778d69e46\n"


def test_different_names_are_independent_locks(own_store, local):
    dlock = local.via(own_store.url())
    names = ["a", "A", "a/b", "a/", "{a}", "..", ".", "a%2Fb", "a b", "[a,b]", "*", "é", "$(x)'\"", "/" * 200, "鍵" * 66]
    holders = [dlock.hold("-n", name) for name in names]
    assert [lock["name"] for lock in dlock("list", "--json").json] == sorted(names, key=str.encode)
    assert not any(dlock.is_free(name) for name in names)
    for holder in holders:
        holder.finish().expect(0)


def test_max_time_stops_the_job_before_the_next_starts(dlock, name):
    run = start_stubborn(dlock, name, "--max-time", "2s", "--grace", "200ms")
    dlock("run", name, "--", "flock", "-n", "witness", "true").expect(0)
    run.wait().expect(TIMEOUT, "--max-time")


def test_lease_is_renewed_through_a_long_grace(dlock, name):
    clock = Stopwatch()
    run = start_stubborn(dlock, name, "--ttl", "2s", "--max-time", "300ms", "--grace", "3s")
    queue_successor(dlock, name).wait().expect(0)
    run.wait().expect(TIMEOUT)
    assert clock.seconds >= 3.3


def test_wait_all_holds_for_background_processes(dlock, name, tmp_path):
    run = dlock.start("run", "--wait-all", name, "--", "sh", "-c", "setsid sleep 600 & echo $! $$; exit 3")
    daemon, command = map(int, wait_for(lambda: run.out, "the pids").split())
    wait_for(lambda: not processes.alive(command), "the command to end")
    stays(lambda: not dlock.is_free(name), "the lock is held", 0.3)
    processes.send(daemon, signal.SIGKILL)
    run.wait().expect(3)


def test_signal_ends_what_wait_all_waits_for(local, name):
    run = local.start("run", "--wait-all", name, "--", "sh", "-c", "setsid sleep 600 & echo $$")
    command = int(wait_for(lambda: run.out, "the pid"))
    wait_for(lambda: not processes.alive(command), "the command to end")
    run.send(signal.SIGTERM)
    run.wait()
    assert not local.survivors()


def test_report_tells_a_jobs_75_from_dlocks(dlock, name, tmp_path):
    def report(*arguments):
        status = dlock("run", "--report", "report.json", name, *arguments).status
        written = json.loads((tmp_path / "report.json").read_text())
        assert list(written) == ["outcome", "name", "token", "exit_code", "waited_ms", "held_ms"]
        assert (written["name"], written["exit_code"]) == (name, status)
        return written

    ran = report("--", "sh", "-c", "echo $DLOCK_FENCING_TOKEN > token; sleep 0.1; exit 75")
    assert ran["outcome"] == "ran" and ran["held_ms"] >= 100
    assert ran["token"] == int((tmp_path / "token").read_text())
    assert report("--max-time", "50ms", "--", "sleep", "600")["outcome"] == "timeout"
    assert report("--", "./missing")["outcome"] == "error"
    dlock.hold(name)
    busy = report("-w", "100ms", "--", "true")
    assert (busy["outcome"], busy["token"], busy["exit_code"]) == ("busy", None, BUSY) and busy["waited_ms"] >= 100


@pytest.mark.parametrize("waiting", [False, True], ids=["running", "waiting"])
def test_report_names_the_lock_that_was_broken(local, tmp_path, waiting):
    if waiting:
        local.hold("b")
    run = (local.queue if waiting else local.hold)("--report", "report", "b", "a")
    token = local.status("a")["holders"][0]["token"]
    local("break", "a", "--all").expect(0)
    run.wait().expect(LOST)
    report = json.loads((tmp_path / "report").read_text())
    assert (report["name"], report["token"]) == ("a", None if waiting else token)


def test_report_outlasts_a_job_that_cleans_its_folder(local, tmp_path):
    (tmp_path / "out").mkdir()
    run = ["run", "--report", "out/report", "--", "sh", "-c"]
    local(*run, "rm -r out; mkdir out").expect(0)
    assert json.loads((tmp_path / "out/report").read_text())["outcome"] == "ran"
    local(*run, "mv out done; mkdir out").expect(0)
    assert json.loads((tmp_path / "done/report").read_text())["outcome"] == "ran"
    local(*run, "rm -r out").expect(0, "cannot write the report")


def test_report_goes_to_a_file_that_has_no_name(local):
    script = "exec 3> file; rm file; dlock run --report /dev/fd/3 -- true; cat /dev/fd/3"
    assert local.shell(script).expect(0).json["outcome"] == "ran"


def test_report_that_cannot_be_written_runs_nothing(local, tmp_path):
    local("run", "--report", "missing/report", "--", "touch", "ran").expect(IO, "report")
    assert not (tmp_path / "ran").exists()


def test_report_on_stdout_keeps_the_jobs_output(local):
    lines = local("run", "--report", "/dev/stdout", "--", "echo", "hello").out.splitlines()
    assert lines[0] == "hello" and json.loads(lines[1])["outcome"] == "ran"


def test_ci_log_hears_of_a_long_wait(local, name):
    local.with_env(CI_JOB_URL="https://ci.invalid/7").hold(name)
    clock = Stopwatch()
    in_ci, in_cron = local.with_env(CI="true").contend(name), local.contend(name)
    wait_for(lambda: in_ci.err, "a notice")
    assert clock.seconds >= 5 and in_cron.err == ""
    assert "waiting for" in in_ci.err and in_ci.err.endswith("https://ci.invalid/7\n") and "\r" not in in_ci.err


def test_thousand_names_leave_nothing_that_grows(own_store, local):
    dlock = local.via(own_store.url())
    stem = uuid.uuid4().hex
    first = int(dlock("run", f"{stem}-1", "--", "printenv", "DLOCK_FENCING_TOKEN").out)
    script = 'for start in $(seq 0 25 999); do dlock run $(seq -f "$1-%g" $start $((start + 24))) -- true || exit; done'
    dlock.shell(script, stem, timeout=200).expect(0)
    for number in range(0, 1000, 50):
        wait_for(lambda: not own_store.leftovers(f"{stem}-{number}"), "the store to be clean")
    assert dlock("list", "--json").json == []
    assert int(dlock("run", f"{stem}-1", "--", "printenv", "DLOCK_FENCING_TOKEN").out) > first
