"""What a saved `Ranker` keeps beside its model: its options, and the columns that it was given."""

import dataclasses
import json
from typing import Any

from rankview.evaluation import Evaluation

NOTES_PATH = "assets.extra/ranker.json"


@dataclasses.dataclass(frozen=True)
class Notes:
    """A run's model has the defaults."""

    options: dict[str, Any] = dataclasses.field(default_factory=dict)
    file_options: dict[str, Any] = dataclasses.field(default_factory=dict)
    evaluation: Evaluation = dataclasses.field(default_factory=Evaluation)
    columns: list[str] | int | None = None  # For a matrix, how many.

    def to_bytes(self) -> bytes:
        """An option that holds a table or a config is left out."""
        stored = {
            "options": _plain_among(self.options),
            "file_options": _plain_among(self.file_options),
            "evaluation": dataclasses.asdict(self.evaluation),
            "columns": self.columns,
        }
        return json.dumps(stored, indent=2).encode()

    @classmethod
    def among(cls, files: dict[str, bytes]) -> "Notes":
        if NOTES_PATH not in files:
            return cls()
        stored = json.loads(files[NOTES_PATH])
        return cls(**stored | {"evaluation": Evaluation(**stored["evaluation"])})


def _plain_among(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if _is_plain(value)}


def _is_plain(value: Any) -> bool:
    if isinstance(value, dict):  # One with lists would be a table.
        return all(isinstance(item, str | int | float) for item in (*value, *value.values()))
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, str | int | float)
