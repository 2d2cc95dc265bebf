"""Tells the three kinds of record apart, and presents them all as ELWC."""

import itertools
from collections.abc import Iterable, Iterator

from rankview.errors import UsageError, suggest
from rankview.features import FeatureConfig
from rankview.records import _native
from rankview.records.io._compression import Buffer, OnRead
from rankview.records.io._framing import Damage, Record, records_and_damage, sound_records

ELWC, SEQUENCE_EXAMPLE, EXAMPLE = KINDS = ("elwc", "sequence_example", "example")
KIND_TITLES = {ELWC: "ELWC", SEQUENCE_EXAMPLE: "SequenceExample", EXAMPLE: "Example"}
TRANSPOSED_HINT = (
    "If each feature list is one Feature with the values of all documents, pass --transposed "
    "(transposed=True)."
)
UNEVEN_REMEDY = (
    "Write an empty Feature for a step without a value, or declare only the lists that align."
)
_SAMPLE_RECORDS, _SAMPLE_BYTES = 32, 2**18


def kind_number(kind: str) -> int:
    if kind not in KINDS:
        raise UsageError(f"There is no record kind {kind!r}. {suggest(kind, KINDS)}")
    return KINDS.index(kind)


def likely_kinds(records: Iterable[Buffer]) -> list[str]:
    """The kinds that most of the records fit. More than one means that they are ambiguous."""
    masks = [_native.likely_kinds(record) for record in records]
    votes = {kind: sum(mask >> bit & 1 for mask in masks) for bit, kind in enumerate(KINDS)}
    # An Example is also a SequenceExample without steps, so it is the better guess of the two.
    return [
        kind for kind in (ELWC, EXAMPLE, SEQUENCE_EXAMPLE) if votes[kind] == max(votes.values())
    ]


def first_records(path: str) -> list[Buffer]:
    """The first sound records of a file."""
    return _payloads(_first(records_and_damage(path)))


def _payloads(items: list[Record | Damage]) -> list[Buffer]:
    return [item.data for item in items if isinstance(item, Record)]


def _first(items: Iterator[Record | Damage]) -> list[Record | Damage]:
    """Enough records for a vote on their kind that one odd record cannot win."""
    first = []
    for item in itertools.islice(items, _SAMPLE_RECORDS):
        first.append(item)
        if item.offset > _SAMPLE_BYTES and len(_payloads(first)) >= 3:
            break
    return first


def file_kind(path: str) -> str:
    return likely_kinds(first_records(path))[0]


def widths_of(config: FeatureConfig | None) -> dict[str, int] | None:
    """The feature lists that a config reads, and how many stored values a document has in each."""
    if config is None:
        return None
    return {
        feature.name: 1 if feature.bytes_of else feature.length or 1
        for feature in config.per_document()
    }


def to_elwc(
    record: Record, kind: str, widths: dict[str, int] | None, transposed: bool
) -> tuple[Record, str]:
    """The record as ELWC, and which of its feature lists differ in length, if any do."""
    if kind == ELWC:
        return record, ""
    try:
        data, uneven = _native.to_elwc(record.data, kind_number(kind), widths, transposed)
    except _native.Fault as fault:
        raise record.error(fault.args[0]) from None
    return record._replace(data=data), uneven


def read_as_elwc(
    files: Iterable[str],
    config: FeatureConfig | None,
    transposed: bool = False,
    on_read: OnRead | None = None,
) -> Iterator[Record]:
    """The records of files of any kind, as ELWC. A flat Example is a list of one document."""
    widths = widths_of(config)
    for path in files:
        items = records_and_damage(path, on_read)
        first = _first(items)
        kind = likely_kinds(_payloads(first))[0]
        for stored in sound_records(path, itertools.chain(first, items)):
            record, uneven = to_elwc(stored, kind, widths, transposed)
            if uneven:
                raise record.error(f"{uneven}. {UNEVEN_REMEDY}")
            yield record
