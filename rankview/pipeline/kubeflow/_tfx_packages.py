"""The TFX pipeline as a package for Vertex AI, or for version 1 of Kubeflow Pipelines."""

import json
from collections.abc import Sequence

from tfx.orchestration.data_types import RuntimeParameter
from tfx.orchestration.pipeline import Pipeline

from rankview.console import log, named
from rankview.errors import UsageError
from rankview.features import FeatureConfig, histories_of
from rankview.job import Job
from rankview.pipeline.kubeflow._package import Package
from rankview.pipeline.tfx._definition import Places, build_pipeline, needs_package_option
from rankview.pipeline.tfx._executors import COMPILED_FOLDER, DATA_FOLDER

_LOCAL_RUNNERS = ("directrunner", "fnapirunner", "prismrunner")
_LATEST_SPAN = json.dumps({"rollingRange": {"numSpans": 1}})


def tfx_package(job: Job, config: FeatureConfig, package: Package) -> str:
    """Returns the text of the package for `vertex` or `kfp-v1`."""
    _require_worker_image(job.beam_args)
    # TFX's cache key leaves the image out. Every step depends on the first, which gets it here.
    import_options = dict(package.import_options)
    revision = import_options.get("revision", "")
    import_options["revision"] = f"{revision} {package.image}".strip()
    if histories_of(config):
        log.warning("The config has a history, so the data must be what `rankview convert` wrote.")
    places = Places(package.name, package.root, package.serving_dir)
    pipeline = build_pipeline(job, config, places, import_options)
    _add_run_parameters(pipeline)
    # Each is imported only now, since a stack has the runner of only one.
    if package.target == "vertex":
        from rankview.pipeline.kubeflow._vertex import vertex_job

        return vertex_job(pipeline, package)
    from rankview.pipeline.kubeflow._argo import argo_workflow

    return argo_workflow(pipeline, package)


def _require_worker_image(beam_args: Sequence[str]) -> None:
    runners = [option for option in beam_args if option.startswith("--runner")]
    is_remote = any(not option.lower().endswith(_LOCAL_RUNNERS) for option in runners)
    if is_remote and needs_package_option(beam_args):
        raise UsageError(
            "Beam's remote workers need an image with both Rankview and Beam's boot program. Build "
            f"the Dockerfile's target beam-worker, and add --sdk_container_image=IMAGE to "
            f"{named('beam_args')}."
        )


def _add_run_parameters(pipeline: Pipeline) -> None:
    """Lets each run name the data's folder and its span."""
    by_id = {node.id: node.exec_properties for node in pipeline.components}
    importing = by_id["ExampleGen"]
    compiled = importing["input_base"]
    folder = RuntimeParameter("data", default=compiled, ptype=str)
    importing["input_base"] = folder
    by_id["Pusher"] |= {DATA_FOLDER: folder, COMPILED_FOLDER: compiled}
    if "{SPAN" in importing["input_config"]:
        span = importing.get("range_config") or _LATEST_SPAN
        importing["range_config"] = RuntimeParameter("span", default=span, ptype=str)
