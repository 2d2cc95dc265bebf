"""Our gate within the stock Evaluator. TFMA only reports, and the gate writes the blessing."""

import os

from tfx import types
from tfx.types import standard_artifacts
from tfx.utils import path_utils

from rankview import storage
from rankview.components import Artifacts, lists_of, mark_blessing, split_rule_of
from rankview.evaluation import Evaluation
from rankview.releases import last_pushed_model
from rankview.steps import evaluate_model, read_result


def with_served_baseline(inputs: Artifacts, serving: str, output: types.Artifact) -> Artifacts:
    """Returns the inputs with the model that is served as the baseline.

    The metadata only knows the last blessed one, which a rollback or --no-push leaves behind.
    """
    inputs = {name: artifacts for name, artifacts in inputs.items() if name != "baseline_model"}
    served = last_pushed_model(serving)
    if not served:
        return inputs
    baseline = standard_artifacts.Model()
    baseline.uri = os.path.join(output.uri, "baseline")
    with storage.filling(path_utils.serving_model_dir(baseline.uri)) as folder:
        storage.copy_folder(served, folder)
    return {**inputs, "baseline_model": [baseline]}


def write_blessing(inputs: Artifacts, blessing: types.Artifact, evaluation: Evaluation) -> None:
    """Runs the evaluate step into the blessing, and marks that as TFX's own Evaluator would."""
    (model,) = inputs["model"]
    examples = inputs["examples"]
    last_blessed = None
    for baseline in inputs.get("baseline_model", ()):
        last_blessed = path_utils.serving_model_path(baseline.uri)
    evaluate_model(
        lists_of(examples),
        path_utils.serving_model_path(model.uri),
        last_blessed,
        evaluation,
        blessing.uri,
        split_rule_of(examples),
    )
    mark_blessing(blessing, inputs, bool(read_result(blessing.uri).verdict.blessed))
