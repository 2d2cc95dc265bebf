"""The hooks that the stock Evaluator calls. TFX reloads this module, so it holds no classes."""

from typing import Any

import tensorflow_model_analysis as tfma

from rankview.pipeline.tfx import _tfma


def custom_eval_shared_model(
    eval_saved_model_path: str, model_name: str, eval_config: Any, **_: Any
) -> Any:
    """Names the model without loading it: TFMA would swallow a failure to load."""
    spec = next(spec for spec in eval_config.model_specs if spec.name == model_name)
    return tfma.types.EvalSharedModel(
        model_path=eval_saved_model_path,
        model_name=model_name,
        model_type=tfma.TF_GENERIC,
        is_baseline=spec.is_baseline,
        model_loader=tfma.types.ModelLoader(construct_fn=dict, tags=["serve"]),
    )


def custom_extractors(eval_shared_model: Any, eval_config: Any, **_: Any) -> list[Any]:
    """Returns the stages that score the lists and then sort them into slices."""
    models = eval_shared_model if isinstance(eval_shared_model, list) else [eval_shared_model]
    return [
        _tfma.list_extractor(models, eval_config),
        tfma.extractors.SliceKeyExtractor(eval_config=eval_config),
    ]
