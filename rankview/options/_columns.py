"""What the user says about the columns of a table, or the features of records."""

import dataclasses
import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias, TypedDict

from numpy.typing import ArrayLike

from rankview.console import named
from rankview.errors import UsageError
from rankview.features import (
    QUERY_NAMES,
    Expectations,
    FeatureConfig,
    histories_of,
    seconds_in,
    with_labels,
    with_log_roles,
    with_trust,
    worths_in,
    worths_text,
)
from rankview.options._declaration import declare, given_in, options_of
from rankview.options._forms import (
    COLUMN,
    EITHER,
    GRADES,
    NAMES,
    REPEATED,
    SWITCH,
    TEXT_WITH_COMMAS,
)
from rankview.options._tables import Join, as_event_paths, as_history, as_joins, as_recent
from rankview.storage import HeldTable, Input, Path

SIDE_TABLES = ("queries", "documents", "judgments")
OTHER_TABLES = (*SIDE_TABLES, "events", "join")  # All options that name a table.

# Any one ASCII character but NUL, DEL, a line break or the double quote.
_DELIMITER = r"[\x01-\x09\x0b\x0c\x0e-!#-~]"


@dataclasses.dataclass(frozen=True, kw_only=True)
class ColumnOptions:
    """The column options of one command or call, checked and in a normal form.

    The kinds:
      key: names the label or an id.
      layout: says how records are laid out.
      role: says what a column means. A feature config takes the place of all of these.
      log: names a column of a click log. These hold with a config too, and change it.
      trust: makes inputs of columns that look unfit. It too holds with a config, and changes it.
      filter: leaves columns out.
      split: says how lists are held out.
      file: says how to read the files, or names one to join.
    """

    query: str | None = declare(
        "key",
        "the query id, or A,B for a list for each combination (default: qid, query_id, ...)",
        TEXT_WITH_COMMAS,
        metavar="COL",
    )
    label: str | None = declare(
        "key",
        "the label, or several as clicked=1,booked=5 (default: label, relevance, ...)",
        COLUMN,
    )
    doc_id: str | None = declare("key", "the document id (default: doc_id, docid, ...)", COLUMN)
    transposed: bool = declare(
        "layout",
        "SequenceExample feature lists are one Feature with all documents' values",
        SWITCH,
        False,
    )
    context: Sequence[str] = declare("role", "columns that belong to the query", NAMES, ())
    text: Sequence[str] = declare("role", "columns of free text", NAMES, ())
    categorical: Sequence[str] = declare(
        "role", "columns of categories, even if they look like numbers", NAMES, ()
    )
    weight: str | None = declare("role", "a weight for each document or each query", COLUMN)
    pack: bool = declare("role", "store the numeric columns as one vector", SWITCH, False)
    grades: Mapping[str, float] | None = declare(
        "role", "numbers for labels that are words, or for actions", GRADES
    )
    lower_is_better: bool | None = declare(
        "role",
        "the label is a place, such as 1 for the winner (default: ask if it looks so)",
        EITHER,
    )
    encoder: str | None = declare(
        "role", "add a bi-encoder's similarity of query and document", metavar="MODEL"
    )
    cross_encoder: str | None = declare("role", "add a cross-encoder's score", metavar="MODEL")
    query_prompt: str | None = declare(
        "role",
        "what the encoder reads before a query (default: the model's own)",
        metavar="TEXT",
        needs="encoder",
    )
    document_prompt: str | None = declare(
        "role", "the same for a document", metavar="TEXT", needs="encoder"
    )
    history: Sequence[str] = declare(
        "role",
        "add the past clicks by this key as features; repeatable",
        REPEATED,
        (),
        metavar="KEY[,KEY]",
    )
    recent: str | None = declare(
        "role",
        "add what this user or session clicked last as features; or name a column of past ids",
        TEXT_WITH_COMMAS,
        metavar="KEY",
    )
    refresh_every: str | None = declare(
        "role",
        "how often the served counts will be renewed, such as 15min (default: 1d)",
        metavar="TIME",
    )
    plain_keys: bool = declare(
        "role",
        "keep a history's user ids and queries unhashed in the model, for export",
        SWITCH,
        False,
        needs="history",
    )
    position: str | None = declare(
        "log", "where each document was shown, to correct for its bias", COLUMN
    )
    group: str | None = declare("log", "what the impressions of one search share", COLUMN)
    time: str | None = declare("log", "when each list was shown, to hold out the latest", COLUMN)
    baseline: str | None = declare("log", "the scores of the ranker to compare with", COLUMN)
    trust: Sequence[str] = declare(
        "trust",
        "inputs, though they look like a leak, a position, a time or a person's id",
        NAMES,
        (),
    )
    ignore: Sequence[str] = declare("filter", "columns to leave out", NAMES, ())
    split_by: str | None = declare(
        "split",
        "hold out the latest lists, whole searches or single lists (default: the first that fits)",
        choices=("time", "group", "list"),
    )
    shared_ids: str | None = declare(
        "file",
        "whether equal query ids in several files are one list",
        choices=("join", "separate"),
    )
    columns: Sequence[str] = declare(
        "file", "names for a table that has no header", NAMES, (), metavar="A,B,C"
    )
    delimiter: str | None = declare(
        "file", "what separates cells, if not , ; | or tab", metavar="CHAR"
    )
    encoding: str | None = declare(
        "file", "of text files, such as cp1252 (default: utf-8)", metavar="NAME"
    )
    sheet: str | None = declare("file", "of an xlsx file (default: the first)", metavar="NAME")
    queries: Input | None = declare("file", "a table of queries, to join by id", metavar="FILE")
    documents: Input | None = declare("file", "a table of documents, to join by id", metavar="FILE")
    query_columns: Sequence[str] = declare(
        "file", "names for --queries without a header", NAMES, (), metavar="A,B", needs="queries"
    )
    document_columns: Sequence[str] = declare(
        "file", "the same for --documents", NAMES, (), metavar="A,B", needs="documents"
    )
    judgments: Input | None = declare("file", "labels, to join by both ids", metavar="FILE")
    unjudged: str | None = declare(
        "file",
        "the label of a document without a judgment (default: zero)",
        choices=("zero", "skip"),
        needs="judgments",
    )
    raters: str | None = declare(
        "file",
        "how to combine several judgments of one document",
        choices=("mean", "max", "min"),
        needs="judgments",
    )
    events: Sequence[Input] = declare(
        "file",
        "what users did, to join by both ids as labels; repeatable",
        REPEATED,
        (),
        metavar="FILE",
    )
    action: str | None = declare(
        "file", "what each event was, in --events or else in the table", COLUMN
    )
    join: Sequence[Join] = declare(
        "file",
        "any other table, to join by its keys; repeatable",
        REPEATED,
        (),
        metavar="FILE:KEY[,KEY]",
    )
    config: FeatureConfig | None = None
    worths: Mapping[str, float] | None = None  # Of several labels. `label` is then the first.
    query_texts: tuple[str, ...] | None = None  # In records, what tells apart queries of one id.
    is_scoring: bool = False
    fills_gaps: bool = False  # A blank cell is missing, even where the config has no default.
    only_counts: bool = False  # The log is read for its history, under a part of its config.
    expected: Expectations | None = None  # By the model that scores the data.
    columns_option: str = "columns"  # For messages: the option that `columns` came from.

    def __post_init__(self) -> None:
        self._set("history", as_history(self.history))
        self._set("recent", as_recent(self.recent))
        self._set("events", as_event_paths(self.events))
        self._set("join", as_joins(self.join))
        self._make_name_lists_tuples()
        self._make_paths_strings()
        self._check_declarations()
        self._settle_labels()
        if self.events and self.judgments:
            raise UsageError(
                f"{named('events')} and {named('judgments')} both give the labels. Leave one out."
            )
        if self.config and self.given("log"):
            self._set("config", with_log_roles(self.config, self.given("log")))
        if self.config and self.trust and not self.is_scoring:
            self._set("config", with_trust(self.config, self.trust))
        if isinstance(self.query, list | tuple):
            self._set("query", ",".join(self.query))
        if self.delimiter in ("tab", "\\t"):
            self._set("delimiter", "\t")
        self._check_refresh_every()
        self._check_delimiter()
        self._check_encoding()

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> "ColumnOptions":
        """Returns the options for `ColumnKeywords`, whose types are looser than the fields'."""
        return cls(**keywords)

    def given(self, *kinds: str) -> dict[str, Any]:
        """Returns the options of these kinds that were set, by name."""
        given = given_in(self, *kinds)
        if self.worths and "label" in given:
            given["label"] = worths_text(self.worths)
        return {name: value for name, value in given.items() if value or value is False}

    def under(self, config: FeatureConfig) -> "ColumnOptions":
        """Returns these options with a config in place of the roles."""
        kept = self.given("key", "layout", "trust", "filter", "split", "file", "log")
        return ColumnOptions(config=config, **kept)

    @property
    def mentioned(self) -> list[str]:
        """The columns that the options name, except for the query id."""
        labels = self.worths or [self.label]
        singles = [*labels, self.doc_id, self.weight, *self.given("log").values()]
        names = [name for name in singles if name]
        return [*names, *self.of_query, *self.text, *self.categorical, *self.trust, *self.ignore]

    @property
    def query_names(self) -> list[str]:
        """What the query column may be called, the best first."""
        if self.query:
            parts = [part.strip() for part in self.query.split(",")]
            return list(dict.fromkeys([self.query, *parts]))
        declared = []
        query_id = self.config.query_id if self.config else None
        if query_id:
            declared = [query_id.name, *(query_id.made_from or ())]
        return [*declared, *QUERY_NAMES, "query", "query_text"]

    @property
    def query_parts(self) -> list[str]:
        """The columns that `query` names, if it names several."""
        return self.query_names[1:] if self.query else []  # The first is the whole of "A,B".

    @property
    def recent_parts(self) -> list[str]:
        return self.recent.split(",") if self.recent else []

    @property
    def of_query(self) -> list[str]:
        """The columns that are said to belong to the query."""
        return [*self.context, *self.recent_parts]

    @property
    def side_tables(self) -> dict[str, Input]:
        """The path of each table to join, under a title that tells its option."""
        paths = {name: getattr(self, name) for name in SIDE_TABLES}
        paths |= {f"events {number}": path for number, path in enumerate(self.events, 1)}
        paths |= {f"join {number}": join.path for number, join in enumerate(self.join, 1)}
        return {name: path for name, path in paths.items() if path}

    def with_side_paths(self, name_of: Callable[[str], str]) -> "ColumnOptions":
        """Returns the options with another name for each of the `side_tables` that is a file."""

        def moved(path: Any) -> Any:
            return name_of(path) if isinstance(path, str) else path

        return dataclasses.replace(
            self,
            **{name: moved(getattr(self, name)) for name in SIDE_TABLES},
            events=[moved(path) for path in self.events],
            join=[join._replace(path=moved(join.path)) for join in self.join],
        )

    @property
    def has_places(self) -> bool:
        """Whether a table's labels are places, by the option or by the config."""
        label = self.config.label if self.config else None
        return bool(self.lower_is_better or (label and label.lower_is_better))

    @property
    def separates_files(self) -> bool:
        """Whether a query id stands for another list in each file."""
        return self.shared_ids == "separate"

    @property
    def counts_history(self) -> bool:
        """Whether reading a log under these options counts its past clicks."""
        is_declared = bool(self.config and histories_of(self.config))
        return bool(self.history or self.recent or is_declared) and not self.is_scoring

    @property
    def not_inputs(self) -> list[str | None]:
        """The columns that a model must not read, with None for each key that was not named."""
        keys = [self.label, *self.other_labels, self.doc_id, self.query]
        return [*keys, *self.weights, *self.given("log").values()]

    @property
    def other_labels(self) -> list[str]:
        """The labels after the first, by the config or by the option."""
        if self.config and self.config.other_labels:
            return [label.name for label in self.config.other_labels]
        return list(self.worths or ())[1:]

    @property
    def weights(self) -> list[str]:
        """The columns that hold weights, by the config or by the option."""
        names = []
        if self.config:
            names = [
                feature.name for feature, _ in self.config.placed() if feature.role == "weight"
            ]
        if self.weight:
            names.append(self.weight)
        return names

    def check_for_records(self) -> None:
        """Refuses options that only tables can follow, and those that contradict the config."""
        for_tables = [name for name in self.given("role", "file") if name != "text"]
        if for_tables:
            raise UsageError(
                f"{named(for_tables[0])} is for tables. For records, edit the features.yaml that "
                f"`rankview inspect --write-features` writes, and pass {named('features')}."
            )
        if not self.config:
            return
        for name, declared in ((self.label, self.config.label), (self.query, self.config.query_id)):
            if name and (declared is None or declared.name != name):
                raise UsageError(
                    f"The config does not give {name!r} that role. "
                    "Leave the option out, or edit it."
                )

    def _set(self, name: str, value: object) -> None:
        """Sets a field of this frozen instance, while it is being made."""
        object.__setattr__(self, name, value)

    def _settle_labels(self) -> None:
        if worths := worths_in(self.label):
            self._set("worths", worths)
            self._set("label", next(iter(worths)))
            labels = with_labels(self.config or FeatureConfig(), worths)  # It checks them.
            if self.config and not self.is_scoring:
                self._set("config", labels)
        for name in ("events", "action", "judgments", "grades", "lower_is_better"):
            if getattr(self, name) and self.other_labels and not self.is_scoring:
                raise UsageError(
                    f"{named(name)} makes one label, so it does not go with several. To give each "
                    f"action or word its worth, use {named('grades')} and one label."
                )

    def _make_name_lists_tuples(self) -> None:
        """Turns each list of columns into a tuple. A single name is a list of one."""
        for field in dataclasses.fields(self):
            is_name_list = field.default == ()
            if is_name_list:
                names = getattr(self, field.name)
                self._set(field.name, (names,) if isinstance(names, str) else tuple(names))

    def _make_paths_strings(self) -> None:
        for name in (*SIDE_TABLES, "encoder", "cross_encoder"):
            path = getattr(self, name)
            if isinstance(path, os.PathLike):
                self._set(name, os.fspath(path))
            elif isinstance(path, str | HeldTable | None):
                continue
            elif name in SIDE_TABLES:
                self._set(name, HeldTable(f"the table of {name}", path))
            else:
                raise UsageError(
                    f"{name} must be a path, got a {type(path).__name__}. Save it first."
                )

    def _check_declarations(self) -> None:
        for option in options_of(self):
            value = getattr(self, option.name)
            if option.choices and value not in (None, *option.choices):
                *others, last = option.choices
                raise UsageError(
                    f"{named(option.name)} must be {', '.join(others)} or {last}, got {value!r}."
                )
            if value and option.needs and not getattr(self, option.needs):
                raise UsageError(
                    f"{named(option.name)} is about {named(option.needs)}. "
                    "Add that, or leave it out."
                )

    def _check_refresh_every(self) -> None:
        if self.refresh_every is None:
            return
        option = named("refresh_every")
        if not seconds_in(self.refresh_every):
            raise UsageError(
                f"{option} takes a time such as 15min, 6h or 1d, got {self.refresh_every!r}."
            )
        if not (self.history or self.recent or self.config):
            raise UsageError(
                f"{option} is about {named('history')} or {named('recent')}. "
                "Add one, or leave it out."
            )

    def _check_delimiter(self) -> None:
        if self.delimiter is not None and not re.fullmatch(_DELIMITER, self.delimiter):
            raise UsageError(
                f"{named('delimiter')} must be one ASCII character or tab, got {self.delimiter!r}."
            )

    def _check_encoding(self) -> None:
        try:
            "a".encode(self.encoding or "utf-8")
        except LookupError:
            raise UsageError(
                f"There is no encoding {self.encoding!r}. Try cp1252 or utf-16."
            ) from None


