"""A machine that is short of something gives a clear error and runs no job unlocked."""

import signal

import pytest

from support import processes
from support.dlock import BINARY, INTERNAL, IO, SANITIZED, TIMEOUT, UNAVAILABLE
from support.waiting import wait_for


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
        if wait_for(lambda: not run.running or (tmp_path / "started").exists(), "the start") and run.running:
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
