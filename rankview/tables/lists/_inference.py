"""Infers the feature config that follows from a table."""

import dataclasses
import math
from collections.abc import Mapping

import numpy as np
import pyarrow.compute as pc

from rankview.console import log
from rankview.errors import first_few
from rankview.features import (
    LOG_ROLES,
    Feature,
    FeatureConfig,
    log_feature,
    looks_like_id,
    looks_like_text,
    natural_order,
    unused_name,
    with_labels,
    with_log_roles,
    with_trust,
)
from rankview.records import ListBatch
from rankview.records.checks import SAMPLE_LISTS, FeatureSummary, infer_feature, with_found_roles
from rankview.tables import _values
from rankview.tables.columns._column_typer import ColumnTyper
from rankview.tables.columns._keys import refuse_places
from rankview.tables.columns._numbered import ENTRIES
from rankview.tables.columns._roles import WEIGHT_ROLES, ColumnRoles
from rankview.tables.columns._table_reader import TableReader
from rankview.tables.formats._source import RISE_TIMES, RISES
from rankview.tables.lists._decoded import first_batch
from rankview.tables.lists._grouped import Grouped
from rankview.tables.lists._mixed_lists import refuse_merged_searches, session_columns
from rankview.tables.text_models._models import text_model_features

_PACKED_NAME = "features"
_SAMPLE_ROWS = 2**20
_NEVER_STORED = (ENTRIES, RISE_TIMES, RISES)


def context_columns_of(reader: TableReader) -> tuple[list[str], list[str]]:
    """Returns the columns that must be constant within a query, and those that may turn out so."""
    in_context = _known_places(reader.roles)
    required = []
    candidates = []
    for name, typer in reader.typers.items():
        # LibSVM's numbered features stay with the documents, as every other tool has them.
        is_numbered = name == ENTRIES or name.isdigit()
        if in_context.get(name):
            required.append(name)
        elif name not in in_context and not is_numbered and not typer.is_rounded:
            candidates.append(name)
    return required, candidates


def _known_places(roles: ColumnRoles) -> dict[str, bool]:
    """Tells whether a column is context, for those whose values have no say in that."""
    in_context = {}
    has_list_weight = "list weight" in roles.by_column.values()
    for name, role in roles.by_column.items():
        if role in ("position", "baseline", "label"):
            in_context[name] = False
        elif has_list_weight and role in WEIGHT_ROLES:
            in_context[name] = role == "list weight"
    in_context |= roles.in_context
    in_context[str(roles.query)] = True
    for key in (roles.label, roles.doc_id):
        if key:
            in_context[key] = False
    return in_context


def infer_table_config(
    reader: TableReader, lists: Grouped, required: list[str], is_sparse: bool
) -> tuple[FeatureConfig, str]:
    """Returns the config, and the name under which it stores the query column.

    The `required` columns go into the context. `is_sparse` says that every source was.
    """
    roles = reader.roles
    options = reader.options
    query = str(roles.query)
    names = _stored_names(reader, is_sparse)
    label = None
    if roles.label in names:
        label = _label_feature(roles.label, reader.typers[roles.label].dtype, roles.grades)
        label = dataclasses.replace(label, lower_is_better=options.has_places)
        if options.lower_is_better is None and not roles.grades:
            _refuse_places(label, lists)
    feature_names = [name for name in names if name not in (query, roles.label)]
    context, examples = _place_features(feature_names, reader, lists, required, is_sparse)

    query_id = query
    made_from = roles.query_parts or None
    if _is_query_text(roles, lists, examples):
        # The column is stored twice, as an id and as text.
        query_id = unused_name("qid", [*names, *options.ignore])
        context.insert(0, Feature(query, "string", role="text"))
        if options.query:  # Without this, scoring would look for an id by its usual names.
            made_from = [query]
    context.insert(0, Feature(query_id, "string", length=1, role="id", made_from=made_from))

    list_size = unused_name(str(FeatureConfig.list_size), names)
    config = FeatureConfig(context, examples, label, list_size)
    if options.worths:
        config = with_labels(config, options.worths)
    if options.group:
        group = query_id if options.group == query else options.group
        config = with_log_roles(config, {"group": group})
    config = _with_roles_of_log(config, reader, lists)

    examples = list(config.examples)
    if options.pack:
        examples = _packed(examples, reader.typers, unused_name(_PACKED_NAME, names))
    examples += text_model_features(options, list(config.context), examples)
    return dataclasses.replace(config, examples=examples), query_id


def _with_roles_of_log(config: FeatureConfig, reader: TableReader, lists: Grouped) -> FeatureConfig:
    """Returns the config without inputs that a model should not read, unless they are trusted."""

    def read_sample(part: FeatureConfig) -> ListBatch:
        return first_batch(lists, part, SAMPLE_LISTS)

    sessions = [] if reader.roles.query_parts else session_columns(config)
    if sessions and not lists.has_places:
        as_stored = [Feature(name, reader.typers[name].dtype) for name in sessions]
        sample = read_sample(FeatureConfig(examples=as_stored, list_size=None))
        is_named = bool(reader.options.query)
        refuse_merged_searches(lists.first_source.name, str(reader.roles.query), sample, is_named)
    return with_found_roles(
        with_trust(config, reader.options.trust), read_sample, reader.date_columns
    )


