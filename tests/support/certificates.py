"""Certificates made at test time."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from support.server import program


@dataclass(frozen=True)
class Identity:
    cert: Path
    key: Path


class Authority:
    """A certificate authority; `cert` is what to trust."""

    def __init__(self, directory: Path, name: str = "ca", parent: "Authority | None" = None):
        self._directory = directory
        self._own = self._make(name, *(parent._signing() if parent else ()))
        self.cert = self._own.cert

    def issue(self, name: str, hosts: str = "IP:127.0.0.1,DNS:localhost") -> Identity:
        """For a server or a client. `name` is the common name and the files' name."""
        return self._make(
            name,
            *self._signing(),
            *("-addext", f"subjectAltName={hosts}"),
            *("-addext", "basicConstraints=critical,CA:FALSE"),
            *("-addext", "extendedKeyUsage=serverAuth,clientAuth"),
        )

    def _signing(self) -> tuple[str, ...]:
        return "-CA", str(self._own.cert), "-CAkey", str(self._own.key)

    def _make(self, name: str, *options: str) -> Identity:
        self._directory.mkdir(parents=True, exist_ok=True)
        made = Identity(self._directory / f"{name}.pem", self._directory / f"{name}.key")
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2".split()
        files = ["-subj", f"/CN={name}", "-out", str(made.cert), "-keyout", str(made.key)]
        subprocess.run([program("openssl"), *request, *files, *options], check=True, capture_output=True)
        return made
