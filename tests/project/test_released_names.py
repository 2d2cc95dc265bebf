"""The names that released programs, packages and artifacts use. None may ever go."""

import importlib

from tests.support.environment import needs_tfx

PUBLIC = {
    "rankview": """
        ConfigError Conversion DataError ELWCDecoder Evaluation Feature FeatureConfig ListBatch
        Model RankviewError SequenceExampleDecoder Training UsageError __version__ convert evaluate
        evaluate_runs inspect load_model make_decoder read_batches read_dataframe read_dataset
        read_lists score serialize_elwc serialize_example serialize_sequence_example verify
        write_records Ranker Run Tuning compare cross_validate export rollback run tune
        versions""",
    "rankview.errors": "ConfigError DataError RankviewError UsageError",
    "rankview.features": "Feature FeatureConfig",
    "rankview.pipeline": "Run compare compile_pipeline cross_validate rollback run versions",
}
KFP_STEPS = "analyze check evaluate find_data ingest push report train"
IN_TFX_PACKAGES = {
    "_evaluator_module": "custom_eval_shared_model custom_extractors",
    "_executors": "Pusher Trainer",
    "_narrow_views": "Evaluator EvaluatorExecutor Transform TransformExecutor",
    "_reporter": "Executor Reporter",
    "_spans": "NewestOfEachSpan",
    "_tfma": "ListMetric",
    "_transform_module": "preprocessing_fn",
}
WITHOUT_TFX = {
    **PUBLIC,
    "rankview.pipeline._kfp_steps": KFP_STEPS,
    "rankview.pipeline.kubeflow._kfp_steps": KFP_STEPS,
}
WITH_TFX = {
    "rankview": "DataView Findings Report",
    "rankview.components": """
        DataView RankingDataView RankingExampleGen RankingScorer RankingVerifier""",
    "rankview.components._data_view": "Executor RankingDataView",
    "rankview.components._driver": "Driver",
    "rankview.components._example_gen": "Executor RankingExampleGen",
    "rankview.components._scorer": "Executor RankingScorer",
    "rankview.components._verifier": "Executor RankingVerifier",
    "rankview.pipeline": "create_pipeline",
    "rankview.pipeline._own_views": "EvaluatorExecutor TransformExecutor",
    "rankview.pipeline.tfx._definition": "_Trainer",
    **{f"rankview.pipeline.{module}": names for module, names in IN_TFX_PACKAGES.items()},
    **{f"rankview.pipeline.tfx.{module}": names for module, names in IN_TFX_PACKAGES.items()},
}


def missing(names_by_module):
    return [
        f"{module}.{name}"
        for module, names in names_by_module.items()
        for name in names.split()
        if not hasattr(importlib.import_module(module), name)
    ]


def test_public_names_and_kubeflow_steps_resolve():
    assert missing(WITHOUT_TFX) == []


@needs_tfx
def test_names_in_tfx_packages_and_artifacts_resolve():
    assert missing(WITH_TFX) == []
