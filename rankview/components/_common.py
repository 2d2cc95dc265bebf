"""What all our components share: how settings travel, and how Examples are laid out."""

import contextlib
import dataclasses
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import apache_beam as beam
from tfx import types
from tfx.types import artifact_utils

from rankview import _files, features
from rankview._version import __version__
from rankview.errors import DataError, RankviewError
from rankview.features import FeatureConfig
from rankview.training._settings import Evaluation, Training

Artifacts = dict[str, list[types.Artifact]]
SETTINGS = "settings"
# Beam reads annotations as type hints for its coders, and fails on modern ones.
untyped = beam.typehints.no_annotations


def pack(**settings: Any) -> str:
    """Canonical JSON for an execution property, which is part of TFX's cache key.

    The key does not cover installed code, so the package version goes in too.
    """

    def plain(value: Any) -> Any:
        return (
            features.to_yaml(value)
            if isinstance(value, FeatureConfig)
            else dataclasses.asdict(value)
        )

    return json.dumps({"version": __version__, **settings}, sort_keys=True, default=plain)


def unpack(text: str) -> dict[str, Any]:
    settings = json.loads(text)
    if settings.get("config"):
        settings["config"] = features.from_yaml(settings["config"])
    for key, kind in (("training", Training), ("evaluation", Evaluation)):
        if key in settings:
            settings[key] = kind(**settings[key])
    return settings


def split_files(examples: Sequence[types.Artifact]) -> dict[str, list[str]]:
    """The files of each split, over one or several spans, oldest first."""
    files: dict[str, list[str]] = {}
    for artifact in sorted(examples, key=lambda artifact: artifact.span):
        for split in artifact_utils.decode_split_names(artifact.split_names):
            folder = artifact_utils.get_split_uri([artifact], split)
            files.setdefault(split, []).extend(_files.matches(folder))
    return files


@contextlib.contextmanager
def plain_errors() -> Iterator[None]:
    """Digs our own message out of what Beam wraps around an error in a worker."""
    try:
        yield
    except Exception as error:
        text = str(error)
        if not isinstance(error, RankviewError):
            _, *ours = re.split(r"rankview\.errors\.\w+Error: ", text)
            if not ours:
                raise
            text = ours[-1]
        kind = type(error) if isinstance(error, RankviewError) else DataError
        raise kind(re.split(r" \[while running |\n\n", text)[0].strip()) from None
