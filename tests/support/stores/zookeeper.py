"""ZooKeeper: one server, one with a password, and an ensemble of three."""

import contextlib
import itertools
import os
import socket
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from kazoo.client import KazooClient
from kazoo.exceptions import NoNodeError
from kazoo.security import make_digest_acl

from support.proxy import Proxy
from support.server import HOST, Server, free_port, program
from support.stores.base import Store, address_list, encoded, query
from support.waiting import PATIENCE, wait_for

ROOT = "/dlock"

_MEMBERS = range(3)
_JARS = ["zookeeper", "zookeeper-jute", "slf4j-api", "slf4j-nop", "metrics-core", "snappy-java"]


def class_path(*more_jars: str) -> str:
    """DLOCK_TEST_ZOOKEEPER_CLASSPATH puts another release's jars before Debian's."""
    other = os.environ.get("DLOCK_TEST_ZOOKEEPER_CLASSPATH")
    return ":".join([*filter(None, [other]), *(f"/usr/share/java/{jar}.jar" for jar in [*_JARS, *more_jars])])


def java(*arguments: str) -> list[str]:
    """A small virtual machine that starts quickly."""
    return [program("java"), "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", *arguments]


def mode(port: int) -> str | None:
    """standalone, leader or follower, if the server is serving."""
    with contextlib.suppress(OSError), socket.create_connection((HOST, port), timeout=1) as connection:
        connection.sendall(b"srvr")
        with connection.makefile() as answer:
            return next((line.split()[1] for line in answer if line.startswith("Mode:")), None)
    return None


class ZooKeeperStore(Store):
    kind = "zookeeper"
    expiry_lag = 0.3  # A tick, and in an ensemble the half tick that a follower's report takes.
    round_trips = 4  # srvr, the handshake, joining and leaving.

    credentials = ""

    def __init__(self, directory: Path, settings: dict[str, object] | None = None):
        """`settings` are lines for zoo.cfg."""
        super().__init__(directory)
        self._settings = settings or {}
        self.servers = self._make_servers()

    def url(self, ports: Sequence[int] | None = None, **options: object) -> str:
        return f"zk://{self.credentials}{address_list(ports or self.ports)}{query(options)}"

    def path(self, name: str) -> str:
        return f"{ROOT}/{encoded(name)}"

    @contextlib.contextmanager
    def client(self, **options: Any) -> Iterator[Any]:
        client = KazooClient(address_list(self.ports), timeout=PATIENCE, **options)
        client.start(PATIENCE)
        try:
            client.sync("/")
            yield client
        finally:
            client.stop()
            client.close()

    def keys(self, name: str) -> list[str]:
        """In queue order."""
        with self.client() as client, contextlib.suppress(NoNodeError):
            return sorted(client.get_children(self.path(name)), key=lambda key: key[-10:])
        return []

    def drop(self, name: str) -> None:
        with self.client() as client:
            client.delete(f"{self.path(name)}/{self.keys(name)[0]}")

    def plant_garbage(self, name: str) -> None:
        with self.client() as client:
            client.create(f"{self.path(name)}/garbage-lock-", b"\xff not a claim", sequence=True, makepath=True)

    def leftovers(self, name: str) -> list[str]:
        return self.keys(name)  # The server removes an empty container.

    def dump(self) -> bytes:
        def walk(client: Any, path: str) -> Iterator[bytes]:
            with contextlib.suppress(NoNodeError):
                yield path.encode() + b" " + (client.get(path)[0] or b"")
                for child in client.get_children(path):
                    yield from walk(client, f"{path.rstrip('/')}/{child}")

        with self.client() as client:
            return b"\n".join(walk(client, "/"))

    def _make_servers(self) -> list[Server]:
        return [self._server(self.directory, "ZooKeeperServerMain", {})]

    def _server(self, directory: Path, main: str, settings: dict[str, object], *flags: str) -> Server:
        port = free_port()
        usual = {
            "dataDir": directory,
            "clientPort": port,
            "clientPortAddress": HOST,
            "admin.enableServer": "false",
            "maxClientCnxns": 0,
            "tickTime": 200,
            "maxSessionTimeout": 600_000,
            "preAllocSize": 4096,
        }
        command = java(
            *flags,
            "-Dzookeeper.jmx.log4j.disable=true",
            "-Dznode.container.checkIntervalMs=1000",
            *("-cp", class_path(), f"org.apache.zookeeper.server.{main}", "zoo.cfg"),
        )
        server = Server(command, directory, port, partial(mode, port))
        lines = (f"{key}={value}\n" for key, value in (usual | settings | self._settings).items())
        (directory / "zoo.cfg").write_text("".join(lines))
        return server


