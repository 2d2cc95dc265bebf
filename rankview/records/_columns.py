"""What the user says about the columns of a table, or the features of records."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from rankview.features import FeatureConfig
from rankview.records._names import QUERY_NAMES


def _option(kind: str, meaning: str, default: Any = None) -> Any:
    """The commands make their options from these. A config takes the place of each "role"."""
    return dataclasses.field(default=default, metadata={"kind": kind, "help": meaning})


@dataclasses.dataclass(frozen=True, kw_only=True)
class Columns:
    query: str | None = _option("key", "the query id (default: qid, query_id, ...)")
    label: str | None = _option("key", "the label (default: label, relevance, ...)")
    doc_id: str | None = _option("key", "the document id (default: doc_id, docid, ...)")
    transposed: bool = _option(
        "layout", "SequenceExample feature lists are one Feature with all documents' values", False
    )
    context: Sequence[str] = _option("role", "columns that belong to the query", ())
    text: Sequence[str] = _option("role", "columns of free text", ())
    categorical: Sequence[str] = _option(
        "role", "columns of categories, even if they look like numbers", ()
    )
    weight: str | None = _option("role", "a weight for each document or each query")
    pack: bool = _option("role", "store the numeric columns as one vector", False)
    ignore: Sequence[str] = _option("filter", "columns to leave out", ())
    config: FeatureConfig | None = None
    reports_extra_columns: bool = True

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            if field.default == ():
                names = getattr(self, field.name)
                object.__setattr__(
                    self, field.name, (names,) if isinstance(names, str) else tuple(names)
                )

    def given(self, *kinds: str) -> dict[str, Any]:
        """The options of these kinds that were set."""
        options = {field.name: getattr(self, field.name) for field in column_options(*kinds)}
        return {name: value for name, value in options.items() if value}

    def under(self, config: FeatureConfig) -> "Columns":
        """With a config in place of the roles."""
        return Columns(config=config, **self.given("key", "layout", "filter"))

    @property
    def named(self) -> list[str]:
        keys = [self.query, self.label, self.doc_id, self.weight]
        return [*filter(None, keys), *self.context, *self.text, *self.categorical, *self.ignore]

    @property
    def query_names(self) -> list[str]:
        """What the query column may be called, the best first."""
        declared = [self.config.query_id.name] if self.config and self.config.query_id else []
        return [self.query] if self.query else [*declared, *QUERY_NAMES, "query"]


def column_options(*kinds: str) -> list[dataclasses.Field[Any]]:
    return [field for field in dataclasses.fields(Columns) if field.metadata.get("kind") in kinds]
