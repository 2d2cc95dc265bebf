"""The pipeline's steps and how they connect."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import tensorflow_data_validation as tfdv
import tfx
from tfx import components as stock, types
from tfx.dsl.components.base.base_component import BaseComponent
from tfx.dsl.components.base.base_node import BaseNode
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
from typing_extensions import Unpack

from rankview import storage
from rankview.components import RankingDataView, RankingExampleGen, RankingVerifier
from rankview.console import named
from rankview.errors import UsageError
from rankview.evaluation import suited_to
from rankview.features import FeatureConfig
from rankview.job import Job, PipelineKeywords, takes_settings
from rankview.learners import get_loss
from rankview.options import SETTINGS, encode_settings
from rankview.pipeline.tfx import _executors, _tfma
from rankview.pipeline.tfx._narrow_views import Evaluator, Transform
from rankview.pipeline.tfx._reporter import UNBOUNDED_ROLES, Reporter
from rankview.pipeline.tfx._spans import NewestOfEachSpan
from rankview.pipeline.tfx._splitter import Splitter
from rankview.pipeline.tfx._validator import ExampleValidator, validator_settings
from rankview.releases import Pushing
from rankview.steps import encode_training_settings, trainable_config

# The names of the two steps that only look artifacts up.
LAST_BLESSED = "LastBlessedModel"
LATEST_SPANS = "LatestSpans"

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
_MAX_ALLOWLIST = 2**14  # A longer list of names would not fit in a pod's arguments.


class Places(NamedTuple):
    """What a pipeline is called, and where it writes."""

    name: str
    root: storage.Path
    serving: storage.Path | None = None
    metadata: storage.Path | None = None


@takes_settings("data", "pipeline")
def create_pipeline(
    train: storage.Paths,
    features: FeatureConfig | storage.Path,
    *,
    pipeline_root: storage.Path,
    serving_dir: storage.Path | None = None,
    metadata_path: storage.Path | None = None,
    name: str = "rankview",
    import_options: Mapping[str, Any] | None = None,
    **options: Unpack[PipelineKeywords],
) -> Pipeline:
    """Builds the pipeline from data to a pushed model, for any TFX runner. Reads no data.

    Args:
      train, eval, test: Files, globs or folders of tables or records. A path may hold `{SPAN}`.
        Without `eval`, a fifth of `train` is held out: the latest lists, or else whole searches.
      features: The feature config.
      pipeline_root: Where the steps keep their outputs.
      serving_dir: Where blessed models go. By default `serving` under the pipeline root.
      metadata_path: An SQLite file for local runners. Kubeflow brings its own store.
      spans: How many of the latest spans to train on, or their numbers, among those that runs
        have imported.
      beam_args: Options for every Beam step.
      schema: A curated `schema.pbtxt` for ExampleValidator, in place of the served model's.
      import_options: More arguments for `RankingExampleGen`.
      no_push: Train and report, but leave the serving folder alone.
      keep: How many versions to keep in the serving folder.
      options: Those of `run`, such as `settings`. The config wins over any column's role.
    """
    job = Job.of({"train": train, "features": features, **options})
    places = Places(name, pipeline_root, serving_dir, metadata_path)
    import_options = job.import_options() | dict(import_options or {})
    return build_pipeline(job, job.declared_config(), places, import_options)


def build_pipeline(
    job: Job,
    config: FeatureConfig,
    places: Places,
    import_options: Mapping[str, Any],
    pushing: Pushing | None = None,
    served: Sequence[str] | None = None,
) -> Pipeline:
    """Connects the steps.

    Args:
      pushing: From `run`, which knows the user's own paths.
      served: From `run`, which names the baseline. Otherwise the Evaluator finds it.
    """
    if job.dask is not None:
        raise UsageError(f"TFX spreads its steps by Beam. Leave {named('dask')} out.")
    training = job.training
    config = trainable_config(config, training, job.evaluation)
    evaluation = suited_to(config, job.evaluation)
    get_loss(training.loss)  # Refuses an unknown loss while the pipeline is being built.
    paths = job.files_only()
    spans = job.spans
    _check_spans(paths["train"], spans, import_options)
    root = storage.absolute(places.root)
    serving = storage.absolute(places.serving or os.path.join(root, "serving"))
    pushing = pushing or job.pushing(data=paths["train"])

    example_gen = RankingExampleGen(
        paths["train"], config, eval=paths["eval"], test=paths["test"], **import_options
    )
    example_gen.with_id("ExampleGen")
    # One span may lack a rare feature. The Verifier looks for it in all of them.
    view = RankingDataView(example_gen.outputs["examples"], config, allow_absent=True)
    steps: list[BaseNode] = [example_gen, view]
    new_examples = view.outputs["examples"]
    examples = new_examples
    if spans != 1:
        window = _span_window(view, spans)
        steps.append(window)
        examples = window.outputs["examples"]
        has_eval = bool(job.eval)
        # It also brings spans that earlier runs imported in line with today's features.
        if not has_eval or config.with_role("time") or config.changed:
            splitter = Splitter(examples, config, import_options.get("split_by"), has_eval)
            steps.append(splitter)
            examples = splitter.outputs["examples"]

    checks = _checks(examples, new_examples, config, job.schema, serving)
    schema = checks.schema.outputs["schema"]
    transform = _transform(examples, schema, config)
    settings = encode_training_settings(config, training, evaluation)
    trainer = _Trainer(settings, examples, schema, transform.outputs["transform_graph"])
    model = trainer.outputs["model"]

    lookups, baseline = _last_blessed(served)
    evaluator = Evaluator(
        examples,
        model=model,
        baseline_model=baseline,
        eval_config=_tfma.eval_config(config, evaluation),
        module_path="rankview.pipeline.tfx._evaluator_module",
    )
    evaluator.exec_properties[SETTINGS] = encode_settings(
        evaluation=evaluation, serving=serving if served is None else None
    )
    blessing = evaluator.outputs["blessing"]
    pusher = _pusher(model, blessing, serving, pushing)
    reporter = Reporter(
        model=model,
        model_run=trainer.outputs["model_run"],
        blessing=blessing,
        findings=checks.verifier.outputs["findings"],
        anomalies=checks.validator.outputs["anomalies"],
    )
    steps += [*lookups, *checks, transform, trainer, evaluator, pusher, reporter]

    store = None
    if places.metadata:
        store = metadata.sqlite_metadata_connection_config(storage.absolute(places.metadata))
    beam_options = _beam_options(job.beam_args)
    return Pipeline(
        places.name, root, store, steps, enable_cache=True, beam_pipeline_args=beam_options
    )


def _check_spans(
    train: storage.Paths, spans: int | Sequence[int], import_options: Mapping[str, Any]
) -> None:
    """Refuses several spans unless the paths or the import's options give the data a number."""
    if spans == 1:
        return
    is_numbered = import_options.get("span") is not None
    paths_have_spans = all("{SPAN" in path for path in storage.as_list(train))
    if not spans or not (is_numbered or paths_have_spans):
        raise UsageError(
            "To train on several spans, put {SPAN} in every path, as in data/day-{SPAN}."
        )


