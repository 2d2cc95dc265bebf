"""What a model keeps about its training data, for the gates that it will meet."""

import functools
import hashlib
import json
import os
import zlib

import numpy as np

from rankview import cluster, storage
from rankview.evaluation import Evaluation, ScoringModel, permutation_importance, training_profile
from rankview.exports import BEFORE_REFIT_PATH, PROFILE_PATH
from rankview.features import FeatureConfig, histories_of, to_yaml
from rankview.learners import Training, scorer_digest
from rankview.options import given_in
from rankview.records import Lists, Splits, read_fingerprints
from rankview.releases import Origin, write_origin
from rankview.serving import KnownLists

_MAX_KNOWN_LISTS = 10_000_000  # The last ones, which a later eval split is most likely to have.


def describe_training(
    ranker: ScoringModel,
    splits: Splits,
    training: Training,
    evaluation: Evaluation,
    folder: str,
    is_refitted: bool,
) -> None:
    """Adds the profile, the origin and the known lists to a model's folder."""
    _save_known_lists(splits, ranker.config, folder, is_refitted)
    importance = permutation_importance(ranker, splits["eval"], evaluation)
    profile = training_profile(ranker, splits, importance)
    storage.write_text(os.path.join(folder, PROFILE_PATH), json.dumps(profile.to_json()))

    lists, fingerprint = _count_and_hash(splits["train"] + splits["eval"])
    # Without the code's hash, since an upgrade must not bring a withdrawn model back.
    options = (
        given_in(training),
        scorer_digest(training),
        evaluation.metric,
        evaluation.no_relevant,
    )
    recipe = _short_hash((fingerprint, to_yaml(ranker.config), options))
    write_origin(Origin(lists=lists, fingerprint=fingerprint, recipe=recipe), folder)


def _save_known_lists(
    splits: Splits, config: FeatureConfig, folder: str, is_refitted: bool
) -> None:
    none = np.zeros(0, np.uint64)
    trained = _last_fingerprints(splits["train"], config)
    if is_refitted:
        KnownLists(trained, none).save(os.path.join(folder, BEFORE_REFIT_PATH))
        trained = np.concatenate([trained, _last_fingerprints(splits["eval"], config)])
    counted = none
    if histories_of(config):
        counted = _last_fingerprints(splits["eval"] + splits.get("test", Lists()), config)
    KnownLists(trained, counted).save(folder)


def _count_and_hash(lists: Lists) -> tuple[int, str]:
    counts, totals = zip(*cluster.map_shards(_count_and_sum, lists.shards(), "Hashing"))
    return sum(counts), _short_hash((sum(counts), sum(totals)))


def _count_and_sum(lists: Lists) -> tuple[int, int]:
    count = 0
    total = 0  # A sum does not depend on the order.
    for record in lists.records():
        count += 1
        total += zlib.crc32(record.data)
    return count, total


def _last_fingerprints(lists: Lists, config: FeatureConfig) -> np.ndarray:
    kept = np.zeros(0, np.uint64)
    work = functools.partial(read_fingerprints, config=config)
    for fingerprints in cluster.map_shards(work, lists.shards(), "Hashing"):
        kept = np.concatenate([kept, fingerprints])[-_MAX_KNOWN_LISTS:]
    return kept


def _short_hash(facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
