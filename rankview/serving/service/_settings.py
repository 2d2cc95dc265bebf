"""What the user chooses about a service."""

import dataclasses
import re

from rankview.errors import UsageError

_MAX_PORT = 65_535


@dataclasses.dataclass(frozen=True, kw_only=True)
class ServiceSettings:
    """Where a service listens, and how much it takes.

    Attributes:
      name: The model's name in URLs.
      port: With 0, the system picks a free one.
      workers: The number of processes that answer requests.
      max_bytes: Of a request's body.
      max_documents: In all the instances of a request together.
    """

    name: str = "ranker"
    host: str = "127.0.0.1"
    port: int = 8080
    workers: int = 1
    max_bytes: int = 8 * 2**20
    max_documents: int = 10_000

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]*", self.name):
            raise UsageError(
                "--name must be letters, digits, '_', '.' and '-', and start with a letter or a "
                f"digit, got {self.name!r}."
            )
        if not self.host:
            raise UsageError("--host is empty. To listen on every address, give 0.0.0.0.")
        if not 0 <= self.port <= _MAX_PORT:
            raise UsageError(f"--port must be from 0 to {_MAX_PORT}, got {self.port}.")
        counts = {
            "--workers": self.workers,
            "--max-bytes": self.max_bytes,
            "--max-documents": self.max_documents,
        }
        for flag, count in counts.items():
            if count < 1:
                raise UsageError(f"{flag} must be 1 or more, got {count}.")
