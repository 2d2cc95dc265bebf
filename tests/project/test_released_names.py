"""The names that released programs and stored artifacts use, and what the core loads."""

import importlib

from tests.support.environment import needs_tfx, python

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
    "rankview.pipeline": "Run compile_pipeline rollback run versions",
}
WITH_TFX = {
    "rankview": "DataView Findings Report",
    "rankview.components": """
        DataView RankingDataView RankingExampleGen RankingScorer RankingVerifier""",
    "rankview.pipeline": "create_pipeline",
}


def missing(names_by_module):
    return [
        f"{module}.{name}"
        for module, names in names_by_module.items()
        for name in names.split()
        if not hasattr(importlib.import_module(module), name)
    ]


def test_public_names_resolve():
    assert missing(PUBLIC) == []


@needs_tfx
def test_components_and_artifacts_resolve():
    assert missing(WITH_TFX) == []


@needs_tfx
def test_data_view_loads_only_the_core():
    listing = "print(*(name for name in sys.modules if name.startswith('rankview.')))"
    program = f"import sys; from rankview.components import RankingDataView; {listing}"
    loaded = {name.split(".")[1] for name in python("-c", program).stdout.split()}
    core = {"components", "decoders", "features", "records"}
    below_it = {"_version", "cluster", "console", "errors", "options", "storage", "threads"}
    assert loaded == core | below_it
