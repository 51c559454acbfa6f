"""What the shared tests need from a private store."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Self
from urllib.parse import quote

from support.proxy import Proxy
from support.server import HOST, Server


def encoded(name: str) -> str:
    """A lock's name as the stores spell it."""
    if name in (".", ".."):
        return "%2E" * len(name)
    return quote(name, safe=":").replace("~", "%7E")


def address_list(ports: Sequence[int]) -> str:
    return ",".join(f"{HOST}:{port}" for port in ports)


def query(options: dict[str, object]) -> str:
    """`restart_guard=0` becomes ?restart-guard=0"""
    pairs = (f"{key.replace('_', '-')}={quote(str(value), safe='/:')}" for key, value in options.items())
    return "?" + "&".join(pairs) if options else ""


class Store(ABC):
    kind: str  # The backend's name in the registry.

    leased = True  # Claims expire unless they are renewed, and the store is reached over TCP.
    ordered = True  # Waiters are stored and served in order, and --limit works.
    expiry_lag = 0.0  # How many seconds late a lease can run out.
    round_trips = 0  # For an uncontended run, after connecting.
    spare_servers = 0  # How many servers can be down or cut off while it goes on serving.

    def __init__(self, directory: Path):
        self.directory = directory
        self.servers: list[Server] = []

    @property
    def ports(self) -> list[int]:
        """Those that a URL lists."""
        return [server.port for server in self.servers]

    @abstractmethod
    def url(self, ports: Sequence[int] | None = None, **options: object) -> str:
        """With `ports`, the same store through a proxy."""

    @abstractmethod
    def drop(self, name: str) -> None:
        """Takes the lock from its holder as an operator might, behind dlock's back."""

    @abstractmethod
    def plant_garbage(self, name: str) -> None:
        """Stores something that cannot be parsed where a claim on a free lock would be."""

    @abstractmethod
    def leftovers(self, name: str) -> list[str]:
        """The keys that the store has for a lock, less those that will go by themselves soon."""

    @abstractmethod
    def dump(self) -> bytes:
        """Every key and value in the store."""

    def whole_path(self) -> Proxy:
        """A proxy that all of a client's connections take. Its first ports stand before `ports`."""
        return Proxy(self.ports)

    def leader(self) -> Server:
        """The server whose loss hurts most."""
        return self.servers[0]

    def isolate(self, server: Server) -> None:
        """Cuts a server off from the other servers, but not from clients, until rejoin()."""

    def rejoin(self) -> None:
        """Ends isolate()."""

    def start(self) -> None:
        """Returns when a lock can be taken."""
        for server in self.servers:
            server.launch()
        for server in self.servers:
            server.wait_ready()

    def stop(self) -> None:
        for server in self.servers:
            server.kill()

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
