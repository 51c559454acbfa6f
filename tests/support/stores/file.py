from collections.abc import Sequence
from pathlib import Path

from support.stores.base import Store, encoded, query


class FileStore(Store):
    kind = "file"
    leased = False

    def start(self) -> None:
        self.directory.mkdir(parents=True, exist_ok=True)

    def url(self, ports: Sequence[int] | None = None, **options: object) -> str:
        return f"file://{self.directory}{query(options)}"

    def path(self, name: str) -> Path:
        return self.directory / f"{encoded(name)}.dlock"

    def drop(self, name: str) -> None:
        self.path(name).unlink()

    def plant_garbage(self, name: str) -> None:
        self.path(name).write_bytes(b"\xff not a queue")

    def leftovers(self, name: str) -> list[str]:
        return [str(self.path(name))] if self.path(name).exists() else []

    def dump(self) -> bytes:
        files = (path for path in self.directory.iterdir() if path.is_file())
        return b"\n".join(bytes(path) + path.read_bytes() for path in files)
