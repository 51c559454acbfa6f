"""A store that refuses, freezes, forgets to answer, or is not a store at all."""

import contextlib
import signal
import socket
import threading
import time

import pytest

from support.dlock import BINARY, SANITIZED, UNAVAILABLE
from support.server import HOST, free_port
from support.waiting import Stopwatch, stays, wait_for

pytestmark = pytest.mark.needs("leased")


@pytest.mark.parametrize("fault", ["refused", "cut", "freeze"])
def test_unreachable_store_gives_69_even_under_n_and_e_0(proxied, store, proxy, name, tmp_path, fault):
    if fault == "refused":
        proxied = proxied.via(store.url([free_port() for _ in store.ports]))
    else:
        getattr(proxy, fault)()
    run = proxied.start("run", "-n", "-E", "0", "--connect-timeout", "1s", name, "--", "touch", "ran")
    run.wait(timeout=4).expect(UNAVAILABLE, "unavailable")
    assert not (tmp_path / "ran").exists()
    assert proxied("status", "--json", "--connect-timeout", "300ms", name).json["error"]["kind"] == "unavailable"


def test_store_that_freezes_during_a_bounded_wait_is_not_busy(dlock, proxied, proxy, name):
    dlock.hold(name)
    waiter = proxied.queue(name, "-w", "3s", "-E", "0", "--connect-timeout", "1s")
    proxy.freeze()
    waiter.wait().expect(UNAVAILABLE)


def test_waiter_gives_up_after_an_outage_of_one_ttl(dlock, proxied, proxy, name):
    dlock.hold(name)
    waiter = proxied.queue(name, "--ttl", "2s")
    proxy.cut()
    clock = Stopwatch()
    waiter.wait().expect(UNAVAILABLE)
    assert clock.seconds >= 1.9


def test_waiter_rides_out_a_shorter_outage(dlock, proxied, proxy, name):
    holder = dlock.hold(name)
    waiter = proxied.queue(name, "--connect-timeout", "1s")
    proxy.cut()
    holder.finish().expect(0)
    stays(lambda: waiter.running, "it waits", 1.5)
    proxy.restore()
    waiter.wait_granted().finish().expect(0)


def test_release_that_fails_warns_and_keeps_the_jobs_status(proxied, proxy, name):
    holder = proxied.hold(name, "--connect-timeout", "1s")
    proxy.freeze()
    holder.finish().expect(0, "not released")


@pytest.mark.parametrize("fault", ["freeze", "cut"])
def test_short_outage_neither_kills_the_job_nor_lets_another_in(dlock, proxied, proxy, name, fault):
    holder = proxied.hold(name, "--ttl", "6s")
    waiter = dlock.queue(name)
    getattr(proxy, fault)()
    stays(lambda: holder.running and not waiter.granted, "the job runs alone", 1.5)
    proxy.restore()
    stays(lambda: holder.running and not waiter.granted, "the job runs alone", 5)
    holder.finish().expect(0)
    waiter.wait_granted()


def test_lost_reply_to_the_join_runs_the_job_once(dlock, proxied, store, proxy, name):
    proxy.lose_reply_to(b'"mode":"exclusive"')
    assert proxied("run", "-n", name, "--", "echo", "ran").expect(0).out == "ran\n"
    assert proxy.lost_replies == 1
    wait_for(lambda: not store.leftovers(name), "the store to be clean", timeout=10)


def test_signal_ends_a_wait_for_a_silent_store(proxied, proxy, name):
    proxy.freeze()
    run = proxied.start("run", "--connect-timeout", "1m", name, "--", "true")
    wait_for(lambda: proxy.requests, "a request")
    run.popen.terminate()
    run.wait(timeout=10).expect(143)


@contextlib.contextmanager
def impostor(first, then):
    """A port that says `first`, and then `then` for as long as anyone listens."""
    listener = socket.create_server((HOST, free_port()))
    give_up = time.monotonic() + 30

    def talk(connection):
        with connection, contextlib.suppress(OSError):
            connection.settimeout(5)
            connection.sendall(first)
            while then and time.monotonic() < give_up:
                connection.sendall(then)
            connection.recv(1 << 16)

    def serve():
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=talk, args=[listener.accept()[0]], daemon=True).start()

    threading.Thread(target=serve, daemon=True).start()
    with listener:
        yield listener.getsockname()[1]
        listener.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize(
    "first, then",
    [
        (b"HTTP/1.1 400 Bad Request\r\n\r\n", b""),
        (b"SSH-2.0-Other\r\n", b""),
        (b"", bytes(65536)),
        (b"+", b"x" * 65536),
        (b"*2000000000\r\n", b":1\r\n" * 16384),
        (b"\x7f\xff\xff\xff", b"\xff" * 65536),
        # HTTP/2: empty settings, then status 200 and data without end on the first stream.
        (bytes.fromhex("000000040000000000 000001010400000001 88"), bytes.fromhex("004000000000000001") + bytes(16384)),
    ],
    ids=["http", "ssh", "zeros", "endless-line", "huge-array", "huge-frame", "endless-http2"],
)
def test_port_that_speaks_another_protocol_gives_69_in_little_memory(local, store_type, tmp_path, name, first, then):
    unstarted = store_type(tmp_path / "store")
    # A sanitizer reserves terabytes of address space.
    cap = [] if SANITIZED else ["prlimit", f"--as={512 << 20}"]
    with contextlib.ExitStack() as stack:
        url = unstarted.url([stack.enter_context(impostor(first, then)) for _ in unstarted.ports])
        run = local.spawn(*cap, BINARY, "run", "-b", url, "--connect-timeout", "700ms", name, "--", "true")
        run.wait(timeout=10).expect(UNAVAILABLE)


def test_guard_releases_if_dlock_is_killed_while_it_releases(dlock, proxied, proxy, name):
    holder = proxied.hold("-v", name, "--ttl", "10m", "--connect-timeout", "30s")
    proxy.cut()
    holder.popen.stdin.close()
    wait_for(lambda: "no answer" in holder.err, "the release to be refused")
    holder.send(signal.SIGKILL)
    holder.wait()
    proxy.restore()
    wait_for(lambda: dlock.is_free(name), "the guard's release")
