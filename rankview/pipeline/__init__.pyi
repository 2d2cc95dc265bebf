import typing

from .kubeflow._compiling import compile_pipeline as compile_pipeline
from .local._direct_engine import (
    analyze_and_train as analyze_and_train,
    ingest_spans as ingest_spans,
    splits_in as splits_in,
)
from .local._engines import (
    Job as Job,
    choose_engine as choose_engine,
    require as require,
    require_learner as require_learner,
)
from .local._folder import (
    LOG_FILE as LOG_FILE,
    RunFolder as RunFolder,
    after_the_push as after_the_push,
)
from .local._going_back import rollback as rollback, versions as versions
from .local._preparing import (
    apply_config as apply_config,
    check_learnable as check_learnable,
    check_learner as check_learner,
    divide_window as divide_window,
    inputs_as_keywords as inputs_as_keywords,
    less_frequent_gc as less_frequent_gc,
    prepare_job as prepare_job,
)
from .local._run import run as run
from .local._run_result import Run as Run
from .local._staging import Staged as Staged, stage as stage
from .local._step_cache import StepCache as StepCache, step_line as step_line
from .local._window import Window as Window, find_window as find_window
from .tfx._definition import create_pipeline as create_pipeline

# `rankview` has these two with their types. Naming those here would be a circle.
def compare(*args: typing.Any, **options: typing.Any) -> dict[str, typing.Any]: ...
def cross_validate(*args: typing.Any, **options: typing.Any) -> dict[str, typing.Any]: ...
