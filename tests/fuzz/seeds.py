"""Writes the fuzzer's first inputs: one record of each kind, and a framed file."""

import sys
from pathlib import Path

import rankview
from rankview import Feature

row = {
    "i": [1, -2],
    "f": [1.0, 2.0],
    "s": ["a b"],
    "y": 1.0,
    "a longer name of one float": 2.0,
    "v": [3.0],
    "h": b"1234",
    "b": b"5678",
}
types = {"i": "int64", "s": "string", "h": "string", "b": "string"}
config = rankview.FeatureConfig(
    [Feature("q", "string"), Feature("c", "int64")],
    [Feature(name, types.get(name, "float32")) for name in row],
)
context = {"q": "é", "c": [7]}
records = [
    rankview.serialize_elwc(config, [row, {"y": 0.0}], context=context),
    rankview.serialize_elwc(config, [{"y": 1.0}, row, {"y": 2.0, "s": ["ab"] * 12}]),
    rankview.serialize_sequence_example(config, [row], context=context),
    rankview.serialize_sequence_example(config, [row, row], context=context),
    rankview.serialize_example(config, row),
]
inner = rankview.serialize_example(config, row)
outer = {"serialized_examples": [inner, inner], "serialized_context": [inner]}
outer_config = rankview.FeatureConfig([], [Feature(name, "string") for name in outer])
records.append(rankview.serialize_example(outer_config, outer))
rankview.write_records(Path(sys.argv[1], "framed"), records, overwrite=True)
for number, record in enumerate(records):
    Path(sys.argv[1], f"record-{number}").write_bytes(record)