def _span_window(view: RankingDataView, spans: int | Sequence[int]) -> Resolver:
    """Returns the step that finds the spans to train on, among those of all runs."""
    window: dict[str, Any]
    if isinstance(spans, int):
        window = {"count": spans}
    else:
        window = {"count": len(spans), "numbers": list(spans)}
    # The component's own output channel would offer only this run's span.
    all_runs = types.Channel(
        type=standard_artifacts.Examples, producer_component_id=view.id, output_key="examples"
    )
    resolver = Resolver(strategy_class=NewestOfEachSpan, config=window, examples=all_runs)
    resolver.with_id(LATEST_SPANS)
    resolver.add_upstream_node(view)
    return resolver


class _Checks(NamedTuple):
    """The steps that check the data."""

    verifier: RankingVerifier
    statistics: stock.StatisticsGen
    schema: stock.SchemaGen
    validator: ExampleValidator


def _checks(
    examples: types.BaseChannel,
    new_examples: types.BaseChannel,
    config: FeatureConfig,
    curated: storage.Path | None,
    serving: str,
) -> _Checks:
    """Returns our check of all spans, and TFX's checks of the span that this run imports."""
    verifier = RankingVerifier(examples, config)
    statistics = stock.StatisticsGen(new_examples, stats_options=_stats_options(config))
    statistics.add_upstream_node(verifier)
    schema = stock.SchemaGen(statistics.outputs["statistics"], infer_feature_shape=False)
    validator = ExampleValidator(statistics.outputs["statistics"], schema.outputs["schema"])
    validator.exec_properties[SETTINGS] = validator_settings(curated, serving)
    return _Checks(verifier, statistics, schema, validator)


