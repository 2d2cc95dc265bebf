"""A model file of each format version must score for ever as it did when it was written.

A file does not list its signals, so any change to them shows here. Such a change needs a new format
version, under which the old files keep their old signals. Never write these files again.
"""

import json
from pathlib import Path

import pytest

from rankview.model import read_model
from rankview.records import BatchDecoder, read_records

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("version", [1])
def test_stored_model_gives_the_scores_that_it_gave(version):
    model = read_model(str(STORED / f"model-{version}.zip"))
    records = list(read_records(str(STORED / f"lists-{version}.tfrecord.gz")))
    expected = json.loads((STORED / f"scores-{version}.json").read_text())
    scores = model.scores(BatchDecoder(model.config).decode(records))
    assert scores.tolist() == pytest.approx(expected, abs=1e-5)
