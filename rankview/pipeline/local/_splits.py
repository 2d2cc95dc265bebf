"""From the record files of some spans to the lists of train, eval and test.

Plain ELWC files at hand are selected from where they are. Any others are copied into the cache
first, since each step would otherwise download, inflate or convert them again.
"""

import contextlib
import functools
import os
from collections.abc import Iterator, Mapping

from rankview import storage
from rankview.console import log
from rankview.features import FeatureConfig
from rankview.options import ColumnOptions
from rankview.pipeline.local._span_tables import RecordWindow, SpanKeys
from rankview.pipeline.local._step_cache import StepCache, step_line, title_with_span
from rankview.pipeline.local._window import Span
from rankview.records import Division, Lists, Splits, joined_splits, splitting_config, write_records
from rankview.steps import all_files, ingest, plan_division
from rankview.tables import are_elwc

_SPLITS = ("train", "eval", "test")


def lists_of(spans: RecordWindow, config: FeatureConfig, transposed: bool) -> Splits:
    """Returns the lists of each group, over all spans."""
    return joined_splits(
        {group: Lists.in_files(files, config, transposed, span) for group, files in groups.items()}
        for span, groups in spans.items()
    )


def choose_division(groups: Splits, config: FeatureConfig, split_by: str | None) -> Division | None:
    """Chooses the eval lists, unless the user has, and says by which rule."""
    division = plan_division(groups, config, split_by)
    if division:
        log.info("%s", division.sentence)
    return division


def select_splits(groups: Splits, division: Division | None) -> Splits:
    divided = groups["train"].divided(division) if division else {}
    return _in_order({**groups, **divided})


def ingest_spans(
    spans: RecordWindow,
    keys: SpanKeys,
    division: Division | None,
    config: FeatureConfig,
    train: Lists,
    cache: StepCache,
) -> dict[Span, str]:
    """Copies the record files of each span, and returns the folders that hold their splits.

    `train` is the lists of that group in all these spans.
    """
    columns = ColumnOptions(transposed=train.transposed)
    folders = {}
    for span, groups in spans.items():
        # ELWC is copied as it is, so a new feature need not make it copy old spans again.
        own_config = splitting_config(config) if are_elwc(all_files(groups), config) else config
        own_division = division
        if division and division.rule.by == "time":  # Nor need a cut that has moved past them.
            times = train.of_span(span).point_sample(division.rule)
            own_division = division.for_times(times.ends)
        key = (keys[span], own_division, own_config, columns)
        work = functools.partial(ingest, groups, own_division, own_config, columns)
        folders[span] = cache.run(title_with_span("Ingest", span), "ingested", key, work)
    return folders


def splits_in(folders: Mapping[Span, str]) -> Splits:
    """Returns the lists that `ingest_spans` has written."""
    by_span = [
        {
            split: Lists.in_files(storage.files_in(os.path.join(folder, split)), span=span)
            for split in storage.names_in(folder)
            if split in _SPLITS
        }
        for span, folder in folders.items()
    ]
    return _in_order(joined_splits(by_span))


@contextlib.contextmanager
def ready_to_deal(lists: Lists) -> Iterator[Lists]:
    """Yields the lists themselves, or else a plain local copy."""
    if lists.can_be_dealt():
        yield lists
        return
    with storage.scratch_folder(in_memory=False) as scratch:
        copy = os.path.join(scratch, "lists.tfrecord")
        with step_line("Copy"):
            write_records(copy, (record.data for record in lists.records()))
        yield Lists.in_files([copy])


def _in_order(splits: Splits) -> Splits:
    return {split: splits[split] for split in _SPLITS if split in splits}
