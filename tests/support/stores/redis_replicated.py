"""Redis behind Sentinel, and Redis Cluster."""

from collections.abc import Sequence
from pathlib import Path

from support import processes
from support.proxy import Proxy
from support.server import HOST, free_port
from support.stores.redis import ADMIN, ADMIN_PASSWORD, PERMISSIONS, GuardedRedisStore, RedisFamily, RedisServer, key_of
from support.waiting import wait_for

MASTER = "locks"

# Replicas and Sentinels log in as this user, so turning it off cuts a server off from them alone.
_MEMBER = "member"
_MEMBER_PASSWORD = "member-password"

_QUICK_SYNC = ("repl-diskless-sync-delay 0", "repl-diskless-load on-empty-db")


class SentinelStore(RedisFamily):
    """A master, two replicas and three Sentinels. A URL lists only the Sentinels."""

    kind = "redis"
    scheme = "redis+sentinel"
    expiry_lag = 0.1
    round_trips = 4
    spare_servers = 1
    permissions: Sequence[str] = (*PERMISSIONS, "+wait", "+info", "+select")
    config: Sequence[str] = (
        *_QUICK_SYNC,
        f"user {_MEMBER} on >{_MEMBER_PASSWORD} ~* &* +@all",
        f"masteruser {_MEMBER}",
        f"masterauth {_MEMBER_PASSWORD}",
    )
    sentinel_config: Sequence[str] = ()

    def __init__(self, directory: Path):
        super().__init__(directory)
        links = ["tls-replication yes"] if self.secure else []
        first = self.add_node(*links)
        for _ in range(2):
            self.add_node(*links, f"replicaof {HOST} {first.port}")
        config = [
            *self._tls,
            *links,
            *self.sentinel_config,
            f"sentinel monitor {MASTER} {HOST} {first.port} 2",
            f"sentinel auth-user {MASTER} {_MEMBER}",
            f"sentinel auth-pass {MASTER} {_MEMBER_PASSWORD}",
            f"sentinel down-after-milliseconds {MASTER} 1000",
            f"sentinel failover-timeout {MASTER} 3000",
        ]
        self.sentinels = [RedisServer(directory / f"sentinel-{n}", config, ["--sentinel"]) for n in range(3)]
        self.servers += self.sentinels
        self._isolated: list[RedisServer] = []

    @property
    def ports(self) -> list[int]:
        return [sentinel.port for sentinel in self.sentinels]

    def start(self) -> None:
        # A Sentinel that starts too early learns of the replicas only ten seconds later.
        for node in self.nodes:
            node.start()
        wait_for(lambda: all(map(_is_in_sync, self.nodes[1:])), "the replicas")
        for sentinel in self.sentinels:
            sentinel.start()
        wait_for(lambda: all(map(_knows_everyone, self.sentinels)), "the Sentinels to meet")
        for node in self.nodes:
            node.wait_past_guard(self.restart_guard)

    def whole_path(self) -> Proxy:
        """What a Sentinel says of a node's port is changed to the proxy's."""
        proxy = Proxy([*self.ports, *(node.port for node in self.nodes)])
        for node, port in zip(self.nodes, proxy.ports[len(self.ports) :]):
            proxy.rewrites[b"\r\n%d\r\n" % node.port] = b"\r\n%d\r\n" % port
        return proxy

    def leader(self) -> RedisServer:
        """The master, by the latest election that a Sentinel knows of."""
        admins = [sentinel.admin for sentinel in self.sentinels if _responds(sentinel)]
        latest = max(admins, key=lambda admin: int(admin.sentinel_master(MASTER)["config-epoch"]))
        _, port = latest.sentinel_get_master_addr_by_name(MASTER)
        return next(node for node in self.nodes if node.port == port)

    def masters(self) -> list[RedisServer]:
        return [self.leader()]

    def isolate(self, server: object) -> None:
        if isinstance(server, RedisServer):
            self._isolated.append(server)
            self._set_links(server, working=False)

    def rejoin(self) -> None:
        while self._isolated:
            if (server := self._isolated.pop()).running:
                self._set_links(server, working=True)

    def _set_links(self, server: RedisServer, working: bool) -> None:
        password = _MEMBER_PASSWORD if working else "wrong"
        if server in self.sentinels:
            server.run("SENTINEL", "SET", MASTER, "auth-pass", password)
            return
        server.run("ACL", "SETUSER", _MEMBER, "on" if working else "off")
        server.run("CONFIG", "SET", "masterauth", password)
        server.run("CLIENT", "KILL", "USER", _MEMBER)
        server.run("CLIENT", "KILL", "TYPE", "master")

    def _path(self) -> str:
        return f"/{MASTER}"


