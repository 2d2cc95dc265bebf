"""The feature config that follows from a table."""

import dataclasses
import math

import numpy as np

from rankview._progress import log
from rankview.errors import some
from rankview.features import Feature, FeatureConfig
from rankview.records import Seen, infer_feature, natural_order, unused_name
from rankview.tables import _values
from rankview.tables._grouping import Grouper
from rankview.tables._reading import TableReader

PACKED = "features"


def context_candidates(reader: TableReader) -> list[str]:
    """LibSVM's numbered features stay with the documents, as every other tool has them."""
    settled = (reader.query, reader.label, reader.doc_id, *reader.options.context)
    return [name for name in reader.typers if name not in settled and not name.isdigit()]


def infer_table_config(
    reader: TableReader, grouper: Grouper, is_sparse: bool
) -> tuple[FeatureConfig, str]:
    """The config, and the name under which it stores the query column."""
    options, query = reader.options, str(reader.query)
    names = [name for name, typer in reader.typers.items() if typer.present]
    if empty := [name for name in reader.typers if name not in names]:
        log.warning("Left out, since every cell is empty: %s.", some(empty))
    if is_sparse:
        names.sort(key=lambda name: (name.isdigit(), natural_order(name)))
    query_id = unused_name("qid", names) if query in options.text else query
    context = [Feature(query_id, "string", length=1, role="id")]
    examples: list[Feature] = []
    label = None
    for name in names:
        if name == reader.label:
            label = Feature(name, reader.typers[name].dtype)
        elif name != query_id:
            feature = _feature(name, reader, grouper.rows, is_sparse and name.isdigit())
            place = context if _is_context(name, reader, grouper) else examples
            place.insert(0 if name == reader.doc_id else len(place), feature)
    if options.pack:
        examples = _packed(examples, reader, unused_name(PACKED, names))
    list_size = unused_name(str(FeatureConfig.list_size), names)
    return FeatureConfig(context, examples, label, list_size), query_id


def _is_context(name: str, reader: TableReader, grouper: Grouper) -> bool:
    if name in (reader.query, *reader.options.context):
        return True
    values = grouper.constant_within_queries.get(name)
    if values is None or grouper.rows == len(values):
        return False
    # A column that never changes at all says nothing about where it belongs.
    return len(values) == 1 or bool(
        _values.differs(values, values.take(np.zeros(len(values), int))).any()
    )


def _feature(name: str, reader: TableReader, rows: int, is_sparse: bool) -> Feature:
    typer, options = reader.typers[name], reader.options
    if name == options.weight:
        return Feature(name, "float32", 1.0, 1, role="weight")
    if is_sparse and typer.dtype == "float32":
        return Feature(name, "float32", 0.0, 1)
    roles = dict.fromkeys(options.text, "text") | dict.fromkeys(options.categorical, "categorical")
    seen = Seen(
        typer.dtype,
        list(typer.lengths),
        typer.is_list,
        is_complete=typer.present == rows,
        share_with_spaces=typer.with_spaces / typer.present,
        lowest=typer.lowest,
    )
    return infer_feature(name, seen, "id" if name == reader.doc_id else roles.get(name))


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