def _stats_options(config: FeatureConfig) -> tfdv.StatsOptions:
    """Leaves out ids and text, on which statistics only make false anomalies."""
    names = [feature.name for feature, _ in config.placed() if feature.role not in UNBOUNDED_ROLES]
    is_short = len(json.dumps(names)) < _MAX_ALLOWLIST
    return tfdv.StatsOptions(feature_allowlist=[*names, config.list_size] if is_short else None)


def _transform(
    examples: types.BaseChannel, schema: types.BaseChannel, config: FeatureConfig
) -> Transform:
    return Transform(
        examples,
        schema,
        preprocessing_fn="rankview.pipeline.tfx._transform_module.preprocessing_fn",
        custom_config={SETTINGS: encode_settings(config=config)},
        materialize=False,  # It would write tf.Example, not lists.
        disable_analyzer_cache=True,
        disable_statistics=True,
    )


class _Trainer(BaseComponent):
    """The stock Trainer's inputs and outputs, without the user's module that it insists on."""

    SPEC_CLASS = TrainerSpec
    EXECUTOR_SPEC = ExecutorClassSpec(_executors.Trainer)

    def __init__(
        self,
        settings: str,
        examples: types.BaseChannel,
        schema: types.BaseChannel,
        transform_graph: types.BaseChannel,
    ) -> None:
        spec = TrainerSpec(
            examples=examples,
            schema=schema,
            transform_graph=transform_graph,
            train_args=trainer_pb2.TrainArgs(),
            eval_args=trainer_pb2.EvalArgs(),
            custom_config=json.dumps({SETTINGS: settings}),
            model=types.Channel(type=standard_artifacts.Model),
            model_run=types.Channel(type=standard_artifacts.ModelRun),
        )
        super().__init__(spec=spec)
        self.with_id("Trainer")


def _last_blessed(served: Sequence[str] | None) -> tuple[list[BaseNode], types.BaseChannel | None]:
    """Returns any step that finds the last blessed model, and the channel of that model.

    `served` holds that model's folder, or is empty if there is no such model. If it is None, the
    model is looked up in the metadata, which keeps a cached Evaluator from outliving a push.
    """
    if served is None:
        resolver = Resolver(
            strategy_class=LatestBlessedModelStrategy,
            model=types.Channel(type=standard_artifacts.Model),
            model_blessing=types.Channel(type=standard_artifacts.ModelBlessing),
        ).with_id(LAST_BLESSED)
        return [resolver], resolver.outputs["model"]
    if served:
        (folder,) = served
        importer = Importer(folder, standard_artifacts.Model).with_id(LAST_BLESSED)
        return [importer], importer.outputs["result"]
    return [], None


def _pusher(
    model: types.BaseChannel, blessing: types.BaseChannel, serving: str, pushing: Pushing
) -> stock.Pusher:
    return stock.Pusher(
        model,
        blessing,
        push_destination=pusher_pb2.PushDestination(filesystem={"base_directory": serving}),
        custom_config={SETTINGS: encode_settings(pushing=pushing)},
        custom_executor_spec=ExecutorClassSpec(_executors.Pusher),
    )


def _beam_options(beam_args: Sequence[str]) -> list[str]:
    """Returns the user's options for Beam, and those that keep it from needless work."""
    options = list(beam_args)
    is_runner_named = any(option.startswith("--runner") for option in options)
    if not is_runner_named and not tfx.__version__.startswith("1.15."):
        options.append(_LOCAL_RUNNER)
    if needs_package_option(options):
        options.append("--sdk_container_image=unused")
    return options


def needs_package_option(beam_args: Sequence[str]) -> bool:
    """Returns whether TFX would build a source package of itself under these options."""
    return bool(beam_args) and not any(option.startswith(_PACKAGE_OPTIONS) for option in beam_args)
