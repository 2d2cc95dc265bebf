"""What a model keeps about its training data, for the gates that it will meet."""

import hashlib
import json
import os
import zlib
from collections.abc import Mapping

import numpy as np

from rankview import storage
from rankview.evaluation import Evaluation, Ranker, permutation_importance, training_profile
from rankview.exports import BEFORE_REFIT_PATH, PROFILE_PATH
from rankview.features import FeatureConfig, histories_of, to_yaml
from rankview.learners import Training, chosen_options, scorer_digest
from rankview.records import read_as_elwc, read_fingerprints
from rankview.releases import Origin, write_origin
from rankview.serving import KnownLists


def describe_training(
    ranker: Ranker,
    splits: Mapping[str, list[str]],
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

    lists, fingerprint = _count_and_hash(splits["train"] + splits["eval"], ranker.config)
    # Without the code's hash, since an upgrade must not bring a withdrawn model back.
    options = (
        chosen_options(training),
        scorer_digest(training),
        evaluation.metric,
        evaluation.no_relevant,
    )
    recipe = _short_hash((fingerprint, to_yaml(ranker.config), options))
    write_origin(Origin(lists=lists, fingerprint=fingerprint, recipe=recipe), folder)


def _save_known_lists(
    splits: Mapping[str, list[str]], config: FeatureConfig, folder: str, is_refitted: bool
) -> None:
    none = np.zeros(0, np.uint64)
    trained = read_fingerprints(splits["train"], config)
    if is_refitted:
        KnownLists(trained, none).save(os.path.join(folder, BEFORE_REFIT_PATH))
        trained = np.concatenate([trained, read_fingerprints(splits["eval"], config)])
    counted = none
    if histories_of(config):
        counted = read_fingerprints(splits["eval"] + splits.get("test", []), config)
    KnownLists(trained, counted).save(folder)


def _count_and_hash(files: list[str], config: FeatureConfig) -> tuple[int, str]:
    count = 0
    total = 0  # A sum does not depend on the order.
    for record in read_as_elwc(files, config):
        count += 1
        total += zlib.crc32(record.data)
    return count, _short_hash((count, total))


def _short_hash(facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
