"""What a lock costs over time, in long queues and in crowded stores."""

import contextlib
import os
import re
import signal
import subprocess
import time
from pathlib import Path

from bench.lab import TRUE, Lab, backend_figure, dlock
from bench.latency import Rows
from bench.timing import Samples, cpu_seconds, drain, holding, output, settle, start, table, time_commands
from support import processes
from support.proxy import Proxy
from support.stores.base import Store
from support.stores.redis import RedisStore


def _with_guard(process: subprocess.Popen[bytes]) -> list[int]:
    return [process.pid, *processes.children(process.pid)]


def _proportional_mb(pids: list[int]) -> float:
    texts = (Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids)
    return sum(int(re.findall(r"^Pss: +(\d+)", text, re.MULTILINE)[0]) for text in texts) / 1024


def footprint(lab: Lab) -> None:
    def rows() -> Rows:
        for store in lab.stores():
            lock = dlock(store.url(), "run", "a", "--")
            growth = int(backend_figure("renewals", store.url(), 10_000))
            with holding(lock) as holder:
                time.sleep(1.5)
                memory = _proportional_mb(_with_guard(holder))
                waiter = start([*lock, TRUE])
                time.sleep(2)
                before = [cpu_seconds(_with_guard(each)) for each in (holder, waiter)]
                time.sleep(seconds := 20)
                after = [cpu_seconds(_with_guard(each)) for each in (holder, waiter)]
            waiter.wait()
            yield store.kind, memory, growth, *(f"{(b - a) / seconds:.3%}" for a, b in zip(before, after))

    headings = ["Backend", "dlock and guard, MB", "Heap growth in 10,000 renewals, bytes", "Idle holder", "Idle waiter"]
    table("Memory and processor", headings, rows())


def _requests_per_handoff(store: Store, waiters: int) -> object:
    if not store.leased:
        return ""
    with Proxy(store.ports) as proxy:
        drain(dlock(store.url(proxy.ports), "run", "a", "--"), waiters, 0, proxy.reset_counts)
        return proxy.requests / waiters


def queues(lab: Lab) -> None:
    def drain_ms(store: Store, waiters: int, *kind: object) -> float:
        lock = dlock(store.url(), "run", "a")
        let_in: list[float] = []
        drain([*lock, *kind, "--"], waiters, 0, lambda: let_in.append(time.perf_counter()), behind=[*lock, "--"])
        return (time.perf_counter() - let_in[0]) * 1000

    def rows() -> Rows:
        for store in lab.stores():
            kinds: list[list[str]] = [[], ["--shared"], ["--limit", "4"]]
            for kind in kinds if store.ordered else kinds[:-1]:
                short, long = Samples([drain_ms(store, 100, *kind) for _ in range(3)]).median, drain_ms(store, 1000, *kind)
                requests = ["" if kind else _requests_per_handoff(store, waiters) for waiters in (30, 300)]
                yield " ".join([store.kind, *kind]), round(short), round(long), long / short, *requests

    headings = ["Backend", "100 waiters", "1,000", "Ratio", "Requests a hand-off, 30 waiters", "300"]
    table("Draining a queue", headings, rows())


def crowd(lab: Lab) -> None:
    def rows() -> Rows:
        for empty in lab.stores():
            with contextlib.ExitStack() as stack:
                urls = {0: empty.url()}
                for count in (1000, 10_000):
                    urls[count] = stack.enter_context(lab.new_store(type(empty), f"{empty.kind}-{count}")).url()
                    backend_figure("populate", urls[count], count, "other-")
                    assert len(output(dlock(urls[count], "list", "--names")).split()) == count
                pairs = [
                    list(time_commands({str(count): dlock(urls[count], *words) for count in counts}, rounds).values())
                    for words, counts, rounds in [
                        (("run", "a", "--", TRUE), (0, 10_000), 100),
                        (("status", "a"), (0, 10_000), 100),
                        (("list", "--json"), (1000, 10_000), 5),
                    ]
                ]
            (run, status, (few, many)) = pairs
            slowdowns = [crowded.median / alone.median for alone, crowded in (run, status)]
            yield empty.kind, *slowdowns, round(few.median), round(many.median), many.median / few.median

    headings = ["Backend", "run, as a multiple", "status", "list of 1,000", "of 10,000", "Ratio"]
    table("Among 10,000 other locks", headings, rows())


def throughput(lab: Lab) -> None:
    def rows() -> Rows:
        for store in lab.stores():
            count = 20_000 if store.kind in ("file", "redis") else 2000
            yield store.kind, round(Samples([backend_figure("pairs", store.url(), count) for _ in range(3)]).median)
        if "redis" in lab.only:
            url = lab.store(RedisStore).url()
            yield "bare SET NX and DEL", round(Samples([backend_figure("bare", url, 20_000) for _ in range(3)]).median)

    table("The backend layer on one connection", ["Backend", "Lock and unlock pairs a second"], rows())


def tree(lab: Lab) -> None:
    """With --grace 0, the time from dlock's death to the next job is the time that KILL takes."""

    def stop_ms() -> float:
        lock = dlock(f"file://{lab.directory}/tree", "run", "a", "--grace", "0", "--")
        with holding(lock, "for i in $(seq 1000); do setsid sleep 600 & done;") as holder:
            successor = start([*lock, TRUE])
            time.sleep(1)
            settle([successor])
            killed = time.perf_counter()
            os.kill(holder.pid, signal.SIGKILL)
            successor.wait()
            return (time.perf_counter() - killed) * 1000

    bystanders = [start(["sleep", "600"]) for _ in range(9000)]
    try:
        row = [Samples([stop_ms() for _ in range(5)]), 30_000 // 20 + 100]
        table("Killing 1,000 descendants among 10,000 processes", ["Time", "Margin at the default TTL"], [row])
    finally:
        for process in bystanders:
            process.kill()
            process.wait()
