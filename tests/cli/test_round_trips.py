"""Round trips are what a distant store costs. Counts, unlike times, can be tested."""

import pytest

from support.proxy import Proxy
from support.waiting import stays, wait_for

pytestmark = pytest.mark.needs("leased")


@pytest.fixture
def count(dlock, store):
    """The fewest of several tries: a job that is slow to start draws a watch as well."""
    with Proxy(store.ports, delay=0.02) as proxy:
        distant = dlock.via(store.url(proxy.ports))

        def once(arguments):
            proxy.reset_counts()
            distant(*arguments).expect(0)
            return proxy.round_trips

        yield lambda make_arguments: min(once(make_arguments(number)) for number in range(5))


def test_uncontended_run(count, store, name):
    assert count(lambda _: ["run", name, "--", "true"]) == store.round_trips


def test_other_kinds_add_at_most_three(count, store, name):
    kinds = [["--shared"], ["--once-per", "1d"]] + ([["--limit", "3"]] if store.ordered else [])
    for kind in kinds:
        fresh = count(lambda number: ["run", f"{name}{kind[0]}{number}", *kind, "--", "true"])
        assert fresh <= count(lambda number: ["run", f"{name}{kind[0]}-{number}", "--", "true"]) + 3


def test_list_does_not_ask_once_for_each_lock(count, dlock, name):
    for batch in range(3):
        dlock.hold(*[f"{name}-{batch}-{number}" for number in range(32)])
    assert len(dlock("list", name, "--json").json) == 96
    assert count(lambda _: ["list", name]) <= 10


@pytest.mark.needs("ordered")
def test_waiter_does_not_poll(dlock, proxied, proxy, name):
    dlock.hold(name)
    proxied.queue(name)
    proxy.reset_counts()
    stays(lambda: proxy.requests <= 8, "it only sets up its watch and renews", 3)


@pytest.mark.needs("ordered")
def test_hand_off_costs_no_more_after_a_long_wait(dlock, proxied, proxy, name):
    def requests_after(seconds):
        holder = dlock.hold(name)
        waiter = dlock.until_waiting(proxied.start("run", "-v", name, "--", "true"))
        stays(lambda: waiter.running, "it waits", seconds)
        proxy.reset_counts()
        holder.finish()
        waiter.wait().expect(0)
        return proxy.requests

    # The long wait outlasts a holder's heartbeat. A job that is slow to start draws a watch as well.
    assert any(requests_after(1.5) <= requests_after(0.3) for _ in range(5))


@pytest.mark.needs("ordered")
def test_progress_line_does_not_read_the_whole_queue(dlock, proxied, proxy, name):
    """Each of a thousand CI jobs would, and bring the store down."""
    dlock.hold(name)
    waiter = proxied.with_env(CI="true").queue(name)
    for _ in range(3):
        dlock.queue(name, "--note", "n" * 1024)
    proxy.reset_counts()
    wait_for(lambda: f"dlock: waiting for '{name}' (" in waiter.err, "the progress line")
    assert proxy.reply_bytes < 3 * 1024
