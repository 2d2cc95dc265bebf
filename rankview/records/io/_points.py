"""Reads the point that a rule of splitting gives each list of some record files."""

from collections.abc import Iterator

import numpy as np

from rankview.features import FeatureConfig
from rankview.records._splitting import Rule
from rankview.records.io._decoder import BatchDecoder
from rankview.records.io._framing import Record
from rankview.records.io._kinds import read_as_elwc
from rankview.records.io._selecting import sized_batches


def records_with_points(
    files: list[str], config: FeatureConfig, transposed: bool, rule: Rule
) -> Iterator[tuple[list[Record], np.ndarray]]:
    """Yields batches of records, as ELWC under the config, with each record's point."""
    decoder = BatchDecoder(rule.config)
    for records in sized_batches(read_as_elwc(files, config, transposed)):
        yield records, rule.points_of(decoder.decode(records), [record.data for record in records])


def read_points(
    files: list[str], config: FeatureConfig, transposed: bool, rule: Rule
) -> np.ndarray:
    batches = records_with_points(files, config, transposed, rule)
    return np.concatenate([np.zeros(0), *(points for _, points in batches)])
