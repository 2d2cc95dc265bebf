"""What a model keeps about its training data, for the gates that it will meet."""

import hashlib
import json
import os
import zlib
from collections.abc import Mapping

from rankview import storage
from rankview.evaluation import Evaluation, Ranker, permutation_importance, training_profile
from rankview.exports import PROFILE_PATH
from rankview.features import FeatureConfig, to_yaml
from rankview.learners import Training, chosen_options, scorer_digest
from rankview.records import read_as_elwc
from rankview.releases import Origin, write_origin


def describe_training(
    ranker: Ranker,
    splits: Mapping[str, list[str]],
    training: Training,
    evaluation: Evaluation,
    folder: str,
) -> None:
    """Adds the profile and the origin to a model's folder."""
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


def _count_and_hash(files: list[str], config: FeatureConfig) -> tuple[int, str]:
    count = 0
    total = 0  # A sum does not depend on the order.
    for record in read_as_elwc(files, config):
        count += 1
        total += zlib.crc32(record.data)
    return count, _short_hash((count, total))


def _short_hash(facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
