"""Finds which column is the query, the label and the document id, and what the others are for."""

from collections.abc import Collection, Mapping, Sequence

from rankview.console import log, named
from rankview.errors import DataError, first_few
from rankview.features import (
    BROUGHT,
    BROUGHT_IDS,
    SIDE_DOCUMENT_NAMES,
    Feature,
    FeatureConfig,
    document_id_aliases,
    document_id_among,
    doubt_about_label,
    first_present,
    folded,
    needed_keys,
    one_id_of,
    unused_name,
)
from rankview.options import ColumnOptions
from rankview.tables.columns._headers import Spellings, require_columns
from rankview.tables.formats._source import Source
from rankview.tables.formats.delimited._delimited import Delimited

WEIGHT_ROLES = ("weight", "list weight")


class ColumnRoles:
    """The role of each column: by the options, else by the config or the file, else by its name."""

    def __init__(self, options: ColumnOptions, declared: Mapping[str, Feature]) -> None:
        self._options = options
        config = options.config or FeatureConfig()
        self._config = config
        self.declared = declared
        self.query: str | None = None  # Found in the first source.
        self.query_parts: Sequence[str] = ()  # If the query id is a combination of columns.
        self.label = options.label or _name_of(config.label)
        self.doc_id = options.doc_id or _name_of(config.document_id)
        self.grades = options.grades or (config.label.grades if config.label else None)
        self.by_column = _roles_in(options)  # The roles other than those three keys.
        # For the columns whose place is known: True if the query's, False if the document's.
        self.in_context = {name: True for name in (*options.of_query, options.group) if name}

    def decisions(self) -> dict[tuple[str, str], object]:
        keys = {"query": self.query, "label": self.label}
        if not self._options.config:  # With one, each file may have its own name for it.
            keys["doc_id"] = self.doc_id
        return {
            **{("key", key): name for key, name in keys.items()},
            **{("role", name): role for name, role in self.by_column.items()},
            **{("place", name): place for name, place in self.in_context.items()},
        }

    def absorb(self, later: "ColumnRoles") -> None:
        self.query = self.query or later.query
        self.query_parts = self.query_parts or later.query_parts
        self.label = self.label or later.label
        self.doc_id = later.doc_id or self.doc_id
        self.by_column = later.by_column | self.by_column
        self.in_context = later.in_context | self.in_context

    def is_ignored(self, name: str) -> bool:
        return self.by_column.get(name) == "ignore"

    def find_query(self, source: Source, names: list[str]) -> None:
        """Finds the query id among the first source's columns, and requires it of later ones."""
        if self.query is None:
            self._find_query_parts(names)
        if self.query_parts:
            require_columns(source, self.query_parts, names)
            return
        wanted = [self.query] if self.query else self._options.query_names
        query = first_present(wanted, names)
        if query is None:
            if len(wanted) == 1:
                require_columns(source, wanted, names)
            raise _no_query(source, names)
        if query in self._options.ignore:
            raise DataError(
                f"{source.locate_header()}: {query!r} is the query id, so it cannot be ignored. "
                f"Take it out of {named('ignore')}, or name another column with {named('query')}."
            )
        self.query = query

    def _find_query_parts(self, names: list[str]) -> None:
        """Finds the columns that the query id is made from, if it has no column of its own."""
        options = self._options
        declared_id = self._config.query_id
        if options.query:
            if options.query not in names:
                self.query_parts = options.query_parts
        elif declared_id and declared_id.made_from:
            is_copy = len(declared_id.made_from) == 1 and declared_id.made_from[0] in names
            if is_copy or declared_id.name not in names:
                self.query_parts = declared_id.made_from
        if self.query_parts:
            self.query = declared_id.name if declared_id else unused_name("qid", names)
            self.in_context |= dict.fromkeys(self.query_parts, True)

    def adopt_roles(self, source: Source, spellings: Spellings) -> None:
        """Takes the roles that a file gives its own columns, where no option says otherwise."""
        options = self._options
        chosen_columns = {
            "weight": options.weight,
            "position": options.position,
            "baseline": options.baseline,
        }
        for name, role in source.roles.items():
            option = "weight" if role in WEIGHT_ROLES else role
            chosen = chosen_columns.get(option)
            if chosen is not None and chosen != name:
                log.warning("%s: --%s is used in place of its own %r.", source.name, option, name)
                role = "ignore"
            if name not in options.mentioned and name not in self.query_parts:
                self.by_column.setdefault(spellings.settle(name), role)

    def adopt_places(self, source: Source, spellings: Spellings) -> None:
        """Takes a file's word on which columns are context, where nothing else has said so."""
        places = {spellings.look_up(name): place for name, place in source.in_context.items()}
        self.in_context = places | self.in_context

    def find_label_and_doc_id(
        self, source: Source, names: list[str], features: Collection[str]
    ) -> None:
        """Looks for these two keys by their usual names, unless they are known.

        One can first appear late, but not after it has been among the `features`.
        """
        if self._options.config or (self.label and self.doc_id):
            return
        taken = {*self._options.mentioned, *self.query_parts, self.query}
        taken |= {name for name, role in self.by_column.items() if role == "numeric"}
        free = [name for name in names if name not in taken and name not in features]
        if not self.doc_id:
            needed = SIDE_DOCUMENT_NAMES if self._options.recent else ()
            self.doc_id = document_id_among([*source.document_names, *needed], free)
        if not self.label:
            self.label = first_present(source.label_names, free)
            # With one name to choose from, the format or the events have settled it.
            if self.label and len(source.label_names) > 1:
                own = [
                    name for name in free if source.origin_of(name) is source.origin_of(self.label)
                ]
                if doubt := doubt_about_label(self.label, own):
                    raise DataError(f"{source.locate_header()}: {doubt}")
            if self.label and folded(self.label) == "rating":  # It is as often a feature.
                log.info(
                    "%r is taken for the label. If it is not, name the label with "
                    f"{named('label')}.",
                    self.label,
                )

    def find_declared_doc_id(self, names: list[str]) -> None:
        """Takes `item_id` for the config's `item_ids`, and for a history's key any usual name."""
        declared = self._config.document_id
        if not declared or self._options.doc_id:
            return
        aliases = [declared.name, one_id_of(declared.name)]
        if declared.name in needed_keys(self._config, are_ids_brought=False):
            aliases = document_id_aliases(declared.name)
        free = [name for name in names if name == declared.name or name not in self.declared]
        self.doc_id = first_present(aliases, free) or declared.name

    def history_keys(self, names: Collection[str]) -> list[str]:
        """Returns the columns that a history needs of a table, which has those `names`."""
        keys = needed_keys(self._config, BROUGHT in names and BROUGHT_IDS in self._config.context)
        columns = [column for name, column in self.feeding_columns().items() if name in keys]
        return [column for column in columns if column != self.query]

    def feeding_columns(self) -> dict[str, str]:
        """Returns the column that feeds each declared one: its namesake, unless it is a key."""
        config = self._config
        keys = (
            (config.query_id, self.query),
            (config.label, self.label),
            (config.document_id, self.doc_id),
        )
        key_columns = {feature.name: column for feature, column in keys if feature and column}
        return {name: key_columns.get(name, name) for name in self.declared}


def _name_of(feature: Feature | None) -> str | None:
    return feature.name if feature else None


def _roles_in(options: ColumnOptions) -> dict[str, str]:
    roles = dict.fromkeys(options.text, "text")
    roles |= dict.fromkeys(options.categorical, "categorical")
    keys = {folded(key) for history in options.history for key in history.split(",")}
    for name in options.ignore:  # A history's key is stored, though the model does not read it.
        roles[name] = "key" if folded(name) in keys else "ignore"
    roles |= dict.fromkeys(options.recent_parts, "key")
    roles |= dict.fromkeys(options.other_labels, "label")
    if options.weight:
        roles[options.weight] = "weight"
    for role, name in options.given("log").items():
        if role != "group":  # That column may have another role too.
            roles[name] = role
    return roles


def _no_query(source: Source, names: list[str]) -> DataError:
    remedy = f"Name it with {named('query')}."
    if isinstance(source, Delimited):
        remedy += f" If the first row is data, name the columns with {named('columns')}."
        if len(names) == 1:
            remedy += f" Name the separator with {named('delimiter')}."
    return DataError(
        f"{source.locate_header()}: no column has a usual name for the query id. "
        f"The columns are: {first_few(names)}. {remedy}"
    )
