"""The servers of a benchmark run, and the commands that use them."""

import contextlib
import sys
from pathlib import Path
from typing import TypeVar, cast

from bench.timing import Command, output
from support.dlock import BINARY, BUILD
from support.server import HOST, program
from support.stores import STORES
from support.stores.base import Store
from support.stores.redis import RedisStore

HERE = Path(__file__).parent
TRUE = "/bin/true"

S = TypeVar("S", bound=Store)


def dlock(url: str, command: str, *arguments: object) -> list[object]:
    return [BINARY, command, "-b", url, *arguments]


def backend_figure(*arguments: object) -> float:
    return float(output([BUILD / "bench_backend", *arguments]))


class Lab:
    def __init__(self, directory: Path, only: list[str], stack: contextlib.ExitStack):
        self.directory = directory
        self.only = only
        self._stack = stack
        self._started: dict[type[Store], Store] = {}

    def store(self, kind: type[S]) -> S:
        if kind not in self._started:
            started = self._started[kind] = self._stack.enter_context(kind(self.directory / kind.__name__))
            # A Java server is slow until it has compiled itself.
            backend_figure("pairs", started.url(), 500)
        return cast(S, self._started[kind])

    def stores(self, *traits: str) -> list[Store]:
        kinds = [kind for name in self.only for kind in STORES if kind.kind == name]
        return [self.store(kind) for kind in kinds if all(getattr(kind, trait) for trait in traits)]

    def flock(self) -> tuple[str, Command]:
        return "flock", [program("flock"), self.directory / "flock"]

    def peer(self, store: Store) -> tuple[str, Command]:
        """Its name, and its command less the job."""
        if store.kind in ("redis", "redlock"):
            return "redis-cli script", [HERE / "redis_peer.sh", self.store(RedisStore).ports[0], "peer"]
        if store.kind == "etcd":
            return "etcdctl lock", [program("etcdctl"), f"--endpoints={HOST}:{store.ports[0]}", "lock", "peer", "--"]
        if store.kind == "zookeeper":
            return "kazoo script", [sys.executable, HERE / "kazoo_peer.py", f"{HOST}:{store.ports[0]}", "/peer"]
        return self.flock()
