"""Our artifact types, and the files in an Examples artifact.

Kubeflow v2 imports an artifact's class by its type name, which must be `package.Class`, and allows
it no declared properties.
"""

from collections.abc import Sequence

from tfx import types
from tfx.types import artifact_utils

from rankview.steps import SPLIT_RULE
from rankview.storage import files_in

Artifacts = dict[str, list[types.Artifact]]


class DataView(types.Artifact):
    """The TFX artifact that holds a saved decoder: the `data_view` output of `RankingDataView`."""

    TYPE_NAME = "rankview.DataView"


class Findings(types.Artifact):
    """`findings.json`, in the form that `rankview verify --json` prints."""

    TYPE_NAME = "rankview.Findings"


class Report(types.Artifact):
    """`metrics.json` and `report.html`."""

    TYPE_NAME = "rankview.Report"


def split_files(examples: Sequence[types.Artifact]) -> dict[str, list[str]]:
    """Returns the files of each split, over one or several spans, oldest first."""
    files: dict[str, list[str]] = {}
    for artifact in sorted(examples, key=lambda artifact: artifact.span):
        for split in artifact_utils.decode_split_names(artifact.split_names):
            folder = artifact_utils.get_split_uri([artifact], split)
            files.setdefault(split, []).extend(files_in(folder))
    return files


def split_rule_of(examples: Sequence[types.Artifact]) -> str | None:
    """Returns by which rule the eval lists were held out, or None if the user gave them."""
    return examples[-1].get_string_custom_property(SPLIT_RULE) or None