def _stored_names(reader: TableReader, is_sparse: bool) -> list[str]:
    """Returns the columns and numbered features that have values, and warns of the others."""
    typers = {name: typer for name, typer in reader.typers.items() if name not in _NEVER_STORED}
    if empty := [name for name, typer in typers.items() if not typer.present]:
        log.warning("Left out, since every cell is empty: %s.", first_few(empty))
    names = [name for name, typer in typers.items() if typer.present]
    names += reader.numbered.names
    if is_sparse:
        names.sort(key=lambda name: (name.isdigit(), natural_order(name)))
    return names


def _label_feature(name: str, dtype: str, grades: Mapping[str, float] | None) -> Feature:
    if grades and dtype == "int64":
        grades = {word: int(grade) for word, grade in grades.items()}
    return Feature(name, dtype, grades=grades)


def _refuse_places(label: Feature, lists: Grouped) -> None:
    config = FeatureConfig(label=label, list_size=None)
    sample = first_batch(lists, config, SAMPLE_LISTS)
    labels = np.split(sample.labels, sample.document_splits[1:-1])
    refuse_places(labels, f"{lists.first_source.name}: in each list, {label.name!r}")


def _place_features(
    names: list[str], reader: TableReader, lists: Grouped, required: list[str], is_sparse: bool
) -> tuple[list[Feature], list[Feature]]:
    """Returns the features of the context and of the documents. The document id comes first."""
    context: list[Feature] = []
    examples: list[Feature] = []
    required_names = set(required)
    for name in names:
        feature = _infer_feature(name, reader, lists.row_count, is_sparse and name.isdigit())
        is_context = name in required_names or _suggests_context(name, lists)
        place = context if is_context else examples
        if name == reader.roles.doc_id:
            place.insert(0, feature)
        else:
            place.append(feature)
    return context, examples


def _suggests_context(name: str, lists: Grouped) -> bool:
    """Tells whether a column's values show that it belongs to the query."""
    if name not in lists.constants or lists.list_count == lists.row_count:
        return False
    # A column that never changes at all says nothing about where it belongs.
    return lists.list_count == 1 or lists.constants[name]


def _is_query_text(roles: ColumnRoles, lists: Grouped, examples: list[Feature]) -> bool:
    """Tells whether the query id is the query's own words, which documents' text should match."""
    name = str(roles.query)
    if name in roles.by_column:
        return roles.by_column[name] == "text"
    if roles.query_parts or looks_like_id(name):
        return False
    queries = lists.even_sample([name], _SAMPLE_ROWS).context[name]
    share_with_spaces = _values.mask(pc.match_substring(queries, " ")).mean()
    if not looks_like_text(name, share_with_spaces):
        return False
    has_letters = pc.any(pc.match_substring_regex(queries, r"[^\d\s.-]")).as_py()
    documents_have_text = any(feature.role == "text" for feature in examples)
    return has_letters and (share_with_spaces > 0 or documents_have_text)


def _infer_feature(name: str, reader: TableReader, row_count: int, is_sparse: bool) -> Feature:
    """Returns the feature for one column, by its role or else by its values."""
    roles = reader.roles
    role = roles.by_column.get(name)
    if role in LOG_ROLES:
        return log_feature(name, str(role), reader.typers[name].dtype)
    if name in reader.numbered.names:
        return Feature(name, "float32", default_value=0.0, length=1)
    if role == "label":
        return Feature(name, reader.typers[name].dtype, role=role)
    if role == "key":
        return Feature(name, "string", role=role)
    if role == "unretrieved":
        return Feature(name, "float32", role=role)
    if role in WEIGHT_ROLES:
        return Feature(name, "float32", default_value=1.0, length=1, role="weight")
    typer = reader.typers[name]
    if is_sparse and typer.dtype == "float32":
        return Feature(name, "float32", default_value=math.nan if typer.has_gaps else 0.0, length=1)
    is_id_in_query = name in roles.query_parts and not role and looks_like_id(name)
    if name == roles.doc_id or is_id_in_query:
        role = "id"
    summary = FeatureSummary(
        typer.dtype,
        list(typer.lengths),
        typer.is_list,
        is_complete=typer.present == row_count,
        share_with_spaces=typer.with_spaces / typer.present,
        lowest=typer.numbers.lowest,
    )
    return infer_feature(name, summary, role)


def _packed(examples: list[Feature], typers: Mapping[str, ColumnTyper], name: str) -> list[Feature]:
    """Returns the features with one vector in place of the single numbers that float32 can hold."""
    members = []
    others = []
    for feature in examples:
        typer = typers[feature.name]
        is_exact = feature.dtype == "float32" or not typer.numbers.is_large
        if feature.role == "numeric" and not typer.is_list and is_exact and not feature.trusted:
            members.append(feature)
        else:
            others.append(feature)
    if not members:
        return examples
    columns = [member.name for member in members]
    vector = Feature(name, "float32", length=len(members), columns=columns)
    if any(member.default_value not in (None, 0) for member in members):
        vector = dataclasses.replace(vector, default_value=math.nan)
    return [*others, vector]
