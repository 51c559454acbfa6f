"""A job behaves as it would without dlock."""

import os
import select
import signal
import subprocess

import pytest

from support import processes
from support.dlock import BINARY
from support.waiting import stays, wait_for
from support.witness import queue_successor

ENDING_SIGNALS = [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT]


def test_exit_status_is_the_jobs_and_the_lock_is_freed(dlock, name, tmp_path):
    (tmp_path / "no-run-bit").write_text("true\n")
    cases = [(["sh", "-c", f"exit {status}"], status) for status in (0, 1, 42, 255)]
    cases += [(["sh", "-c", "ulimit -c 0; kill -SEGV $$"], 139), (["./missing"], 127), (["./no-run-bit"], 126)]
    for command, status in cases:
        dlock("run", "-n", name, "--", *command).expect(status)
    assert dlock.is_free(name)


def test_usual_reasons_for_127_get_a_hint(local, tmp_path):
    (tmp_path / "job.sh").write_bytes(b"#!/bin/sh\r\ntrue\r\n")
    (tmp_path / "job.sh").chmod(0o755)
    local("run", "--", "job.sh").expect(127, "./job.sh")
    local("run", "--", "./job.sh").expect(127, "Windows line endings")
    local("run", "--", "echo hi").expect(127, "sh -c")


def test_bytes_and_arguments_pass_unchanged(dlock, name):
    data = os.urandom(1 << 20)
    run = dlock.start("run", name, "--", "cat", stdout=subprocess.PIPE)
    assert run.popen.communicate(data)[0] == data
    arguments = ["-v", "--help", "", "a b", "--", "--json", "redis://u:p@h", "\udcff"]
    assert dlock("run", name, "--", "printf", "<%s>", *arguments).out == "".join(f"<{a}>" for a in arguments)


@pytest.mark.parametrize(
    "caller", ["", "nohup", "env --ignore-signal=CHLD,PIPE,INT,TTOU --block-signal=USR1,TERM", "3>log 7</dev/null <&- 2>&-"]
)
def test_signal_state_and_descriptors_are_the_callers(dlock, name, caller):
    for probe in ("grep -E ^(Sig(Ign|Blk)|Umask) /proc/self/status", "ls /proc/self/fd"):
        plain = dlock.shell(f'{caller} "$@"', *probe.split())
        wrapped = dlock.shell(f'{caller} "$@"', "dlock", "run", name, "--", *probe.split())
        assert wrapped == plain and plain.out


def test_daemon_is_left_alone_and_has_none_of_our_descriptors(dlock, name):
    daemon = int(dlock("run", name, "--", "sh", "-c", "setsid sleep 600 & echo $!").expect(0).out)
    assert dlock.is_free(name) and processes.alive(daemon)
    wait_for(lambda: sorted(os.listdir(f"/proc/{daemon}/fd")) == ["0", "1", "2"], "it to have only its own")


COUNTING_JOB = """
import os, signal, sys
signals = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2}
signal.pthread_sigmask(signal.SIG_BLOCK, signals)
print("ready", flush=True)
while not os.path.exists("end"):
    if info := signal.sigtimedwait(signals, 0.02):
        print(info.si_signo, flush=True)
"""


@pytest.mark.parametrize("to_group", [False, True])
def test_each_signal_reaches_the_job_once_and_the_lock_is_kept(dlock, name, tmp_path, to_group):
    run = dlock.start("run", name, "--ttl", "2s", "--grace", "100ms", "--", "python3", "-c", COUNTING_JOB)
    expected = ["ready"]
    for number in [*ENDING_SIGNALS, signal.SIGUSR1, signal.SIGUSR2]:
        wait_for(lambda: run.out.split() == expected, f"the job to print {expected}")
        os.kill(-run.pid if to_group else run.pid, number)
        expected.append(str(int(number)))
    stays(lambda: not dlock.is_free(name), "the lock is held", 2.5)
    (tmp_path / "end").touch()
    assert run.wait().expect(0).out.split() == expected


def test_usr1_reaches_the_command_alone_and_term_its_group(local, name, tmp_path):
    (tmp_path / "child.py").write_text(COUNTING_JOB)
    job = "trap 'echo parent' USR1; trap '' TERM; python3 child.py & until wait; do :; done"
    run = local.start("run", name, "--", "sh", "-c", job)
    wait_for(lambda: "ready" in run.out, "the job")
    run.send(signal.SIGUSR1)
    wait_for(lambda: "parent" in run.out, "the trap")
    run.send(signal.SIGTERM)
    wait_for(lambda: "15" in run.out, "the child's TERM")
    assert run.out.split() == ["ready", "parent", "15"]


