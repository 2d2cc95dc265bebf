"""Gives the features of a config the roles that the user names in a click log."""

import dataclasses
import math
from collections.abc import Mapping

from rankview.errors import UsageError
from rankview.features._config import MISSING_INTEGER, Feature, FeatureConfig
from rankview.features._names import first_present

USUAL_TYPES = {"position": "int64", "group": "string", "time": "int64", "baseline": "float32"}


def log_feature(name: str, role: str, dtype: str) -> Feature:
    """Any of them may be missing in a record."""
    if role == "group":
        return Feature(name, dtype, role=role)
    return Feature(name, dtype, MISSING_INTEGER if dtype == "int64" else math.nan, 1, role=role)


def with_log_roles(config: FeatureConfig, names: Mapping[str, str]) -> FeatureConfig:
    """`names` is by role. A name that the config lacks is added to it."""
    context, examples = list(config.context), list(config.examples)
    for role, wanted in names.items():
        name = first_present([wanted], (f.name for f, _ in config.placed())) or wanted
        if any(name in (feature.columns or ()) for feature in examples):
            raise UsageError(f"{name!r} is packed into a vector. Convert again with --{role}.")
        place = next((p for p in (context, examples) if name in (f.name for f in p)), None)
        if place is None:
            place = context if role == "group" else examples
            place.append(log_feature(name, role, USUAL_TYPES[role]))
        for at, feature in enumerate(place):
            if feature.name != name or feature.log_role == role:
                continue
            is_matched = feature.role == "text" and any(f.role == "text" for f in examples)
            if role == "group" and (is_matched or feature == config.query_id):
                place[at] = dataclasses.replace(feature, is_group=True)
            elif feature in (config.query_id, config.document_id):
                raise UsageError(f"{name!r} is an id already, so it cannot be the {role}.")
            else:
                place[at] = log_feature(name, role, feature.dtype)
    return dataclasses.replace(config, context=context, examples=examples)
