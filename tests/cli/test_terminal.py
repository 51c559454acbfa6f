"""dlock on a terminal."""

import signal

import pytest

from support import processes
from support.dlock import BINARY
from support.terminal import CTRL_C, CTRL_S, CTRL_Z, Terminal
from support.waiting import stays, wait_for

COUNT_INTS = """
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
print("say", "something", flush=True)
print("heard", open("/dev/tty").readline().strip(), flush=True)
signal.sigwait({signal.SIGINT})
print("ints:", 2 if signal.sigtimedwait({signal.SIGINT}, 0.5) else 1, flush=True)
"""


@pytest.mark.parametrize("caller", ["", "sh script"])
def test_one_ctrl_c_is_one_int_and_the_job_can_read_the_terminal(dlock, name, tmp_path, caller):
    (tmp_path / "job.py").write_text(COUNT_INTS)
    (tmp_path / "script").write_text('trap : INT; "$@"; true')
    terminal = Terminal.shell(dlock)
    terminal.type(f"{caller} dlock run {name} -- python3 job.py\n")
    terminal.expect("say something")
    terminal.type("hello\n")
    terminal.expect("heard hello")
    terminal.type(CTRL_C)
    terminal.expect("ints: 1")


def test_ctrl_c_stops_the_calling_script_too(local, name):
    script = f"dlock run {name} -- sh -c 'echo ready; exec sleep 600'; echo went on"
    terminal = Terminal(local, "bash", "-c", script)
    terminal.expect("ready")
    terminal.type(CTRL_C)
    terminal.process.wait().expect(128 + signal.SIGINT)
    assert "went on" not in terminal.screen


def wait_until_settled(guard):
    """It leaves the terminal's session just after it has started the job."""
    wait_for(lambda: processes.session(guard) == guard, "the guard to settle")


def suspend_a_job(dlock, name, ttl):
    terminal = Terminal.shell(dlock)
    terminal.type(f"dlock run {name} --ttl {ttl} -- sh -c 'echo $$ $PPID > pid; read line; echo got-$line'\n")
    pid_file = dlock.directory / "pid"
    job, guard = map(int, wait_for(lambda: pid_file.exists() and pid_file.read_text(), "the job").split())
    wait_until_settled(guard)
    terminal.type(CTRL_Z)
    terminal.expect("Stopped")
    return terminal, job


def test_ctrl_z_and_fg_stop_and_resume_both(dlock, name):
    terminal, job = suspend_a_job(dlock, name, "30s")
    wait_for(lambda: processes.state(job) == "T", "the job to stop")
    terminal.type("fg; echo status=$?\n")
    wait_for(lambda: processes.state(job) == "S", "the job to resume")
    terminal.type("it\n")
    terminal.expect("got-it")
    terminal.expect("status=0")


@pytest.mark.needs("leased")
def test_job_suspended_past_its_ttl_does_no_more_work(dlock, name):
    terminal, job = suspend_a_job(dlock, name, "2s")
    dlock.hold(name)
    assert not processes.alive(job)
    terminal.type("fg; echo status=$?\n")
    terminal.expect("status=76")


def test_ctrl_z_is_ignored_where_no_shell_could_resume(local, name):
    terminal = Terminal(local, BINARY, "run", name, "--", "sh", "-c", "echo $PPID > guard; read a; echo got-$a")
    file = local.directory / "guard"
    wait_until_settled(int(wait_for(lambda: file.exists() and file.read_text(), "the job")))
    terminal.type(CTRL_Z)
    terminal.expect("^Z")
    terminal.type("it\n")
    terminal.expect("got-it")


def test_hang_up_reaches_the_job_when_dlock_leads_the_session(dlock, name, tmp_path):
    job = "trap 'echo hup > heard; exit 5' HUP; (echo ready; exec sleep 600) & wait"
    terminal = Terminal(dlock, BINARY, "run", name, "--", "sh", "-c", job)
    terminal.expect("ready")
    terminal.hang_up()
    terminal.process.wait().expect(5)
    assert (tmp_path / "heard").exists() and dlock.is_free(name)


def test_term_on_a_terminal_reaches_the_job_and_not_its_neighbours(local, name):
    script = f"sleep 600 & dlock run {name} -- sh -c 'sleep 600 & echo ready; wait'; echo status=$?; wait"
    terminal = Terminal(local, "bash", "-c", script)
    terminal.expect("ready")
    neighbour, run = processes.children(terminal.process.pid)
    processes.send(run, signal.SIGTERM)
    terminal.expect("status=143")
    stays(lambda: sorted(local.survivors()) == sorted([terminal.process.pid, neighbour]), "only they live", 0.1)


def test_live_line_says_who_holds_and_is_erased(dlock, store, name):
    holder = dlock.hold(name)
    ahead = dlock.queue(name)
    terminal = Terminal(dlock, "sh", "-c", f"stty cols 200; dlock run {name} -- echo done")
    terminal.expect(f"pid {holder.pid}")
    terminal.expect("1 waiting ahead" if store.ordered else "(1s)")
    ahead.send(signal.SIGTERM)
    holder.finish()
    terminal.expect("\r\x1b[Kdone")


def test_live_line_does_not_keep_a_waiter_from_hearing_of_a_break(local):
    local.hold("b")
    terminal = Terminal(local, BINARY, "run", "a", "b", "--", "true")
    terminal.expect("(1s)")
    local("break", "a", "--all", "-w", "20s").expect(0)


def test_waiter_on_a_stopped_terminal_takes_its_turn(local, tmp_path):
    holder = local.hold("a")
    terminal = Terminal(local, BINARY, "run", "a", "--", "touch", "ran")
    terminal.expect("waiting for")
    terminal.type(CTRL_S)
    stays(lambda: terminal.process.running, "it waits", 1.2)
    holder.finish()
    terminal.process.wait().expect(0)
    assert (tmp_path / "ran").exists()


def test_colour_is_for_terminals_without_no_color(local, name):
    local.hold(name)
    assert "\x1b" not in local("status", name).out
    for variables, coloured in (({}, True), ({"NO_COLOR": "1"}, False)):
        terminal = Terminal(local.with_env(**variables), BINARY, "status", name)
        terminal.expect("holding")
        assert ("\x1b[32m" in terminal.screen) == coloured


def test_ctrl_c_reaches_a_command_that_has_left_the_group(local, name):
    terminal = Terminal(local, BINARY, "run", name, "--", "timeout", "600", "sh", "-c", "echo ready; sleep 600")
    terminal.expect("ready")
    terminal.type(CTRL_C)
    terminal.process.wait().expect(128 + signal.SIGINT)


def test_suspended_job_ends_with_its_shell(local, name):
    terminal, _ = suspend_a_job(local, name, "30s")
    terminal.process.send(signal.SIGKILL)
    wait_for(lambda: not local.survivors(), "the job to end")
    assert local.is_free(name)
