"""A TCP proxy that can freeze, cut or delay connections, lose a reply, and count round trips."""

import asyncio
import contextlib
import threading
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from typing import Any

from support.server import HOST, free_port


@dataclass(eq=False)
class _Connection:
    client: asyncio.StreamWriter
    server: asyncio.StreamWriter
    depth: int = 0  # How many round trips led up to its latest request.
    deaf: bool = False
    first_request: bytes = b""

    def abort(self) -> None:
        self.client.transport.abort()
        self.server.transport.abort()


class Proxy:
    """Stands before every port in `targets`, as one network path. `ports` are its own."""

    def __init__(self, targets: Sequence[int], delay: float = 0.0):
        self.ports = [free_port() for _ in targets]
        self.delay = delay  # Added to each round trip.
        self.redials = 0  # How often to try again, a moment later, when a target refuses.
        self.rewrites: dict[bytes, bytes] = {}  # Each key is replaced by its value in all that passes.
        self.round_trips = 0  # One after another; requests that overlap count once.
        self.requests = 0  # Writes by clients.
        self.reply_bytes = 0
        self.lost_replies = 0
        self._lose_after: bytes | None = None
        self._refused: bytes | None = None
        self._connections: set[_Connection] = set()
        self._flowing = asyncio.Event()
        self._flowing.set()
        self._listeners: list[asyncio.Server] = []
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        for port, target in zip(self.ports, targets):
            self._await(self._listen(port, target))

    def freeze(self) -> None:
        """Holds every byte until restore(). New connections are accepted and hear nothing."""
        self._call(self._flowing.clear)

    def cut(self, marker: bytes = b"") -> None:
        """Resets every connection, and each new one until restore(); or those whose first request has `marker`."""
        self._refused = marker
        self.reset(marker)

    def reset(self, marker: bytes = b"") -> None:
        """Resets the connections that are open now."""

        def abort() -> None:
            for connection in self._connections:
                if marker in connection.first_request:
                    connection.abort()

        self._call(abort)

    def restore(self) -> None:
        self._refused = None
        self._call(self._flowing.set)

    def lose_reply_to(self, marker: bytes) -> None:
        """The next request that contains `marker` is delivered; its connection then goes deaf."""
        self._lose_after = marker

    def reset_counts(self) -> None:
        self.round_trips = self.requests = self.reply_bytes = 0

    def close(self) -> None:
        self._await(self._shut_down())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def __enter__(self) -> "Proxy":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _await(self, coroutine: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def _call(self, action: Callable[[], object]) -> None:
        async def call() -> None:
            action()

        self._await(call())

    async def _listen(self, port: int, target: int) -> None:
        async def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            with contextlib.suppress(OSError, asyncio.CancelledError):
                if self._refused != b"":
                    await self._serve(reader, writer, target)
            writer.transport.abort()

        self._listeners.append(await asyncio.start_server(accept, HOST, port, backlog=2048))

    async def _dial(self, target: int) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        for _ in range(self.redials):
            with contextlib.suppress(ConnectionRefusedError):
                return await asyncio.open_connection(HOST, target)
            await asyncio.sleep(0.05)
        return await asyncio.open_connection(HOST, target)

    async def _serve(self, requests: asyncio.StreamReader, client: asyncio.StreamWriter, target: int) -> None:
        replies, server = await self._dial(target)
        connection = _Connection(client, server)
        self._connections.add(connection)
        try:
            await asyncio.gather(
                self._relay(requests, server, lambda data: self._on_request(connection, data)),
                self._relay(replies, client, lambda data: self._on_reply(connection, data)),
            )
        finally:
            self._connections.discard(connection)
            connection.abort()

    def _on_request(self, connection: _Connection, data: bytes) -> Callable[[], bool]:
        self.requests += 1
        connection.first_request = connection.first_request or data
        if self._refused and self._refused in connection.first_request:
            connection.abort()
        depth = self.round_trips + 1

        def deliver() -> bool:
            connection.depth = depth
            if self._lose_after is not None and self._lose_after in data:
                self._lose_after = None
                self.lost_replies += 1
                connection.deaf = True
            return True

        return deliver

    def _on_reply(self, connection: _Connection, data: bytes) -> Callable[[], bool]:
        self.reply_bytes += len(data)
        depth = connection.depth

        def deliver() -> bool:
            if not connection.deaf:
                self.round_trips = max(self.round_trips, depth)
            return not connection.deaf

        return deliver

    async def _relay(
        self,
        source: asyncio.StreamReader,
        sink: asyncio.StreamWriter,
        on_arrival: Callable[[bytes], Callable[[], bool]],
    ) -> None:
        """`on_arrival` returns what decides, when the bytes are due, whether they go on."""
        in_flight: asyncio.Queue[tuple[float, bytes, Callable[[], bool]]] = asyncio.Queue(256)

        async def receive() -> None:
            with contextlib.suppress(OSError):
                while data := await source.read(65536):
                    await in_flight.put((self._loop.time() + self.delay / 2, data, on_arrival(data)))
            await in_flight.put((0, b"", lambda: False))

        async def deliver() -> None:
            data = b"first"
            while data:
                due, data, goes_on = await in_flight.get()
                if due > self._loop.time():
                    await asyncio.sleep(due - self._loop.time())
                await self._flowing.wait()
                if goes_on() and not sink.is_closing():
                    sink.write(self._rewritten(data))
            sink.close()

        await asyncio.gather(receive(), deliver())

    def _rewritten(self, data: bytes) -> bytes:
        for old, new in self.rewrites.items():
            data = data.replace(old, new)
        return data

    async def _shut_down(self) -> None:
        for listener in self._listeners:
            listener.close()
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
