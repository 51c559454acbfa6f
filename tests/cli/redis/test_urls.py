"""The forms of a Redis URL, and ports that are not a Redis."""

import socket
import threading

import pytest

from support.dlock import UNAVAILABLE, USAGE
from support.server import HOST, free_port
from support.stores.redis import RedisStore


@pytest.mark.parametrize(
    "url, saying",
    [
        ("redis://", "no host"),
        ("redis://a.invalid,b.invalid", "takes one host"),
        ("redis://a.invalid/x", "database"),
        ("redis://a.invalid?replicas=-1", "replicas"),
        ("redis://a.invalid?restart-guard=soon", "restart-guard"),
        ("redis://a.invalid?prefix={}", "braces"),
        ("redis://a.invalid?ca=ca.pem", "no TLS"),
        ("redis://a.invalid?sentinel-user=x", "unknown option"),
        ("redis://user@a.invalid", "no password"),
        ("redis+unix://a.invalid/socket", "no host"),
        ("redis+sentinel://a.invalid", "master"),
        ("redis+sentinel://a.invalid/locks?sentinel-user=x", "sentinel-password-file"),
        ("redlock://a.invalid,b.invalid", "three or more"),
        ("redlock://a.invalid,b.invalid,A.invalid:6379", "same server"),
    ],
)
def test_a_bad_url_is_refused(local, url, saying):
    local.via(url)("run", "a", "--", "true").expect(USAGE, saying)


def test_databases_and_prefixes_keep_locks_apart(shared_store, local, name):
    store = shared_store(RedisStore)
    others = [store.url().replace("?", "/3?"), store.url(prefix="a*[x]:"), store.url(prefix="{tag}:")]
    for url in [store.url(), *others]:
        local.via(url).hold("-n", name)
        assert [lock["name"] for lock in local.via(url)("list", "--json", name).json] == [name]
    for url in others:
        assert [lock["name"] for lock in local.via(url)("list", "--json").json] == [name]


def test_a_database_that_does_not_exist(shared_store, local, name):
    store = shared_store(RedisStore)
    local.via(store.url().replace("?", "/99?"))("run", name, "--", "true").expect(USAGE, "no database 99")
    assert store.leftovers(name) == []


def test_unix_socket(start, local):
    class WithSocket(RedisStore):
        config = ("unixsocket redis.sock",)

    # Through the server's working directory, since a socket's path must be short.
    dlock = local.via(f"redis+unix:///proc/{start(WithSocket).node.pid}/cwd/redis.sock?restart-guard=0")
    holder = dlock.hold("a")
    waiter = dlock.queue("a")
    holder.finish().expect(0)
    waiter.wait_granted().finish().expect(0)


@pytest.mark.parametrize(
    "opening, filler",
    [
        (b"HTTP/1.1 400 Bad Request\r\n\r\n", b""),
        (b"*2000000000\r\n", b":1\r\n"),
        (b"$2000000000\r\n", b"x"),
        (b"", b"*1\r\n"),
        (b"", b"+OK\r\n"),
        (b"*4\r\n*1\r\n*1\r\n:1\r\n+\r\n:0\r\n+\r\n", b""),
    ],
    ids=["http", "endless-array", "endless-string", "endless-nesting", "endless-replies", "wrong-shape"],
)
def test_a_port_that_is_not_redis(local, opening, filler):
    def serve():
        while True:
            try:
                client, _ = listener.accept()
            except OSError:
                return
            with client:
                try:
                    client.recv(65536)
                    client.sendall(opening)
                    while filler:
                        client.sendall(filler * 65536)
                except OSError:
                    pass

    port = free_port()
    with socket.create_server((HOST, port)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        local.via(f"redis://{HOST}:{port}")("run", "--connect-timeout", "1", "a", "--", "true").expect(UNAVAILABLE)
        listener.shutdown(socket.SHUT_RDWR)
