"""The queries and the events of User Behavior Insights (UBI), version 1.3."""

import pyarrow as pa

from rankview._progress import log
from rankview.column_options import ColumnOptions
from rankview.errors import first_few
from rankview.features import LABEL_NAMES, FeatureConfig, first_present
from rankview.tables.formats._source import Source

ACTION = "action_name"
OBJECT_ID = "event_attributes.object.object_id"
_HIT_IDS = "query_response_hit_ids"
_ON_SCREEN = "event_attributes.position."
_ORDINAL = f"{_ON_SCREEN}ordinal"


def are_ubi_events(source: Source, label: str) -> bool:
    """Tells raw events from a table that someone has made of them, which has its labels."""
    if not source.mentions(ACTION) or not source.mentions(OBJECT_ID):
        return False
    return not source.has_header or not any(map(source.mentions, [label, *LABEL_NAMES]))


def with_plain_names(table: pa.Table, source: Source, options: ColumnOptions) -> pa.Table:
    """Calls UBI's document id `doc_id` and its ordinal `position`, unless the user names them."""
    header = table.column_names
    if _HIT_IDS not in header and OBJECT_ID not in header:
        return table
    config = options.config or FeatureConfig()
    declared_id = config.document_id
    declared_position = config.with_role("position")
    doc_id = options.doc_id or (declared_id.name if declared_id else "doc_id")
    position = options.position or (declared_position.name if declared_position else "position")

    named = [*options.named, *(feature.name for feature, _ in config.placed())]
    new_names = {_HIT_IDS: doc_id, OBJECT_ID: doc_id, _ORDINAL: position}
    for old, new in new_names.items():
        is_free = "." not in new and not first_present([new], header)
        if old in header and old not in named and is_free:
            header = [new if name == old else name for name in header]
            if old == _ORDINAL:
                source.roles[new] = "position"
    on_screen = [name for name in header if name.startswith(_ON_SCREEN) and name not in named]
    if on_screen and not any(name in source.roles for name in on_screen):
        log.info(
            "%s: left out, since they tell the position: %s.", source.name, first_few(on_screen)
        )
    source.roles |= dict.fromkeys(on_screen, "ignore")
    return table.rename_columns(header).drop(on_screen)
