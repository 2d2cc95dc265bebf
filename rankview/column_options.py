"""What the user says about the columns of a table, or the features of records."""

import dataclasses
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from rankview.errors import UsageError
from rankview.features import QUERY_NAMES, FeatureConfig, with_log_roles

SIDE_TABLES = ("queries", "documents", "judgments")


def _option(kind: str, meaning: str, default: Any = None, metavar: str | None = None) -> Any:
    """The commands make their options from these. A config takes the place of each "role".

    Those of the kind "log" hold with a config too, and change it.
    """
    return dataclasses.field(
        default=default, metadata={"kind": kind, "help": meaning, "metavar": metavar}
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class ColumnOptions:
    query: str | None = _option(
        "key", "the query id, or A,B for a list for each combination (default: qid, query_id, ...)"
    )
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
    grades: Mapping[str, float] | None = _option(
        "role", "numbers for labels that are words", metavar="WORD=N,..."
    )
    encoder: str | None = _option(
        "role", "add a bi-encoder's similarity of query and document", metavar="MODEL"
    )
    cross_encoder: str | None = _option("role", "add a cross-encoder's score", metavar="MODEL")
    position: str | None = _option("log", "where each document was shown, to correct for its bias")
    group: str | None = _option("log", "what the impressions of one search share")
    time: str | None = _option("log", "when each list was shown, to hold out the latest")
    baseline: str | None = _option("log", "the scores of the ranker to compare with")
    ignore: Sequence[str] = _option("filter", "columns to leave out", ())
    columns: Sequence[str] = _option("file", "names for a table that has no header", (), "A,B,C")
    delimiter: str | None = _option(
        "file", "what separates cells, if not , ; | or tab", metavar="CHAR"
    )
    encoding: str | None = _option(
        "file", "of text files, such as cp1252 (default: utf-8)", metavar="NAME"
    )
    sheet: str | None = _option("file", "of an xlsx file (default: the first)", metavar="NAME")
    queries: str | None = _option("file", "a table of queries, to join by id", metavar="FILE")
    documents: str | None = _option("file", "a table of documents, to join by id", metavar="FILE")
    judgments: str | None = _option("file", "labels, to join by both ids", metavar="FILE")
    unjudged: str | None = _option(
        "file", "the label of a document without a judgment (default: zero)", metavar="{zero,skip}"
    )
    config: FeatureConfig | None = None
    query_texts: tuple[str, ...] | None = None  # In records, what tells apart queries of one id.
    is_scoring: bool = False

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            if field.default == ():
                names = getattr(self, field.name)
                object.__setattr__(
                    self, field.name, (names,) if isinstance(names, str) else tuple(names)
                )
        for name in (*SIDE_TABLES, "encoder", "cross_encoder"):
            if isinstance(path := getattr(self, name), os.PathLike):
                object.__setattr__(self, name, os.fspath(path))
            elif not isinstance(path, str | None):
                raise UsageError(
                    f"{name} must be a path, got a {type(path).__name__}. Save it first."
                )
        if self.unjudged not in (None, "zero", "skip"):
            raise UsageError(f"--unjudged must be zero or skip, got {self.unjudged!r}.")
        if self.unjudged and not self.judgments:
            raise UsageError("--unjudged is about --judgments. Name that file, or leave it out.")
        if self.config and self.given("log"):
            object.__setattr__(self, "config", with_log_roles(self.config, self.given("log")))
        if isinstance(self.query, list | tuple):
            object.__setattr__(self, "query", ",".join(self.query))
        if self.delimiter in ("tab", "\\t"):
            object.__setattr__(self, "delimiter", "\t")
        if self.delimiter is not None and not re.fullmatch(
            r"[\x01-\x09\x0b\x0c\x0e-!#-~]", self.delimiter
        ):
            raise UsageError(
                f"--delimiter must be one ASCII character or tab, got {self.delimiter!r}."
            )
        try:
            "a".encode(self.encoding or "utf-8")
        except LookupError:
            raise UsageError(
                f"There is no encoding {self.encoding!r}. Try cp1252 or utf-16."
            ) from None

    def given(self, *kinds: str) -> dict[str, Any]:
        """The options of these kinds that were set."""
        options = {field.name: getattr(self, field.name) for field in column_options(*kinds)}
        return {name: value for name, value in options.items() if value}

    def under(self, config: FeatureConfig) -> "ColumnOptions":
        """With a config in place of the roles."""
        return ColumnOptions(config=config, **self.given("key", "layout", "filter", "file", "log"))

    @property
    def named(self) -> list[str]:
        keys = [self.label, self.doc_id, self.weight, *self.given("log").values()]
        return [*filter(None, keys), *self.context, *self.text, *self.categorical, *self.ignore]

    @property
    def query_names(self) -> list[str]:
        """What the query column may be called, the best first."""
        if self.query:
            return list(dict.fromkeys([self.query, *map(str.strip, self.query.split(","))]))
        declared = self.config and self.config.query_id
        first = [declared.name, *(declared.made_from or ())] if declared else []
        return [*first, *QUERY_NAMES, "query", "query_text"]

    @property
    def side_tables(self) -> dict[str, str]:
        return {name: getattr(self, name) for name in SIDE_TABLES if getattr(self, name)}

    @property
    def not_inputs(self) -> list[str | None]:
        return [self.label, self.doc_id, self.query, *self.weights, *self.given("log").values()]

    @property
    def weights(self) -> list[str]:
        declared = (
            [f.name for f, _ in self.config.placed() if f.role == "weight"] if self.config else []
        )
        return [*declared, *filter(None, [self.weight])]


def column_options(*kinds: str) -> list[dataclasses.Field[Any]]:
    return [
        field for field in dataclasses.fields(ColumnOptions) if field.metadata.get("kind") in kinds
    ]


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
