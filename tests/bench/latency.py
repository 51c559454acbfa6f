"""What one use of a lock costs."""

import itertools
import os
import time
from collections.abc import Callable, Iterator, Sequence

from bench.lab import INSTALLED, TRUE, Lab, backend_figure, dlock
from bench.timing import Samples, drain, holding, interleaved, output, table, time_commands, time_once
from support.proxy import Proxy
from support.stores.base import Store
from support.stores.etcd import EtcdStore, EtcdWithTls, EtcdWithUsers
from support.stores.redis import RedisAuthStore, RedisStore, RedisTlsStore
from support.stores.redis_replicated import RedisClusterStore, SentinelStore
from support.stores.redlock import RedlockAuthStore, RedlockStore, RedlockTlsStore
from support.stores.zookeeper import ZooKeeperStore, ZooKeeperWithPassword

Rows = Iterator[Sequence[object]]

_numbers = itertools.count()


def _pair_ms(store: Store) -> float:
    return 1000 / backend_figure("pairs", store.url(), 300)


def wrap(lab: Lab) -> None:
    def rows() -> Rows:
        for store in lab.stores():
            name, peer = lab.peer(store)
            ours = dlock(store.url(), "run", "a", "--", TRUE)
            times = time_commands({"dlock": ours, "peer": [*peer, TRUE], "true": [TRUE]}, 300 if store.leased else 2000)
            floor = times["true"].median + _pair_ms(store)
            yield store.kind, times["dlock"], name, times["peer"], times["peer"].median / times["dlock"].median, floor

    table("Wrapping /bin/true", ["Backend", "dlock", "Peer", "Its time", "Times as fast", "Floor"], rows())


def handoff(lab: Lab) -> None:
    def rows() -> Rows:
        for store in lab.stores():
            name, peer = lab.flock() if store.kind in ("redis", "redlock") else lab.peer(store)
            locks = {"dlock": dlock(store.url(), "run", "a", "--"), "peer": peer}
            gaps = {who: Samples() for who in locks}
            for _, (who, lock) in itertools.product(range(6), locks.items()):
                # The last ten are there only so that ten are always waiting.
                jobs = drain(lock, 31, job_ms=30)[:21]
                gaps[who].values += [(after[0] - before[1]) / 1e6 for before, after in itertools.pairwise(jobs)]
            floor = time_commands({"true": [TRUE]}, 100)["true"].median + _pair_ms(store) / 2
            yield store.kind, gaps["dlock"], name, gaps["peer"], gaps["peer"].median / gaps["dlock"].median, floor

    table("Hand-off, with ten waiting", ["Backend", "dlock", "Peer", "Its time", "Times as fast", "Floor"], rows())


