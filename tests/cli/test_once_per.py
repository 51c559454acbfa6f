"""--once-per: a job runs once in each period, across hosts."""

import json
import signal
from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest

from support.clock import ShiftedClock
from support.dlock import BUSY, LOST
from support.waiting import stays, wait_for


@pytest.fixture
def clock(dlock):
    """Far from the end of any period."""
    return ShiftedClock(dlock).set("2027-06-01T12:10:00Z")


def runs(dlock, name, *options, period="1d"):
    return dlock("run", "--once-per", period, *options, name, "--", "echo", "ran").expect(0).out == "ran\n"


def test_five_hosts_a_second_apart_run_it_once(dlock, name, tmp_path):
    hosts = [ShiftedClock(dlock).set(f"2027-06-01T12:00:0{second}Z").dlock for second in range(5)]
    together = [host.start("run", "--once-per", "1h", name, "--", "echo", "ran") for host in hosts]
    assert "".join(run.wait().expect(0).out for run in together) == "ran\n"
    late = hosts[4]("run", "--once-per", "1h", "--report", "report", name, "--", "echo", "ran")
    assert (late.status, late.out, late.err) == (0, "", "")
    assert json.loads((tmp_path / "report").read_text())["outcome"] == "already_done"
    done = dlock.status(name)["last_done"]
    assert list(done) == ["period", "host", "at"] and done["period"] == "2027-06-01T12:00:00Z"
    assert "last done" in dlock("status", name).out


def test_next_contender_runs_it_after_a_failure_a_signal_a_loss_or_a_death(clock, store, name):
    dlock = clock.dlock
    dlock("run", "--once-per", "1d", name, "--", "false").expect(1)
    graceful = dlock.start("run", "--once-per", "1d", name, "--", "sh", "-c", "trap 'exit 0' TERM; (echo; exec sleep 99) & wait")
    wait_for(lambda: graceful.out, "the job")
    graceful.send(signal.SIGTERM)
    graceful.wait().expect(0)
    robbed = dlock.hold("--once-per", "1d", name)
    store.drop(name)
    robbed.finish().expect(LOST)
    dlock.hold("--once-per", "1d", name).send(signal.SIGKILL)
    assert runs(dlock, name) and not runs(dlock, name)


def test_no_retry_records_the_start(clock, name):
    clock.dlock("run", "--once-per", "1d", "--no-retry", name, "--", "false").expect(1)
    assert not runs(clock.dlock, name, "--no-retry")


def test_each_period_has_its_own_record(clock, name):
    assert runs(clock.set("2027-06-01T12:00:00Z").dlock, name)
    assert runs(clock.set("2027-06-02T00:00:01Z").dlock, name)
    assert not runs(clock.set("2027-06-01T23:59:00Z").dlock, name)


def test_run_belongs_to_the_period_in_which_it_started(clock, name):
    holder = clock.dlock.hold("--once-per", "1d", name)
    clock.set("2027-06-02T00:00:01Z")
    holder.finish().expect(0)
    assert clock.dlock.status(name)["last_done"]["period"] == "2027-06-01"
    assert runs(clock.dlock, name)


def test_waiter_whose_period_has_ended_gives_up_as_busy(clock, name):
    clock.dlock.hold(name)
    waiter = clock.dlock.queue("--once-per", "1h", name)
    clock.set("2027-06-01T13:00:01Z")
    waiter.wait().expect(BUSY)


@pytest.mark.parametrize("change", ["2027-03-14", "2027-11-07"])
def test_daylight_saving_skips_nothing(dlock, name, change):
    zone = "America/New_York"
    clock = ShiftedClock(dlock, zone=zone)
    midnight = datetime.fromisoformat(change).replace(tzinfo=ZoneInfo(zone)).astimezone(timezone.utc)
    for hours in (1, 6):
        for moment in (midnight + timedelta(hours=step) for step in range(-1, 5 if hours == 1 else 14)):
            if moment.astimezone(ZoneInfo(zone)).hour % hours == 0:
                assert runs(clock.set(moment.isoformat()).dlock, f"{name}-{hours}", period=f"{hours}h"), moment
                assert not runs(clock.dlock, f"{name}-{hours}", period=f"{hours}h"), moment


@pytest.mark.needs("leased")
def test_success_is_recorded_after_an_outage_that_the_lease_outlasts(dlock, proxied, proxy, name):
    options = ["--once-per", "1d", name]
    first = ShiftedClock(proxied).set("2027-06-01T12:10:00Z").dlock.hold("-v", "--connect-timeout", "500ms", *options)
    proxy.cut()
    first.popen.stdin.close()
    stays(lambda: first.running, "it tries to record", 1.5)
    proxy.restore()
    assert "may run again" not in first.wait().expect(0).err
    assert dlock.status(name)["last_done"]["period"].startswith("2027-06-01")
