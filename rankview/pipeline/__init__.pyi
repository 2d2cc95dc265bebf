import rankview.experiments

from .kubeflow._compiling import compile_pipeline as compile_pipeline
from .local._direct_engine import analyze_and_train as analyze_and_train
from .local._engines import Job as Job, choose_engine as choose_engine, require as require
from .local._folder import LOG_FILE as LOG_FILE, RunFolder as RunFolder
from .local._going_back import rollback as rollback, versions as versions
from .local._preparing import (
    apply_config as apply_config,
    check_learnable as check_learnable,
    check_learner as check_learner,
    finalize_config as finalize_config,
    less_frequent_gc as less_frequent_gc,
)
from .local._run import Run as Run, run as run
from .local._staging import stage as stage
from .local._step_cache import StepCache as StepCache
from .local._window import Window as Window
from .tfx._definition import create_pipeline as create_pipeline

compare = rankview.experiments.compare
cross_validate = rankview.experiments.cross_validate
