"""The feature config that follows from a table."""

import dataclasses
import math

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankview._progress import log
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
    with_log_roles,
)
from rankview.records.checks import FeatureSummary, infer_feature
from rankview.tables import _values
from rankview.tables.columns._notes import note_sessions
from rankview.tables.columns._numbered import ENTRIES
from rankview.tables.columns._reading import TableReader
from rankview.tables.lists._grouping import Grouper
from rankview.tables.text_models._models import text_model_features

PACKED = "features"


def context_columns_of(reader: TableReader) -> tuple[list[str], list[str]]:
    """The columns that must be constant within a query, and those that may turn out to be."""
    places = {
        name: False for name, role in reader.roles.items() if role in ("position", "baseline")
    }
    if "list weight" in reader.roles.values():
        places |= {
            name: role == "list weight" for name, role in reader.roles.items() if "weight" in role
        }
    places |= reader.in_context | {str(reader.query): True}
    places |= dict.fromkeys(filter(None, (reader.label, reader.doc_id)), False)
    # LibSVM's numbered features stay with the documents, as every other tool has them.
    open_ = [
        name
        for name, typer in reader.typers.items()
        if name not in places and name != ENTRIES and not name.isdigit() and not typer.is_rounded
    ]
    return [name for name in reader.typers if places.get(name)], open_


def infer_table_config(
    reader: TableReader, grouper: Grouper, required: list[str], is_sparse: bool
) -> tuple[FeatureConfig, str]:
    """The config, and the name under which it stores the query column."""
    query, constants = str(reader.query), grouper.constant_within_queries
    typers = {name: typer for name, typer in reader.typers.items() if name != ENTRIES}
    if empty := [name for name, typer in typers.items() if not typer.present]:
        log.warning("Left out, since every cell is empty: %s.", first_few(empty))
    names = [*(name for name, typer in typers.items() if typer.present), *reader.numbered.names]
    if is_sparse:
        names.sort(key=lambda name: (name.isdigit(), natural_order(name)))
    context: list[Feature] = []
    examples: list[Feature] = []
    label, shared = None, set(required)
    for name in names:
        if name == reader.label:
            dtype, grades = typers[name].dtype, reader.grades
            label = Feature(
                name,
                dtype,
                grades=grades
                and {word: int(g) if dtype == "int64" else g for word, g in grades.items()},
            )
        elif name != query:
            feature = _feature(name, reader, grouper.rows, is_sparse and name.isdigit())
            place = (
                context
                if name in shared or _is_context(constants.get(name), grouper.rows)
                else examples
            )
            place.insert(0 if name == reader.doc_id else len(place), feature)
    query_id = query
    if reader.roles.get(query) == "text" or _is_words(reader, constants[query], examples):
        query_id = unused_name("qid", names)
        context.insert(0, Feature(query, "string", role="text"))
    context.insert(
        0, Feature(query_id, "string", length=1, role="id", made_from=reader.query_parts or None)
    )
    if reader.options.pack:
        examples = _packed(examples, reader, unused_name(PACKED, names))
    if not reader.query_parts:
        note_sessions(
            query, (feature.name for feature in examples if feature.name != reader.doc_id)
        )
    list_size = unused_name(str(FeatureConfig.list_size), names)
    examples += text_model_features(reader.options, context, examples)
    config = FeatureConfig(context, examples, label, list_size)
    group = query_id if reader.options.group == query else reader.options.group
    return with_log_roles(config, {"group": group}) if group else config, query_id


def _is_words(reader: TableReader, queries: pa.Array, examples: list[Feature]) -> bool:
    """Whether the query id is the query's own words, which the documents' text should match."""
    name, share = str(reader.query), _values.mask(pc.match_substring(queries, " ")).mean()
    if reader.query_parts or name in reader.roles:
        return False
    if looks_like_id(name) or not looks_like_text(name, share):
        return False
    has_letters = pc.any(pc.match_substring_regex(queries, r"[^\d\s.-]")).as_py()
    return has_letters and (share > 0 or any(feature.role == "text" for feature in examples))


def _is_context(values: pa.Array | None, rows: int) -> bool:
    """`values` has one for each list, if the column is constant within each."""
    if values is None or rows == len(values):
        return False
    # A column that never changes at all says nothing about where it belongs.
    return len(values) == 1 or bool(
        _values.differs(values, values.take(np.zeros(len(values), int))).any()
    )


def _feature(name: str, reader: TableReader, rows: int, is_sparse: bool) -> Feature:
    if name in reader.numbered.names and reader.roles.get(name) not in LOG_ROLES:
        return Feature(name, "float32", 0.0, 1)
    typer, role = reader.typers[name], reader.roles.get(name)
    if role in LOG_ROLES:
        return log_feature(name, str(role), typer.dtype)
    if role == "unretrieved":
        return Feature(name, "float32", role=role)
    if role in ("weight", "list weight"):
        return Feature(name, "float32", 1.0, 1, role="weight")
    if is_sparse and typer.dtype == "float32":
        return Feature(name, "float32", math.nan if typer.has_gaps else 0.0, 1)
    if name == reader.doc_id or (name in reader.query_parts and not role and looks_like_id(name)):
        role = "id"
    seen = FeatureSummary(
        typer.dtype,
        list(typer.lengths),
        typer.is_list,
        is_complete=typer.present == rows,
        share_with_spaces=typer.with_spaces / typer.present,
        lowest=typer.lowest,
    )
    return infer_feature(name, seen, role)


def _packed(examples: list[Feature], reader: TableReader, name: str) -> list[Feature]:
    def fits(feature: Feature) -> bool:
        typer = reader.typers[feature.name]
        is_exact = feature.dtype == "float32" or not typer.is_large
        return feature.role == "numeric" and not typer.is_list and is_exact

    members = list(filter(fits, examples))
    if not members:
        return examples
    vector = Feature(name, "float32", length=len(members), columns=[f.name for f in members])
    if any(member.default_value not in (None, 0) for member in members):
        vector = dataclasses.replace(vector, default_value=math.nan)
    return [*(feature for feature in examples if not fits(feature)), vector]
