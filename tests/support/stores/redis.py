"""One Redis server, plain or with a login or TLS, and what the other Redis set-ups share."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast
from urllib.parse import quote

import redis  # type: ignore[import]

from support.certificates import Authority
from support.server import HOST, Server, free_port, program
from support.stores.base import Store, address_list, encoded, query
from support.waiting import PATIENCE, wait_for

USER = "locker"
PASSWORD = "p+a=s@s#w/o%r:d,"

# The smallest that work, as man/dlock-redis.7.md lists them.
PERMISSIONS = """
    ~dlock:* +eval +evalsha +blpop +scan +time +type +exists +get +set +del +pttl +pexpire +pexpireat
    +rpush +rpop +hget +hmget +hset +hdel +hexists +zadd +zrem +zcard +zscore +zrange +zrangebyscore
""".split()

ADMIN = "admin"
ADMIN_PASSWORD = "admin-password"


def login(password: str | None = PASSWORD) -> str:
    """The part of a URL that comes before the host."""
    return f"{USER}:{quote(password, safe='')}@" if password else f"{USER}@"


def users(permissions: Sequence[str]) -> list[str]:
    """Configuration lines for a server that clients must log in to, as USER."""
    # Redis 7.0 replays a script's writes from the AOF with the default user's permissions.
    return ["user default off ~* &* +@all", f'user {USER} on ">{PASSWORD}" {" ".join(permissions)}']


def _tls(authority: Authority, hosts: str) -> list[str]:
    """Configuration lines for a server that wants a client certificate."""
    identity = authority.issue("server", hosts)
    return [f"tls-cert-file {identity.cert}", f"tls-key-file {identity.key}", f"tls-ca-cert-file {authority.cert}"]


class RedisServer(Server):
    """`config` has lines of redis.conf. `admin` is a client that may do anything, with or without TLS."""

    def __init__(self, directory: Path, config: Sequence[str] = (), mode: Sequence[str] = ()):
        port = free_port()
        self.secure = any(line.startswith("tls-") for line in config)
        plain_port = free_port() if self.secure else port
        self.admin = redis.Redis(HOST, plain_port, username=ADMIN, password=ADMIN_PASSWORD, socket_timeout=PATIENCE)
        command = [program("redis-server"), str(directory / "redis.conf"), *mode]
        super().__init__(command, directory, port, self._answers)
        lines = [f"bind {HOST}", f"port {plain_port}", f"user {ADMIN} on >{ADMIN_PASSWORD} ~* &* +@all"]
        lines += [f"tls-port {port}"] if self.secure else []
        lines += [] if "--sentinel" in mode else ['save ""']
        (directory / "redis.conf").write_text("\n".join([*lines, *config, ""]))

    def run(self, *words: object) -> Any:
        return self.admin.execute_command(*words)

    def wait_past_guard(self, seconds: float) -> None:
        # The uptime is in whole seconds, and dlock rounds it down by one.
        wait_for(lambda: not seconds or self.admin.info()["uptime_in_seconds"] > seconds, "the restart guard")

    def _answers(self) -> object:
        with contextlib.suppress(redis.ConnectionError):
            return self.admin.ping()
        return False


class RedisFamily(Store):
    """Servers that store locks as the Redis backend does."""

    scheme: str
    restart_guard = 0  # Seconds.
    config: Sequence[str] = ()
    permissions: Sequence[str] | None = None  # If there are any, clients must log in.
    secure = False
    certified_for = f"IP:{HOST}"

    def __init__(self, directory: Path):
        super().__init__(directory)
        self.nodes: list[RedisServer] = []  # The servers that have data.
        self.options: dict[str, object] = {"restart_guard": self.restart_guard}
        self._config = [*self.config, *(users(self.permissions) if self.permissions else [])]
        self._tls: list[str] = []
        if self.secure:
            self.authority = Authority(directory / "certificates")
            client = self.authority.issue("client")
            self.options |= {"ca": self.authority.cert, "cert": client.cert, "key": client.key}
            self._tls = _tls(self.authority, self.certified_for)

    def add_node(self, *config: str) -> RedisServer:
        node = RedisServer(self.directory / f"node-{len(self.nodes)}", [*self._config, *self._tls, *config])
        self.nodes.append(node)
        self.servers.append(node)
        return node

    def masters(self) -> list[RedisServer]:
        return [node for node in self.nodes if node.running]

    def url(self, ports: Sequence[int] | None = None, **options: object) -> str:
        """An option of None is left out."""
        chosen = {key: value for key, value in (self.options | options).items() if value is not None}
        credentials = login() if self.permissions else ""
        return f"{self.scheme}://{credentials}{address_list(ports or self.ports)}{self._path()}{query(chosen)}"

    def start(self) -> None:
        super().start()
        for node in self.nodes:
            node.wait_past_guard(self.restart_guard)

    def drop(self, name: str) -> None:
        for master in self.masters():
            master.admin.delete(key_of(name))

    def plant_garbage(self, name: str) -> None:
        for master in self.masters():
            master.admin.set(key_of(name), b"\xff not a claim")

    def leftovers(self, name: str) -> list[str]:
        left = []
        for master in self.masters():
            for key in map(bytes.decode, master.admin.keys(key_of(name)) + master.admin.keys(helper_key(name, "*"))):
                passing = key.endswith((":token", ":wanted", ":room")) or "}:wake:" in key or "}:removed:" in key
                if not passing or master.admin.pttl(key) == -1:
                    left.append(key)
        return left

    def dump(self) -> bytes:
        read = {b"string": ["GET"], b"hash": ["HGETALL"], b"zset": ["ZRANGE", 0, -1], b"list": ["LRANGE", 0, -1]}
        found = []
        for master in self.masters():
            for key in master.admin.keys():
                verb, *arguments = cast(list[object], read.get(master.admin.type(key), ["EXISTS"]))
                found.append(key + repr(master.run(verb, key, *arguments)).encode())
        return b"\n".join(found)

    def _path(self) -> str:
        return ""


def key_of(name: str) -> str:
    return f"dlock:{encoded(name)}"


def helper_key(name: str, suffix: str) -> str:
    return f"dlock:{{{key_of(name)}}}:{suffix}"


class RedisStore(RedisFamily):
    kind = "redis"
    scheme = "redis"
    expiry_lag = 0.1
    round_trips = 2

    def __init__(self, directory: Path):
        super().__init__(directory)
        self.node = self.add_node()


class GuardedRedisStore(RedisStore):
    """Can be killed and restarted under holders whose TTL is at most 3 s."""

    restart_guard = 3
    config = ("appendonly yes", "appendfsync no")


class RedisAuthStore(RedisStore):
    permissions = PERMISSIONS


class RedisTlsStore(RedisStore):
    scheme = "rediss"
    secure = True
