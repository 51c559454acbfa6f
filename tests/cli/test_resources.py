"""A machine that is short of something gives a clear error and runs no job unlocked."""

import signal
import subprocess

import pytest

from support import processes
from support.dlock import BINARY, INTERNAL, IO, SANITIZED, TIMEOUT, UNAVAILABLE
from support.waiting import stays, wait_for


@pytest.mark.skipif(SANITIZED, reason="UBSan needs two free descriptors of its own")
def test_too_few_descriptors(dlock, name):
    results = [
        dlock.spawn("prlimit", f"--nofile={limit}:1024", BINARY, "run", f"{name}-{limit}", "--connect-timeout", "1s", "--",
                    "prlimit", "--nofile=1024", "dlock", "check").wait()
        for limit in (*range(4, 14), 64)
    ]
    assert results[0].status == IO and results[-1].status == 0
    for result in results:
        assert result.status == 0 or (result.status in (IO, UNAVAILABLE) and result.err.startswith("dlock: ")), result


@pytest.mark.skipif(SANITIZED, reason="UBSan needs two free descriptors of its own")
@pytest.mark.parametrize("stopper", ["guard", "dlock"])
def test_job_that_had_descriptors_enough_to_start_can_be_stopped(dlock, name, tmp_path, stopper):
    job = ["prlimit", "--nofile=1024", "sh", "-c", "sleep 600 & sleep 0.2; echo > started; wait"]
    for limit in range(4, 14):
        options = [f"{name}-{limit}", "--connect-timeout", "1s", *(["--max-time", "1s"] if stopper == "guard" else [])]
        run = dlock.spawn("prlimit", f"--nofile={limit}:1024", BINARY, "run", *options, "--", *job)
        wait_for(lambda: not run.running or (tmp_path / "started").exists(), "the start")
        if (tmp_path / "started").exists() or run.wait().status == TIMEOUT:
            break
    if stopper == "dlock":
        processes.send(run.guard, signal.SIGKILL)
    run.wait().expect(TIMEOUT if stopper == "guard" else INTERNAL)
    assert not dlock.survivors()


def test_file_size_limit_does_not_kill_dlock(local, name):
    result = local.shell('(ulimit -f 0; dlock run "$1" -- echo ran 2>&1; echo "status $?") | cat', name)
    assert "File too large" in result.out and result.out.endswith(f"status {IO}\n")
    assert local.is_free(name)


@pytest.mark.root
@pytest.mark.skipif(SANITIZED, reason="a sanitizer finds the stack through /proc")
def test_without_proc_no_job_is_started(local, name, tmp_path):
    script = 'mount -t tmpfs none /proc && dlock run "$0" -- touch ran'
    local.spawn("unshare", "--mount", "sh", "-c", script, name).wait().expect(IO, "/proc")
    assert not (tmp_path / "ran").exists() and local.is_free(name)


@pytest.mark.root
@pytest.mark.skipif(SANITIZED, reason="a sanitizer finds the stack through /proc")
def test_job_that_mounts_over_proc_is_still_stopped(local):
    job = ["sh", "-c", "mount -t tmpfs none /proc && echo hidden && sleep 600"]
    result = local.spawn("unshare", "--mount", "dlock", "run", "--max-time", "1s", "--", *job).wait()
    assert result.expect(TIMEOUT).out == "hidden\n" and not local.survivors()


@pytest.mark.root
@pytest.mark.skipif(SANITIZED, reason="a sanitizer finds the stack through /proc")
def test_job_that_proc_hides_is_still_stopped(local):
    # No one may trace a program that they may not read. The tmpfs is within the other user's reach.
    script = """
        exec 3< "$0" && mount -t proc -o hidepid=2 proc /proc && mount -t tmpfs none /tmp && cd /tmp &&
        cat <&3 > dlock && chmod 755 dlock && install -m 711 /bin/dash /bin/sleep . &&
        exec setpriv --reuid 65534 --regid 65534 --clear-groups ./dlock run -b file:///tmp/locks \\
            --max-time 1s --grace 100ms -- ./dash -c 'trap "" TERM; ./sleep 600; :'
    """
    local.spawn("unshare", "--mount", "sh", "-c", script, BINARY).wait().expect(TIMEOUT)
    assert not local.survivors()


@pytest.mark.needs("leased")
def test_trace_that_no_one_reads_does_not_cost_the_lease(dlock, name):
    job = ["sh", "-c", "head -c 200000 /dev/zero >&2"]
    run = dlock.start("run", "-v", "--ttl", "2s", name, "--", *job, stderr=subprocess.PIPE)
    wait_for(lambda: dlock.status(name)["held"], "the grant")
    stays(lambda: dlock.status(name)["held"], "the lock is held", 3)
    with run.popen.stderr as pipe:
        pipe.read()
    run.wait().expect(0)
