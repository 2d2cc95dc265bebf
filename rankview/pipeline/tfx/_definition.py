"""The pipeline's steps and how they connect."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow_data_validation as tfdv
import tfx
from tfx import components as stock, types
from tfx.dsl.components.base.base_component import BaseComponent
from tfx.dsl.components.base.executor_spec import ExecutorClassSpec
from tfx.dsl.components.common.importer import Importer
from tfx.dsl.components.common.resolver import Resolver
from tfx.dsl.input_resolution.strategies.latest_blessed_model_strategy import (
    LatestBlessedModelStrategy,
)
from tfx.orchestration import metadata
from tfx.orchestration.pipeline import Pipeline
from tfx.proto import pusher_pb2, trainer_pb2
from tfx.types import standard_artifacts
from tfx.types.standard_component_specs import TrainerSpec

from rankview import storage
from rankview.components import RankingDataView, RankingExampleGen, RankingVerifier
from rankview.errors import UsageError
from rankview.evaluation import Evaluation, for_stopping
from rankview.features import FeatureConfig, as_config
from rankview.learners import Training, get_loss, scorer_digest
from rankview.pipeline.tfx import _executors, _tfma
from rankview.pipeline.tfx._narrow_views import Evaluator, Transform
from rankview.pipeline.tfx._reporter import UNBOUNDED_ROLES, Reporter
from rankview.pipeline.tfx._spans import NewestOfEachSpan
from rankview.steps import SETTINGS, encode_settings, trainable_config

LAST_BLESSED, LATEST_SPANS = "LastBlessedModel", "LatestSpans"
# With any Beam option, TFX would otherwise build a source package of itself in every step.
_PACKAGE_OPTIONS = (
    "--extra_package",
    "--setup_file",
    "--requirements_file",
    "--sdk_container_image",
    "--worker_harness_container_image",
)
# Newer Beam would download its Prism runner.
_LOCAL_RUNNER = "--runner=apache_beam.runners.portability.fn_api_runner.FnApiRunner"


def create_pipeline(
    train: storage.Paths,
    features: FeatureConfig | storage.Path,
    *,
    pipeline_root: storage.Path,
    eval: storage.Paths = (),
    test: storage.Paths = (),
    serving_dir: storage.Path | None = None,
    metadata_path: storage.Path | None = None,
    name: str = "rankview",
    training: Training | None = None,
    evaluation: Evaluation | None = None,
    spans: int | Sequence[int] = 1,
    beam_args: Sequence[str] = (),
    import_options: Mapping[str, Any] | None = None,
    _served: Sequence[str] | None = None,  # `run` names the baseline; else the metadata does.
) -> Pipeline:
    """The pipeline from data to a pushed model, for any TFX runner. Reads no data.

    Args:
      train, eval, test: Files, globs or folders of tables or records. A path may hold `{SPAN}`.
        Without `eval`, a fifth of the queries in `train` are held out.
      features: The feature config.
      pipeline_root: Where the steps keep their outputs.
      serving_dir: Where blessed models go. By default `serving` under the pipeline root.
      metadata_path: An SQLite file for local runners. Kubeflow brings its own store.
      spans: How many of the latest spans to train on, or their numbers, among those that runs
        have imported.
      beam_args: Options for every Beam step.
      import_options: More arguments for `RankingExampleGen`.
    """
    training, evaluation = training or Training(), evaluation or Evaluation()
    config = trainable_config(as_config(features), training, evaluation)
    get_loss(training.loss)
    is_numbered = (import_options or {}).get("span") is not None
    if spans != 1 and not (
        spans and (is_numbered or all("{SPAN" in path for path in storage.as_list(train)))
    ):
        raise UsageError(
            "To train on several spans, put {SPAN} in every path, as in data/day-{SPAN}."
        )
    root = storage.absolute(pipeline_root)

    example_gen = RankingExampleGen(train, config, eval=eval, test=test, **(import_options or {}))
    example_gen.with_id("ExampleGen")
    view = RankingDataView(example_gen.outputs["examples"], config)
    steps: list[Any] = [example_gen, view]
    examples = view.outputs["examples"]
    if spans != 1:
        steps.append(_span_window(view, spans))
        examples = steps[-1].outputs["examples"]
    verifier = RankingVerifier(examples, config)
    statistics = stock.StatisticsGen(view.outputs["examples"], stats_options=_stats_options(config))
    statistics.add_upstream_node(verifier)
    schema = stock.SchemaGen(statistics.outputs["statistics"], infer_feature_shape=False)
    validator = stock.ExampleValidator(statistics.outputs["statistics"], schema.outputs["schema"])
    transform = Transform(
        examples,
        schema.outputs["schema"],
        preprocessing_fn="rankview.pipeline.tfx._transform_module.preprocessing_fn",
        custom_config={SETTINGS: encode_settings(config=config)},
        materialize=False,  # It would write tf.Example, not lists.
        disable_analyzer_cache=True,
        disable_statistics=True,
    )
    settings = encode_settings(
        config=config,
        training=training,
        evaluation=for_stopping(evaluation),
        scorer=scorer_digest(training),
    )
    trainer = _Trainer(settings, examples, transform.outputs["transform_graph"])
    models = {"model": trainer.outputs["model"]}
    if _served is None:
        blessed = {
            "model": standard_artifacts.Model,
            "model_blessing": standard_artifacts.ModelBlessing,
        }
        channels = {key: types.Channel(type=kind) for key, kind in blessed.items()}
        steps.append(_resolver(LAST_BLESSED, LatestBlessedModelStrategy, None, **channels))
        models["baseline_model"] = steps[-1].outputs["model"]
    for folder in _served or ():
        steps.append(Importer(folder, standard_artifacts.Model).with_id(LAST_BLESSED))
        models["baseline_model"] = steps[-1].outputs["result"]
    evaluator = Evaluator(
        examples,
        **models,
        eval_config=_tfma.eval_config(config, evaluation),
        module_path="rankview.pipeline.tfx._evaluator_module",
    )
    destination = {"base_directory": storage.absolute(serving_dir or os.path.join(root, "serving"))}
    pusher = stock.Pusher(
        trainer.outputs["model"],
        evaluator.outputs["blessing"],
        push_destination=pusher_pb2.PushDestination(filesystem=destination),
        custom_executor_spec=ExecutorClassSpec(_executors.Pusher),
    )
    reporter = Reporter(
        encode_settings(evaluation=evaluation),
        examples=examples,
        **models,
        model_run=trainer.outputs["model_run"],
        blessing=evaluator.outputs["blessing"],
        findings=verifier.outputs["findings"],
        anomalies=validator.outputs["anomalies"],
    )
    steps += [
        verifier,
        statistics,
        schema,
        validator,
        transform,
        trainer,
        evaluator,
        pusher,
        reporter,
    ]
    store = metadata_path and metadata.sqlite_metadata_connection_config(
        storage.absolute(metadata_path)
    )
    is_runner_named = any(option.startswith("--runner") for option in beam_args)
    if not is_runner_named and not tfx.__version__.startswith("1.15."):
        beam_args = [*beam_args, _LOCAL_RUNNER]
    if needs_package_option(beam_args):
        beam_args = [*beam_args, "--sdk_container_image=unused"]
    return Pipeline(name, root, store, steps, enable_cache=True, beam_pipeline_args=list(beam_args))


class _Trainer(BaseComponent):
    """The stock Trainer's inputs and outputs, without the user's module that it insists on."""

    SPEC_CLASS = TrainerSpec
    EXECUTOR_SPEC = ExecutorClassSpec(_executors.Trainer)

    def __init__(self, settings: str, examples: Any, transform_graph: Any) -> None:
        spec = TrainerSpec(
            examples=examples,
            transform_graph=transform_graph,
            train_args=trainer_pb2.TrainArgs(),
            eval_args=trainer_pb2.EvalArgs(),
            custom_config=json.dumps({SETTINGS: settings}),
            model=types.Channel(type=standard_artifacts.Model),
            model_run=types.Channel(type=standard_artifacts.ModelRun),
        )
        super().__init__(spec=spec)
        self.with_id("Trainer")


def _resolver(
    name: str, strategy: type, config: dict[str, Any] | None, **channels: Any
) -> Resolver:
    return Resolver(strategy_class=strategy, config=config, **channels).with_id(name)


def _span_window(view: RankingDataView, spans: int | Sequence[int]) -> Resolver:
    window = (
        {"count": spans} if isinstance(spans, int) else {"count": len(spans), "numbers": [*spans]}
    )
    # The component's own output channel would offer only this run's span.
    all_runs = types.Channel(
        type=standard_artifacts.Examples, producer_component_id=view.id, output_key="examples"
    )
    resolver = _resolver(LATEST_SPANS, NewestOfEachSpan, window, examples=all_runs)
    resolver.add_upstream_node(view)
    return resolver


def _stats_options(config: FeatureConfig) -> tfdv.StatsOptions:
    """Ids and text have no fixed set of values, so statistics on them only make false anomalies."""
    names = [feature.name for feature, _ in config.placed() if feature.role not in UNBOUNDED_ROLES]
    is_short = len(json.dumps(names)) < 2**14  # Or they would not fit in a pod's arguments.
    return tfdv.StatsOptions(feature_allowlist=[*names, config.list_size] if is_short else None)


def needs_package_option(beam_args: Sequence[str]) -> bool:
    return bool(beam_args) and not any(option.startswith(_PACKAGE_OPTIONS) for option in beam_args)