@pytest.mark.parametrize("trap", ["", "trap 'exit 0' TERM;"])
def test_descendants_of_a_signalled_command_are_stopped_before_the_release(dlock, name, trap):
    job = f"""exec 9>witness; flock -n 9; {trap} setsid sh -c "trap '' TERM; echo ready; exec sleep 600" & wait"""
    run = dlock.start("run", name, "--grace", "1s", "--", "sh", "-c", job)
    wait_for(lambda: run.out, "the job")
    successor = queue_successor(dlock, name)
    run.send(signal.SIGTERM)
    successor.wait().expect(0)
    run.wait().expect(0 if trap else 128 + signal.SIGTERM)


def test_waiter_under_nohup_ignores_a_hang_up(local, name):
    holder = local.hold(name)
    waiter = local.until_waiting(local.spawn("nohup", BINARY, "run", "-v", name, "--", "true"))
    waiter.send(signal.SIGHUP)
    holder.finish()
    waiter.wait().expect(0)


def test_empty_environment_takes_the_same_lock(dlock, name):
    dlock.hold(name)
    dlock("run", "-b", dlock.url, "-n", name, "--", "true", env={}).expect(75)
    dlock("run", "-b", dlock.url, f"{name}-2", "--", "true", env={}).expect(0)


def test_closed_stderr_pipe_does_not_disturb_the_run(local, name):
    reader, writer = os.pipe()
    os.close(reader)
    local("run", "-v", name, "--", "sh", "-c", "exit 7", stderr=writer).expect(7)
    os.close(writer)


@pytest.mark.root
@pytest.mark.parametrize("own_proc", [["--mount-proc"], []])
def test_as_pid_1_it_reaps_orphans_and_heeds_term(dlock, name, own_proc):
    job = "for i in $(seq 50); do (true &); done; setsid sleep 600 & echo ready; wait"
    outer = dlock.spawn("unshare", "--pid", "--fork", *own_proc, BINARY, "run", name, "--", "sh", "-c", job)
    wait_for(lambda: outer.out, "the job")
    [init] = processes.children(outer.pid)
    [guard] = processes.children(init)
    wait_for(lambda: len(processes.children(guard)) == 1, "the orphans to be reaped")
    processes.send(init, signal.SIGTERM)
    outer.wait().expect(128 + signal.SIGTERM)
    assert dlock.is_free(name)


def test_children_from_before_exec_are_not_the_jobs(local, name):
    run = local.spawn("sh", "-c", f"sleep 600 & echo $!; exec dlock run {name} -- sh -c 'echo $PPID; sleep 600 & wait'")
    wait_for(lambda: len(run.out.split()) == 2, "the job")
    helper, guard = map(int, run.out.split())
    processes.send(guard, signal.SIGKILL)
    run.wait().expect(70, "guard")
    assert local.survivors() == [helper]


def test_setsid_as_the_command_does_not_slip_out_of_the_lock(local, name):
    assert local("run", name, "--", "setsid", "sh", "-c", "sleep 0.1; echo done; exit 3").expect(3).out == "done\n"
    run = local.start("run", name, "--", "setsid", "sh", "-c", "echo; exec sleep 600")
    wait_for(lambda: run.out, "the job")
    run.send(signal.SIGTERM)
    run.wait().expect(128 + signal.SIGTERM)


def test_pipe_that_the_job_closes_is_seen_to_close(local, name):
    run = local.start("run", name, "--", "sh", "-c", "exec >&-; read line", stdout=subprocess.PIPE)
    assert select.select([run.popen.stdout], [], [], 30)[0] and run.popen.stdout.read() == b"" and run.running


def test_job_of_a_nested_run_gets_one_term(local, tmp_path):
    run = local.start("run", "outer", "--", "dlock", "run", "inner", "--", "python3", "-c", COUNTING_JOB)
    wait_for(lambda: run.out, "the job")
    local.start("break", "outer", "--all")
    wait_for(lambda: "15" in run.out, "the TERM")
    stays(lambda: run.out.split() == ["ready", "15"], "it has had one", 0.5)
    (tmp_path / "end").touch()
    run.wait().expect(76)


def test_nested_run_that_is_killed_with_the_job_frees_its_lock(dlock, name):
    inner = ["dlock", "run", f"{name}-inner", "--ttl", "40s", "--", "python3", "-c", COUNTING_JOB]
    run = dlock.start("run", name, "--grace", "100ms", "--", *inner)
    wait_for(lambda: run.out, "the job")
    dlock("break", name, "--all").expect(0)
    dlock("run", "-w", "10s", f"{name}-inner", "--", "true").expect(0)
