"""Runs TFX components as a small local pipeline."""

from tfx.orchestration import metadata
from tfx.orchestration.local.local_dag_runner import LocalDagRunner
from tfx.orchestration.pipeline import Pipeline

# Newer Beam would download its Prism runner; with no image named, TFX builds a package each step.
BEAM = (
    "--runner=apache_beam.runners.portability.fn_api_runner.FnApiRunner",
    "--sdk_container_image=unused",
)


def run_steps(folder, *steps, beam_args=BEAM):
    store = metadata.sqlite_metadata_connection_config(str(folder / "metadata.sqlite"))
    pipeline = Pipeline(
        "test",
        str(folder),
        store,
        list(steps),
        enable_cache=True,
        beam_pipeline_args=list(beam_args),
    )
    LocalDagRunner().run(pipeline)
