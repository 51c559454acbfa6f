"""Requests that reach a Redis server long after their client has given up on them."""

import socket
from collections.abc import Callable, Sequence

from support.proxy import Proxy, _Connection
from support.waiting import PATIENCE


class Detour(Proxy):
    """On the way to each target, strands the first connection that asks for `operation` of the script."""

    def __init__(self, targets: Sequence[int], operation: str):
        self._marker = f"\r\n{operation}\r\n".encode()
        self._stranded: dict[tuple[str, int], tuple[_Connection, list[bytes]]] = {}
        super().__init__(targets)

    @property
    def stranded(self) -> int:
        return len(self._stranded)

    def deliver(self, requests: int | None = None) -> None:
        """Returns once the servers have run what was held back, or the first so many requests of it."""
        for target, (_, held) in self._stranded.items():
            with socket.create_connection(target, PATIENCE) as server:
                server.sendall(b"".join(held[:requests]) + b"ECHO delivered\r\n")
                with server.makefile("rb") as replies:
                    assert b"delivered\r\n" in replies

    def _on_request(self, connection: _Connection, data: bytes) -> Callable[[], bool]:
        target = connection.server.get_extra_info("peername")
        if self._marker in data:
            self._stranded.setdefault(target, (connection, []))
        if target not in self._stranded or self._stranded[target][0] is not connection:
            return super()._on_request(connection, data)
        self._stranded[target][1].append(data)
        return lambda: False