class GuardedSentinelStore(SentinelStore):
    """Its servers can be killed and restarted under holders whose TTL is at most 3 s."""

    restart_guard = GuardedRedisStore.restart_guard
    config = (*SentinelStore.config, *GuardedRedisStore.config)


class SentinelTlsStore(SentinelStore):
    scheme = "rediss+sentinel"
    secure = True


class RedisClusterStore(RedisFamily):
    """Three shards. A URL names the first."""

    kind = "redis"
    scheme = "redis"
    expiry_lag = 0.1
    permissions = (*PERMISSIONS, "+cluster|slots", "+asking", "+wait", "+select")
    config = (*_QUICK_SYNC, "cluster-enabled yes", "cluster-node-timeout 1500", "cluster-allow-replica-migration no")

    def __init__(self, directory: Path):
        super().__init__(directory)
        self._bus_ports: dict[RedisServer, int] = {}
        self.shards = [self._add_member() for _ in range(3)]

    @property
    def ports(self) -> list[int]:
        return [self.shards[0].port]

    def start(self) -> None:
        super().start()
        for index, shard in enumerate(self.shards):
            shard.run("CLUSTER", "ADDSLOTSRANGE", 16384 * index // 3, 16384 * (index + 1) // 3 - 1)
            shard.run("CLUSTER", "SET-CONFIG-EPOCH", index + 1)
        for shard in self.shards:
            self._introduce(shard)
        wait_for(lambda: all(b"cluster_state:ok" in shard.run("CLUSTER", "INFO") for shard in self.shards), "a Cluster")

    def add_replica(self, master: RedisServer) -> RedisServer:
        replica = self._add_member(f"masteruser {ADMIN}", f"masterauth {ADMIN_PASSWORD}")
        replica.start()
        self._introduce(replica)
        wait_for(lambda: _id(master) in replica.run("CLUSTER", "NODES"), "the replica to meet its master")
        replica.run("CLUSTER", "REPLICATE", _id(master))
        wait_for(lambda: _is_in_sync(replica), "the replica")
        known = b"slave " + _id(master)
        wait_for(lambda: all(known in shard.run("CLUSTER", "NODES") for shard in self.shards), "word of the replica")
        wait_for(lambda: str(replica.port) in repr(self.shards[0].run("CLUSTER", "SLOTS")), "a listed replica")
        return replica

    def slot(self, name: str) -> int:
        return int(self.shards[0].run("CLUSTER", "KEYSLOT", key_of(name)))

    def owner(self, name: str) -> RedisServer:
        slot = self.slot(name)
        port = next(span[2][1] for span in self.shards[0].run("CLUSTER", "SLOTS") if span[0] <= slot <= span[1])
        return next(node for node in self.nodes if node.port == port)

    def begin_move(self, name: str, source: RedisServer, target: RedisServer) -> None:
        target.run("CLUSTER", "SETSLOT", self.slot(name), "IMPORTING", _id(source))
        source.run("CLUSTER", "SETSLOT", self.slot(name), "MIGRATING", _id(target))

    def move_keys(self, name: str, source: RedisServer, target: RedisServer) -> None:
        while keys := source.run("CLUSTER", "GETKEYSINSLOT", self.slot(name), 100):
            source.run("MIGRATE", HOST, target.port, "", 0, 5000, "AUTH2", ADMIN, ADMIN_PASSWORD, "KEYS", *keys)

    def end_move(self, name: str, target: RedisServer) -> None:
        for shard in sorted(self.shards, key=lambda shard: shard is not target):
            shard.run("CLUSTER", "SETSLOT", self.slot(name), "NODE", _id(target))

    def _add_member(self, *config: str) -> RedisServer:
        bus_port = free_port()
        member = self.add_node(f"cluster-port {bus_port}", *config)
        self._bus_ports[member] = bus_port
        return member

    def _introduce(self, member: RedisServer) -> None:
        for shard in self.shards:
            member.run("CLUSTER", "MEET", HOST, shard.port, self._bus_ports[shard])


def _id(member: RedisServer) -> bytes:
    return bytes(member.run("CLUSTER", "MYID"))


def _is_in_sync(replica: RedisServer) -> bool:
    return bool(replica.admin.info("replication").get("master_link_status") == "up")


def _knows_everyone(sentinel: RedisServer) -> bool:
    view = sentinel.admin.sentinel_master(MASTER)
    return bool(view["num-slaves"] == 2 and view["num-other-sentinels"] == 2)


def _responds(server: RedisServer) -> bool:
    return server.running and processes.state(server.pid) != "T"
