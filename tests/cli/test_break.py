"""break."""

import getpass
import signal

from support.dlock import BUSY, LOST
from support.waiting import wait_for
from support.witness import queue_successor, start_stubborn, stubborn_is_dead


def test_old_job_is_dead_before_the_next_starts(dlock, name):
    run = start_stubborn(dlock, name, "--grace", "500ms")
    successor = queue_successor(dlock, name)
    dlock("break", name, "--token", dlock.status(name)["holders"][0]["token"]).expect(0)
    successor.wait().expect(0)
    assert stubborn_is_dead(dlock)
    run.wait().expect(LOST, f"broken by {getpass.getuser()}@")


def test_token_picks_one_holder_and_all_takes_the_rest(dlock, name):
    readers = [dlock.hold("-s", name) for _ in range(3)]
    dlock("break", name, "--token", readers[2].token + 1).expect(LOST)
    dlock("break", name, "--token", readers[1].token).expect(0)
    readers[1].wait().expect(LOST)
    assert readers[0].running and readers[2].running
    writer = dlock.queue(name)
    dlock("break", name, "--all").expect(0)
    writer.wait_granted().finish().expect(0)
    dlock("break", name, "--all").expect(0)


def test_lease_without_a_keeper_needs_now(dlock, name):
    token = int(dlock("acquire", name, "--no-keeper", "--ttl", "1h").out)
    dlock("break", name, "--token", token).expect(BUSY, "--now")
    waiter = dlock.queue(name)
    dlock("break", name, "--token", token, "--now").expect(0)
    waiter.wait_granted()


def test_holder_that_cannot_answer_needs_now(dlock, name):
    holder = dlock.hold(name)
    holder.send(signal.SIGSTOP)
    dlock("break", name, "--all", "-w", "200ms").expect(BUSY, "--now")
    dlock("check", name, "--token", holder.token).expect(LOST, "broken")
    dlock("break", name, "--all", "--now").expect(0)
    assert not dlock.status(name)["held"]
    holder.send(signal.SIGCONT)
    holder.wait().expect(LOST)


def test_keeper_ends_on_a_break(dlock, name):
    dlock("acquire", name).expect(0)
    dlock("break", name, "--all").expect(0)
    assert dlock.is_free(name)
    wait_for(lambda: not dlock.survivors(), "the keeper to end")
