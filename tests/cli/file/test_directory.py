"""The file backend: what can go wrong in a directory, and with other users in it."""

import os
import random
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from support import processes
from support.dlock import BINARY, BUSY, DENIED, IO, LOST
from support.waiting import stays, wait_for


@pytest.mark.parametrize("intruder", ["link", "hard link", "fifo", "directory"])
def test_intruder_at_the_locks_path_is_refused_and_its_target_unchanged(local, tmp_path, intruder):
    target, path = tmp_path / "target", tmp_path / "locks/a.dlock"
    target.write_text("precious")
    path.parent.mkdir()
    make = {"link": path.symlink_to, "hard link": path.hardlink_to, "fifo": lambda _: os.mkfifo(path)}
    make.get(intruder, lambda _: path.mkdir())(target)
    local.start("run", "a", "--", "true").wait(timeout=10).expect(DENIED, "not a plain file")
    assert target.read_text() == "precious"
    assert local("list", "--json").expect(0).json[0]["holders"][0]["foreign"]


def test_expired_readers_do_not_pile_up_behind_a_live_one(local, tmp_path):
    local.hold("-s", "a")
    for _ in range(3):
        local("acquire", "a", "-s", "--no-keeper", "--ttl", "1s").expect(0)
    wait_for(lambda: len(local.status("a")["holders"]) == 1, "the leases to end")
    local("run", "-s", "a", "--", "true").expect(0)
    content = (tmp_path / "locks/a.dlock").read_bytes()
    offset, length = map(int, content.split()[2:4])
    assert content[offset : offset + length].count(b"\n") == 1


def test_stopped_holder_keeps_its_lock(local):
    holder = local.hold("a", "--ttl", "1s")
    holder.send(signal.SIGSTOP)
    stays(lambda: not local.is_free("a"), "the lock is held", 2)
    holder.send(signal.SIGCONT)
    holder.finish().expect(0)


@pytest.mark.parametrize("damage", ["remove directory", "rename directory", "empty the file"])
def test_losing_the_files_is_a_loss(local, tmp_path, damage):
    holder = local.hold("a")
    locks = tmp_path / "locks"
    if damage == "empty the file":
        (locks / "a.dlock").write_text("")
    else:
        locks.rename(tmp_path / "moved")
        shutil.rmtree(tmp_path / "moved") if damage == "remove directory" else None
    holder.wait().expect(LOST)
    assert local.hold("a").token > holder.token


def test_contention_leaves_only_the_counter(local, tmp_path):
    runs = [local.start("run", "a", *kind, "--", "sleep", "0.06") for kind in [[], ["-s"], ["--limit", "2"]] * 4]
    for run in runs:
        run.wait().expect(0)
    assert os.listdir(tmp_path / "locks") == [f".tokens-v1-{os.geteuid()}"]


def test_file_torn_before_a_reboot_does_not_block(local, tmp_path):
    (tmp_path / "locks").mkdir()
    (tmp_path / "locks/a.dlock").write_bytes(bytes(100))
    assert not local.is_free("a")
    os.utime(tmp_path / "locks/a.dlock", (0, 0))
    assert local.is_free("a")


def test_doctor_passes_a_sound_directory_and_flags_an_open_one(local, tmp_path):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
        local.via(f"file://{directory}")("doctor").expect(0)
        os.chmod(directory, 0o777)
        assert "chmod +t" in local.via(f"file://{directory}")("doctor").expect(1).out


@pytest.fixture
def public(local):
    """A folder that every user can enter, with the binary and a sticky lock directory in it."""
    with tempfile.TemporaryDirectory() as name:
        path = Path(name)
        path.chmod(0o755)
        shutil.copy(BINARY, path)
        (path / "locks").mkdir()
        (path / "locks").chmod(0o1777)
        yield path
        local.close()


def as_user(local, public, uid, *arguments, limits=()):
    """The users have no passwd entry."""
    become = ["setpriv", f"--reuid={uid}", "--regid=54000", "--clear-groups", *limits]
    return local.via(f"file://{public}/locks").spawn(*become, public / "dlock", *arguments, cwd="/", umask=0o077)


def hold_as(local, public, uid, *arguments):
    run = as_user(local, public, uid, "run", *arguments, "--", "sh", "-c", "echo; read line || true")
    wait_for(lambda: run.out or not run.running, "the job")
    return run


@pytest.mark.root
def test_two_users_on_one_name_exclude_each_other_or_get_77(local, public):
    holder = hold_as(local, public, 54001, "a")
    as_user(local, public, 54002, "run", "a", "--", "true").wait().expect(DENIED, "2775")
    as_user(local, public, 54002, "run", "b", "--", "true").wait().expect(0)
    assert as_user(local, public, 54002, "status", "a", "--json").wait().json["holders"][0]["user"] == "54001"
    root = local.via(f"file://{public}/locks").queue("a")
    holder.finish().expect(0)
    root.wait_granted().finish().expect(0)
    as_user(local, public, 54002, "run", "a", "--", "true").wait().expect(0)


