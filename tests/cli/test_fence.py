"""fence: the resource refuses a stale token."""

import random
import signal

import pytest

from support.dlock import IO, LOST, USAGE
from support.waiting import wait_for


def test_late_write_of_a_paused_holder_is_refused(dlock, name, tmp_path):
    paused = dlock.with_output_of("acquire", name, "--no-keeper", "--ttl", "2s", "--format", "env")
    dlock("run", name, "--", "dlock", "fence", "data.fence", "--", "sh", "-c", "echo second > data").expect(0)
    paused("fence", "data.fence", "--", "sh", "-c", "echo first > data").expect(LOST, "stale")
    assert (tmp_path / "data").read_text() == "second\n"


def test_equal_or_higher_token_passes_and_the_status_is_the_commands(local):
    local("fence", "--token", "5", "f").expect(0)
    local("fence", "f", "--token", "5", "--", "sh", "-c", "exit 9").expect(9)
    local("fence", "--token", "9007199254740991", "f", "--", "./missing").expect(127)
    local("fence", "--token", "6", "f").expect(LOST)
    local("fence", "f").expect(USAGE, "--token")
    local.with_env(DLOCK_FENCING_TOKEN="")("fence", "f").expect(USAGE, "empty")


def test_concurrent_calls_take_turns_in_rising_order(local, tmp_path):
    tokens = random.Random(1).sample(range(1, 31), 30)
    job = "flock -n witness sh -c 'echo $0 >> order; sleep 0.01' $0"
    calls = [local.start("fence", "--token", token, "f", "--", "sh", "-c", job, token) for token in tokens]
    assert {call.wait().status for call in calls} <= {0, LOST}
    order = [int(line) for line in (tmp_path / "order").read_text().split()]
    assert order == sorted(order) and order[-1] == 30
    assert not list(tmp_path.glob(".fence-*"))


def test_fence_stays_shut_while_a_killed_callers_command_lives(local):
    job = "exec 9>witness; flock -n 9; trap 'sleep 0.5; exit' TERM; (echo ready; exec sleep 600) & wait"
    first = local.start("fence", "--token", "1", "f", "--", "sh", "-c", job)
    wait_for(lambda: first.out, "the command")
    first.send(signal.SIGKILL)
    local("fence", "--token", "2", "f", "--", "flock", "-n", "witness", "true").expect(0)


@pytest.mark.parametrize("content", [b"", b"17\n", b"dlock-fence 1 1", b"dlock-fence 2 1\n", bytes(31), b"x" * 200])
def test_damaged_file_is_an_error_and_is_left_as_it_is(local, tmp_path, content):
    (tmp_path / "f").write_bytes(content)
    local("fence", "--token", "99", "f", "--", "touch", "ran").expect(IO, "fence file")
    assert (tmp_path / "f").read_bytes() == content and not (tmp_path / "ran").exists()


def test_file_saved_by_an_editor_still_works(local, tmp_path):
    (tmp_path / "f").write_bytes(b"dlock-fence 1 7" + b" " * 30 + b"\r\n")
    local("fence", "--token", "6", "f").expect(LOST)
    local("fence", "--token", "8", "f").expect(0)
    local("fence", "--token", "7", "f").expect(LOST, "has seen 8")
