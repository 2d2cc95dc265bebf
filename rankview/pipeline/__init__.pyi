import rankview.experiments

from .kubeflow._compiling import compile_pipeline as compile_pipeline
from .local._direct_engine import trained_on as trained_on
from .local._engines import choose_engine as choose_engine
from .local._folder import LOG_FILE as LOG_FILE, RunFolder as RunFolder
from .local._preparing import (
    check_learner as check_learner,
    rare_collections as rare_collections,
    settled as settled,
    with_config as with_config,
)
from .local._run import Run as Run, run as run
from .local._staging import stage as stage
from .local._step_cache import StepCache as StepCache
from .local._window import Window as Window
from .tfx._definition import create_pipeline as create_pipeline

compare = rankview.experiments.compare
cross_validate = rankview.experiments.cross_validate
