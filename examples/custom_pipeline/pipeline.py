"""RankingDataView among stock TFX components, on synthetic lists.

python examples/custom_pipeline/pipeline.py OUT
"""

import random
import sys
from pathlib import Path

import tensorflow_model_analysis as tfma
from tfx import components
from tfx.orchestration import metadata
from tfx.orchestration.local.local_dag_runner import LocalDagRunner
from tfx.orchestration.pipeline import Pipeline
from tfx.proto import example_gen_pb2

import rankview
from rankview.components import RankingDataView

HERE = Path(__file__).resolve().parent
CONFIG = rankview.FeatureConfig.load(HERE / "features.py")


def synthetic_lists():
    generator = random.Random(0)
    for _ in range(200):
        labels = [1] + [0] * generator.randint(1, 8)
        documents = [
            {"bm25(title)": generator.gauss(3 * y, 1), "relevance": y} for y in labels[::-1]
        ]
        yield rankview.serialize_elwc(
            CONFIG, documents, context={"country": generator.choice(["de", "jp"])}
        )


def make_pipeline(out: Path) -> Pipeline:
    example_gen = components.ImportExampleGen(
        str(out / "data"), payload_format=example_gen_pb2.FORMAT_PROTO
    )
    view = RankingDataView(examples=example_gen.outputs["examples"], features=CONFIG)
    examples = view.outputs["examples"]
    statistics = components.StatisticsGen(examples=examples)
    schema = components.SchemaGen(statistics.outputs["statistics"], infer_feature_shape=False)
    transform = components.Transform(
        examples,
        schema.outputs["schema"],
        module_file=str(HERE / "model.py"),
        materialize=False,  # It would write tf.Example, not lists.
        disable_statistics=True,
    )
    inputs = {
        "examples": examples,
        "transform_graph": transform.outputs["transform_graph"],
        "module_file": str(HERE / "model.py"),
        "custom_config": {"features": str(HERE / "features.py")},
    }
    tuner = components.Tuner(**inputs)
    trainer = components.Trainer(**inputs, hyperparameters=tuner.outputs["best_hyperparameters"])
    hit_rate = {
        "class_name": "MeanPrediction",
        "threshold": {"value_threshold": {"lower_bound": {"value": 0.7}}},
    }
    evaluator = components.Evaluator(
        examples,
        model=trainer.outputs["model"],
        eval_config=tfma.EvalConfig(
            # TFMA wants a label for each list, though this metric does not read it.
            model_specs=[
                {
                    "model_type": tfma.TF_GENERIC,
                    "signature_name": "serving_default",
                    "label_key": "list_size",
                }
            ],
            metrics_specs=[{"metrics": [hit_rate]}],
            slicing_specs=[{}, {"feature_keys": ["country"]}],
        ),
    )
    store = metadata.sqlite_metadata_connection_config(str(out / "metadata.sqlite"))
    steps = [example_gen, view, statistics, schema, transform, tuner, trainer, evaluator]
    # Newer Beam would download its Prism runner. Naming an image spares TFX a package build.
    beam = [
        "--runner=apache_beam.runners.portability.fn_api_runner.FnApiRunner",
        "--sdk_container_image=unused",
    ]
    return Pipeline("custom", str(out), store, steps, enable_cache=True, beam_pipeline_args=beam)


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    rankview.write_records(folder / "data/lists.tfrecord", synthetic_lists())
    LocalDagRunner().run(make_pipeline(folder))