@pytest.mark.root
def test_users_share_locks_in_their_groups_directory(local, public):
    os.chown(public / "locks", 0, 54000)
    (public / "locks").chmod(0o2775)
    holder = hold_as(local, public, 54001, "a")
    waiter = local.until_waiting(as_user(local, public, 54002, "run", "-v", "a", "--", "true"))
    holder.finish().expect(0)
    waiter.wait().expect(0)


@pytest.mark.root
def test_another_users_record_or_link_is_not_trusted(local, public):
    as_user(local, public, 54001, "run", "--once-per", "1d", "a", "--", "true").wait().expect(0)
    as_user(local, public, 54002, "run", "--once-per", "1d", "a", "--", "true").wait().expect(DENIED, "another user")
    (public / "link").symlink_to(public / "locks")
    os.lchown(public / "link", 54001, 0)
    local.via(f"file://{public}/link")("run", "--", "true").expect(DENIED, "another user's link")


@pytest.mark.root
@pytest.mark.parametrize("processes_allowed", [1, 2, 3])
def test_failed_fork_is_a_clear_error_and_frees_the_lock(local, public, processes_allowed):
    limits = ["prlimit", f"--nproc={processes_allowed}"]
    uid = random.SystemRandom().randrange(55000, 60000)
    result = as_user(local, public, uid, "run", "a", "--", "echo", "ran", limits=limits).wait()
    assert result.expect(IO, "ulimit -u").out == ""
    assert local.via(f"file://{public}/locks").is_free("a")


@pytest.mark.root
def test_lock_is_kept_over_a_descendant_that_cannot_be_killed(local, public):
    # The job's child becomes another user, as under sudo. dlock has the right to do that, but not to kill it.
    rights = ["--inh-caps=+setuid", "--ambient-caps=+setuid"]
    job = "setpriv --reuid=54003 sh -c 'echo $$; exec sleep 600' & wait"
    run = as_user(local, public, 54001, "run", "a", "--max-time=500ms", "--grace=0", "--", "sh", "-c", job, limits=rights)
    survivor = int(wait_for(lambda: run.out, "the job"))
    root = local.via(f"file://{public}/locks")
    stays(lambda: run.running and not root.is_free("a"), "the lock is held", 1.5)
    processes.send(survivor, signal.SIGKILL)
    run.wait().expect(124)


def in_namespace(local, script, *arguments):
    """With a /run of its own, so the machine's default directory is not touched."""
    prelude = "set -e; mount -t tmpfs -o mode=755,size=64k none /run; "
    return local.with_env(DLOCK_BACKEND=None).spawn("unshare", "--mount", "bash", "-c", prelude + script, *arguments)


@pytest.mark.root
def test_default_directory_is_the_same_for_everyone(local, public):
    script = """umask 077; dlock run a -- stat -c %a /run/lock/dlock
                dlock run a -- env -i TMPDIR=/x "$0" run -nq a -- true || echo $?
                setpriv --reuid=54001 env -i "$0" run b -- true"""
    assert in_namespace(local, script, public / "dlock").wait().expect(0).out == f"1777\n{BUSY}\n"


@pytest.mark.root
def test_default_directory_that_cannot_be_made_gives_77(local, public):
    script = 'setpriv --reuid=54001 "$0" run -- true'
    in_namespace(local, script, public / "dlock").wait().expect(DENIED, "install -d -m 1777")


@pytest.mark.root
def test_acquire_in_ci_says_that_the_default_covers_one_host(local):
    in_namespace(local.with_env(CI="true"), "dlock acquire a --pid $$").wait().expect(0, "this host only")


@pytest.mark.root
def test_full_or_read_only_disk_runs_no_job_and_loses_no_token(local):
    script = """
        show() { dlock run a -- printenv DLOCK_FENCING_TOKEN || echo "status $?"; }
        dlock fence --token 5 /run/fence; show
        cat /dev/zero > /run/filler || true; show
        dlock fence --token 6 /run/fence; dlock fence --token 1 /run/other || echo "status $?"
        rm /run/filler; mount -o remount,ro /run; show
        mount -o remount,rw /run; show; cat /run/fence
    """
    result = in_namespace(local, script).wait().expect(0, "No space left")
    first, *failures, last, fence = result.out.splitlines()
    assert failures == [f"status {IO}"] * 3 and "Read-only" in result.err
    assert int(last) > int(first) and fence.split()[-1] == "6"


def test_snapshot_by_hard_links_disturbs_nothing(local):
    local("run", "a", "--", "sh", "-c", "cp -al locks snapshot; sleep 0.6; dlock run b -- true").expect(0)
    assert local.is_free("a")


@pytest.mark.root
def test_keeper_refuses_a_process_that_it_could_not_signal(local, public):
    as_user(local, public, 54001, "acquire", "a", "--pid", os.getpid()).wait().expect(DENIED, "another user's")
