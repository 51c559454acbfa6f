"""Private etcd servers: one member, one with users, one with TLS, and a cluster of three."""

import base64
import json
import socket
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from support.certificates import Authority
from support.proxy import Proxy
from support.server import HOST, Server, free_port, program
from support.stores.base import Store, address_list, encoded, query
from support.waiting import PATIENCE, wait_for

PREFIX = "/dlock/"


@dataclass(frozen=True)
class Key:
    key: str
    value: bytes
    created: int
    lease: str  # In hex, as etcdctl takes it.


class EtcdStore(Store):
    kind = "etcd"
    expiry_lag = 0.5
    round_trips = 3  # The lease, the claim and the release.

    size = 1
    scheme = "http"
    # etcd's shortest lease is one and a half election timeouts.
    flags: Sequence[str] = ("--heartbeat-interval=50", "--election-timeout=500")

    def __init__(self, directory: Path):
        super().__init__(directory)
        self._ctl_flags: list[str] = []
        self._peer_ports = [free_port() for _ in range(self.size)]
        advertised = [f"http://{HOST}:{port}" for port in self._advertised_peer_ports()]
        self.servers = [self._member(index, advertised) for index in range(self.size)]

    def url(self, ports: Sequence[int] | None = None, **options: object) -> str:
        return f"etcd://{address_list(ports or self.ports)}{query(options)}"

    def ctl_command(self, *arguments: object, ports: Sequence[int] | None = None) -> list[str]:
        """etcdctl, with the rights of an operator."""
        ports = ports or [server.port for server in self.servers if server.running]
        endpoints = ",".join(f"{self.scheme}://{HOST}:{port}" for port in ports)
        return [program("etcdctl"), f"--endpoints={endpoints}", *self._ctl_flags, *map(str, arguments)]

    def ctl(self, *arguments: object, stdin: bytes = b"") -> bytes:
        command = self.ctl_command(f"--command-timeout={PATIENCE}s", f"--dial-timeout={PATIENCE}s", *arguments)
        done = subprocess.run(command, input=stdin, capture_output=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def keys(self, prefix: str) -> list[Key]:
        """The oldest first."""
        found = json.loads(self.ctl("get", "-w", "json", "--prefix", "--sort-by=CREATE", "--order=ASCEND", prefix))
        return [
            Key(
                base64.b64decode(each["key"]).decode(),
                base64.b64decode(each.get("value", "")),
                each["create_revision"],
                f"{each.get('lease', 0):x}",
            )
            for each in found.get("kvs", [])
        ]

    def claims(self, name: str) -> list[Key]:
        return self.keys(f"{PREFIX}{encoded(name)}/")

    def drop(self, name: str) -> None:
        self.ctl("del", self.claims(name)[0].key)

    def plant_garbage(self, name: str) -> None:
        self.ctl("put", f"{PREFIX}{encoded(name)}/garbage", stdin=b"\xff not a claim")

    def leftovers(self, name: str) -> list[str]:
        return [each.key for each in self.claims(name)]

    def dump(self) -> bytes:
        return self.ctl("get", "--prefix", "")

    def _advertised_peer_ports(self) -> list[int]:
        return self._peer_ports

    def _member(self, index: int, peers: list[str]) -> Server:
        port = free_port()
        command = [
            program("etcd"),
            f"--name=m{index}",
            "--data-dir=data",
            f"--listen-client-urls={self.scheme}://{HOST}:{port}",
            f"--advertise-client-urls={self.scheme}://{HOST}:{port}",
            f"--listen-peer-urls=http://{HOST}:{self._peer_ports[index]}",
            f"--initial-advertise-peer-urls={peers[index]}",
            "--initial-cluster=" + ",".join(f"m{number}={peer}" for number, peer in enumerate(peers)),
            "--enable-grpc-gateway=false",
            *self.flags,
        ]
        return Server(command, self.directory / f"m{index}", port, lambda: self._ask(port, "get", "ready"))

    def _ask(self, port: int, *arguments: str) -> Any:
        """None if that member does not answer soon."""
        command = self.ctl_command("-w", "json", "--dial-timeout=1s", "--command-timeout=1s", *arguments, ports=[port])
        # etcdctl would wait a whole second before it tried a closed port again.
        if _listens(port) and (done := subprocess.run(command, capture_output=True, check=False)).returncode == 0:
            return json.loads(done.stdout)
        return None


class EtcdWithUsers(EtcdStore):
    """`user` has just the permission that the manual asks for."""

    user = "locker"
    password = "etcd-password"

    def url(self, ports: Sequence[int] | None = None, **options: object) -> str:
        return super().url(ports, **options).replace("//", f"//{self.user}:{self.password}@", 1)

    def add_user(self, user: str, password: str, permission: str = "readwrite") -> None:
        self.ctl("role", "add", user)
        self.ctl("role", "grant-permission", user, "--prefix", permission, PREFIX)
        self.ctl("user", "add", user, f"--new-user-password={password}")
        self.ctl("user", "grant-role", user, user)

    def start(self) -> None:
        super().start()
        self.add_user(self.user, self.password)
        self.ctl("user", "add", "root:root-password")
        self.ctl("user", "grant-role", "root", "root")
        self.ctl("auth", "enable")
        self._ctl_flags.append("--user=root:root-password")


class EtcdWithTls(EtcdStore):
    """Wants a client certificate too."""

    scheme = "https"
    certified_hosts = "IP:127.0.0.1,DNS:localhost"

    def __init__(self, directory: Path):
        self.authority = Authority(directory / "certificates")
        self.client = self.authority.issue("client")
        server = self.authority.issue("server", self.certified_hosts)
        self.flags = [*self.flags, f"--cert-file={server.cert}", f"--key-file={server.key}"]
        self.flags += ["--client-cert-auth", f"--trusted-ca-file={self.authority.cert}"]
        super().__init__(directory)
        self._ctl_flags += [f"--cacert={self.authority.cert}", f"--cert={self.client.cert}", f"--key={self.client.key}"]

    def url(self, ports: Sequence[int] | None = None, **options: object) -> str:
        """An option that is None is left out."""
        options = {"ca": self.authority.cert, "cert": self.client.cert, "key": self.client.key} | options
        given = {key: value for key, value in options.items() if value is not None}
        return f"etcds://{address_list(ports or self.ports)}{query(given)}"


class EtcdCluster(EtcdStore):
    """With etcd's default timing. Each member is reached by the others through a proxy."""

    spare_servers = 1
    size = 3
    flags = ()

    def __init__(self, directory: Path):
        self._proxies: list[Proxy] = []
        self._ids: dict[Server, int] = {}
        super().__init__(directory)

    def start(self) -> None:
        super().start()
        ids = {each["name"]: each["ID"] for each in json.loads(self.ctl("member", "list", "-w", "json"))["members"]}
        self._ids = {server: ids[server.directory.name] for server in self.servers}

    def leader(self) -> Server:
        def latest_leader() -> Server | None:
            statuses = {each: self._ask(each.port, "endpoint", "status") for each in self.servers if each.running}
            terms = {
                server: status["raftTerm"]
                for server, answer in statuses.items()
                if answer and (status := answer[0]["Status"]).get("leader") == status["header"]["member_id"]
            }
            return max(terms, key=terms.__getitem__) if terms else None

        return wait_for(latest_leader, "etcd to have a leader")

    def isolate(self, server: Server) -> None:
        # A member also gets messages over the connections that it opens itself.
        from_it = f"X-Server-From: {self._ids[server]:x}".encode()
        for member, proxy in zip(self.servers, self._proxies):
            proxy.cut(b"" if member is server else from_it)

    def rejoin(self) -> None:
        for proxy in self._proxies:
            proxy.restore()

    def stop(self) -> None:
        super().stop()
        while self._proxies:
            self._proxies.pop().close()

    def _advertised_peer_ports(self) -> list[int]:
        self._proxies = [Proxy([port]) for port in self._peer_ports]
        return [proxy.ports[0] for proxy in self._proxies]


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
