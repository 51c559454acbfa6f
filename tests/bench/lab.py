"""The servers of a benchmark run, and the commands that use them."""

import contextlib
import sys
import tempfile
from pathlib import Path
from typing import TypeVar, cast

from bench.timing import Command, output
from support.dlock import BUILD
from support.server import HOST, program
from support.stores import STORES
from support.stores.base import Store
from support.stores.redis import RedisFamily, RedisStore

HERE = Path(__file__).parent
TRUE = "/bin/true"

# What a linker has just written starts a tenth slower than a copy of it, so `run` installs one.
INSTALLED = BUILD / "installed/bin/dlock"

S = TypeVar("S", bound=Store)


def dlock(url: str, command: str, *arguments: object) -> list[object]:
    return [f"DLOCK_BACKEND={url}", INSTALLED, command, *arguments]


def backend_figure(*arguments: object) -> float:
    return float(output([BUILD / "bench_backend", *arguments]))


class Lab:
    def __init__(self, directory: Path, only: list[str], stack: contextlib.ExitStack):
        self.directory = directory
        self.only = only
        self._stack = stack
        # Lock files go on a tmpfs, as /run/lock is. Servers commit to the disk.
        self._memory = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/dev/shm")))
        self._started: dict[type[Store], Store] = {}

    def store(self, kind: type[S]) -> S:
        if kind not in self._started:
            started = self._started[kind] = self._stack.enter_context(self.new_store(kind, kind.__name__))
            # A Java server is slow until it has compiled itself.
            backend_figure("pairs", started.url(), 500)
        return cast(S, self._started[kind])

    def new_store(self, kind: type[Store], name: str) -> Store:
        store = kind((self.directory if kind.leased else self._memory) / name)
        if isinstance(store, RedisFamily):
            # Tests turn the guard off. Its length does not matter here, but its check is part of the cost.
            store.options["restart_guard"] = store.restart_guard = 1
        return store

    def stores(self, *traits: str) -> list[Store]:
        kinds = [kind for name in self.only for kind in STORES if kind.kind == name]
        return [self.store(kind) for kind in kinds if all(getattr(kind, trait) for trait in traits)]

    def flock(self) -> tuple[str, Command]:
        return "flock", [program("flock"), self._memory / "flock"]

    def peer(self, store: Store) -> tuple[str, Command]:
        """Its name, and its command less the job."""
        if store.kind in ("redis", "redlock"):
            return "redis-cli script", [HERE / "redis_peer.sh", self.store(RedisStore).ports[0], "peer"]
        if store.kind == "etcd":
            return "etcdctl lock", [program("etcdctl"), f"--endpoints={HOST}:{store.ports[0]}", "lock", "peer", "--"]
        if store.kind == "zookeeper":
            return "kazoo script", [sys.executable, HERE / "kazoo_peer.py", f"{HOST}:{store.ports[0]}", "/peer"]
        return self.flock()