def _every_command(lab: Lab, store: Store, url: str, measure: Callable[[list[object]], float]) -> dict[str, Callable[[], float]]:
    """Each prepares what it needs, measures one command on `url`, and tidies up."""
    direct = store.url()
    lease = ["--no-keeper", "--ttl", "10m"]

    def plain(command: str, *arguments: object) -> Callable[[], float]:
        return lambda: measure(dlock(url, command, *arguments))

    def acquire(*options: object) -> float:
        figure = measure(dlock(url, "acquire", "c", "--owner", "me", *options))
        time_once(dlock(direct, "release", "c", "--owner", "me"))
        return figure

    def on_claim(command: str, *options: object) -> float:
        token = output(dlock(direct, "acquire", "c", "--owner", "me", *options))
        time.sleep(0.005)
        figure = measure(dlock(url, command, "c", *([] if command == "status" else ["--token", token])))
        time_once(dlock(direct, "release", "c", "--owner", "me", "--if-acquired"))
        return figure

    def break_run() -> float:
        with holding(dlock(direct, "run", "c", "--")):
            time.sleep(0.08)
            return measure(dlock(url, "break", "c", "--all"))

    job = ["--", TRUE]
    return {
        "run": plain("run", "a", *job),
        "run -n, unnamed, --report": plain("run", "-n", "--report", lab.directory / "report", *job),
        "run --shared": plain("run", "a", "-s", *job),
        **({"run --limit 3": plain("run", "a", "--limit", 3, *job)} if store.ordered else {}),
        "run --once-per": lambda: measure(dlock(url, "run", f"once-{next(_numbers)}", "--once-per", "1d", *job)),
        "run, two names": plain("run", "a", "b", *job),
        "run, 32 long names": plain("run", *(f"{number:0200}" for number in range(32)), "--note", "n" * 1024, *job),
        "run inside a run": plain("run", "a", "--", INSTALLED, "run", "a", *job),
        "acquire": acquire,
        "acquire --no-keeper": lambda: acquire(*lease),
        "release": lambda: on_claim("release"),
        "release, with --pid": lambda: on_claim("release", "--pid", os.getpid()),
        "release, --no-keeper": lambda: on_claim("release", *lease),
        "renew": lambda: on_claim("renew", *lease),
        "check": lambda: on_claim("check"),
        "status": lambda: on_claim("status"),
        "list": plain("list", "none-"),
        "break": break_run,
        "fence": lambda: measure([INSTALLED, "fence", "--token", 1 + next(_numbers), lab.directory / "fence"]),
    }


def _by_command(title: str, columns: dict[str, dict[str, object]]) -> None:
    names = dict.fromkeys(name for column in columns.values() for name in column)
    table(title, ["Command", *columns], ([name, *(each.get(name, "") for each in columns.values())] for name in names))


def commands(lab: Lab) -> None:
    columns: dict[str, dict[str, object]] = {}
    for store in lab.stores():
        times = interleaved(_every_command(lab, store, store.url(), time_once), 40)
        columns[store.kind] = {
            name: f"{each.median:.2f} ({each.median / times['run'].median:.2f})" for name, each in times.items()
        }
    _by_command("Every command: median, and as a multiple of run", columns)


def distance(lab: Lab) -> None:
    columns: dict[str, dict[str, object]] = {}
    for store in lab.stores("leased"):
        with Proxy(store.ports, delay=0.02) as proxy:
            counts: list[int] = []

            def measure(command: list[object]) -> float:
                proxy.reset_counts()
                elapsed = time_once(command)
                counts.append(proxy.round_trips)
                return elapsed

            column = columns[store.kind] = {}
            for name, once in _every_command(lab, store, store.url(proxy.ports), measure).items():
                median = Samples([once() for _ in range(5)]).median
                column[name] = f"{min(counts[-5:])} ({median:.0f})"
    _by_command("Round trips after connecting, and the time with 20 ms added to each", columns)


def security(lab: Lab) -> None:
    variants: list[tuple[type[Store], str, type[Store]]] = [
        (RedisStore, "ACL user", RedisAuthStore),
        (RedisStore, "mutual TLS", RedisTlsStore),
        (RedisStore, "Sentinel, one confirming replica", SentinelStore),
        (RedisStore, "Cluster", RedisClusterStore),
        (RedlockStore, "ACL user", RedlockAuthStore),
        (RedlockStore, "mutual TLS", RedlockTlsStore),
        (EtcdStore, "user", EtcdWithUsers),
        (EtcdStore, "mutual TLS", EtcdWithTls),
        (ZooKeeperStore, "digest", ZooKeeperWithPassword),
    ]

    def rows() -> Rows:
        for plain, label, variant in variants:
            if plain.kind in lab.only:
                url = lab.store(variant).url()
                times = time_commands(
                    {
                        "plain": dlock(lab.store(plain).url(), "run", "a", "--", TRUE),
                        "run": dlock(url, "run", "a", "--", TRUE),
                        "status": dlock(url, "status", "a"),
                    },
                    60,
                )
                yield plain.kind, label, times["run"], times["status"], times["plain"]

    table("With TLS, logins and replicas", ["Backend", "With", "run", "status", "Plain run"], rows())
