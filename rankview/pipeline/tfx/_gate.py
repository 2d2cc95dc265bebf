"""Our gate within the stock Evaluator, whose blessing it decides."""

import json
import os

from tfx import types
from tfx.components.evaluator import constants
from tfx.types import standard_artifacts
from tfx.utils import path_utils

from rankview import storage
from rankview.components import Artifacts, split_files, split_rule_of
from rankview.evaluation import Evaluation
from rankview.pipeline.tfx._splitter import span_numbers
from rankview.serving import newest_version
from rankview.steps import METRICS_FILE, evaluate_model, read_result

_SPANS = "spans"  # A property of the blessing.


def with_served_baseline(inputs: Artifacts, serving: str, output: types.Artifact) -> Artifacts:
    """Returns the inputs with the model that is served as the baseline.

    The metadata only knows the last blessed one, which a rollback or --no-push leaves behind.
    """
    inputs = {name: artifacts for name, artifacts in inputs.items() if name != "baseline_model"}
    served = newest_version(serving)
    if not served:
        return inputs
    baseline = standard_artifacts.Model()
    baseline.uri = os.path.join(output.uri, "baseline")
    with storage.filling(path_utils.serving_model_dir(baseline.uri)) as folder:
        storage.copy_folder(served, folder)
    return {**inputs, "baseline_model": [baseline]}


def forget_baseline_id(blessing: types.Artifact) -> None:
    """The served model's copy has no id in the metadata, so Vertex AI would fail to look it up."""
    properties = blessing.mlmd_artifact.custom_properties
    properties.pop(constants.ARTIFACT_PROPERTY_BASELINE_MODEL_ID_KEY, None)


def evaluate_artifacts(inputs: Artifacts, evaluation: Evaluation, out: str) -> None:
    """Runs the evaluate step."""
    last_blessed = None
    if inputs.get("baseline_model"):
        last_blessed = path_utils.serving_model_path(inputs["baseline_model"][0].uri)
    evaluate_model(
        split_files(inputs["examples"]),
        path_utils.serving_model_path(inputs["model"][0].uri),
        last_blessed,
        evaluation,
        out,
        split_rule_of(inputs["examples"]),
    )


def complete_blessing(inputs: Artifacts, blessing: types.Artifact, evaluation: Evaluation) -> None:
    """Stores our results with the blessing, and makes it say what they do."""
    evaluate_artifacts(inputs, evaluation, blessing.uri)
    blessing.set_string_custom_property(_SPANS, json.dumps(span_numbers(inputs["examples"])))
    is_blessed = bool(read_result(blessing.uri).verdict.blessed)
    marks = {True: constants.BLESSED_FILE_NAME, False: constants.NOT_BLESSED_FILE_NAME}
    storage.remove(os.path.join(blessing.uri, marks[not is_blessed]))
    storage.write_text(os.path.join(blessing.uri, marks[is_blessed]), "")
    value = constants.BLESSED_VALUE if is_blessed else constants.NOT_BLESSED_VALUE
    blessing.set_int_custom_property(constants.ARTIFACT_PROPERTY_BLESSED_KEY, value)


def has_results(blessing: types.Artifact) -> bool:
    """Tells whether `complete_blessing` has run, as it has not in a package of version 0.2."""
    return storage.exists(os.path.join(blessing.uri, METRICS_FILE))


def spans_of(blessing: types.Artifact) -> list[int]:
    return json.loads(blessing.get_string_custom_property(_SPANS))