class ZooKeeperWithPassword(ZooKeeperStore):
    """The user may read and create under the prefix, and do nothing else."""

    user = "locker"
    password = "p+=@#/%:,word"
    credentials = f"{user}:{quote(password, safe='')}@"

    def start(self) -> None:
        super().start()
        with self.client() as client:
            client.create(ROOT, acl=[make_digest_acl(self.user, self.password, read=True, create=True)])
            client.set_acls("/", [make_digest_acl(self.user, self.password, read=True)])

    def client(self, **options: Any) -> Any:
        return super().client(auth_data=[("digest", f"{self.user}:{self.password}")], **options)


class ZooKeeperEnsemble(ZooKeeperStore):
    """Each member reaches each other through a proxy of their own."""

    spare_servers = 1

    def __init__(self, directory: Path, settings: dict[str, object] | None = None):
        self._peer_ports = [(free_port(), free_port()) for _ in _MEMBERS]
        self._links: dict[tuple[int, int], Proxy] = {}
        super().__init__(directory, settings)

    def start(self) -> None:
        for caller, called in itertools.permutations(_MEMBERS, 2):
            self._links[caller, called] = Proxy(self._peer_ports[called])
        for (caller, called), link in self._links.items():
            # A follower may call before its new leader listens. It would try again if refused, but not if hung up on.
            link.redials = 10
            # A voter says where to call it back, and that must lead through a proxy too.
            own, proxied = self._peer_ports[caller][1], self._links[called, caller].ports[1]
            link.rewrites = {f"{HOST}:{own}".encode(): f"{HOST}:{proxied}".encode()}
        for one, server in enumerate(self.servers):
            (server.directory / "myid").write_text(f"{one + 1}\n")
            with (server.directory / "zoo.cfg").open("a") as settings:
                for other in _MEMBERS:
                    ports = self._peer_ports[one] if other == one else self._links[one, other].ports
                    print(f"server.{other + 1}={HOST}:{ports[0]}:{ports[1]}", file=settings)
        super().start()

    def leader(self) -> Server:
        def only_leader() -> Server | None:
            leaders = [server for server in self.servers if mode(server.port) == "leader"]
            return leaders[0] if len(leaders) == 1 else None

        return wait_for(only_leader, "a leader")

    def followers(self) -> list[Server]:
        leader = self.leader()
        return [server for server in self.servers if server is not leader]

    def isolate(self, server: Server) -> None:
        for ends, link in self._links.items():
            if self.servers.index(server) in ends:
                link.freeze()

    def rejoin(self) -> None:
        for link in self._links.values():
            link.restore()

    def stop(self) -> None:
        super().stop()
        while self._links:
            self._links.popitem()[1].close()

    def _make_servers(self) -> list[Server]:
        settings: dict[str, object] = {"initLimit": 25, "syncLimit": 10, "cnxTimeout": 1000}
        flag = "-Dzookeeper.fastleader.maxNotificationInterval=1000"
        directories = (self.directory / f"member{one}" for one in _MEMBERS)
        return [self._server(directory, "quorum.QuorumPeerMain", settings, flag) for directory in directories]