Names: TypeAlias = str | Sequence[str]
Table: TypeAlias = Any  # Of pandas, Polars or Arrow. None of them is imported for its type.


class TableKeywords(TypedDict, total=False):
    """The column options as keywords, for editors and type checkers, but for `judgments`."""

    query: Names | ArrayLike | None
    label: str | Mapping[str, float] | ArrayLike | None
    doc_id: str | ArrayLike | None
    transposed: bool
    context: Names
    text: Names
    categorical: Names
    weight: str | ArrayLike | None
    pack: bool
    grades: Mapping[str, float] | None
    lower_is_better: bool | None
    encoder: Path | None
    cross_encoder: Path | None
    query_prompt: str | None
    document_prompt: str | None
    history: str | Sequence[Names]
    recent: Names | None
    refresh_every: str | None
    plain_keys: bool
    position: str | None
    group: str | None
    time: str | None
    baseline: str | None
    trust: Names
    ignore: Names
    split_by: str | None
    shared_ids: str | None
    columns: Names
    delimiter: str | None
    encoding: str | None
    sheet: str | None
    queries: Path | Table | None
    documents: Path | Table | None
    query_columns: Names
    document_columns: Names
    unjudged: str | None
    raters: str | None
    events: Path | Table | None
    action: str | None
    join: str | Sequence[str | tuple[Path | Table, Names]]


class ColumnKeywords(TableKeywords, total=False):
    """All the column options."""

    judgments: Path | Table | None
