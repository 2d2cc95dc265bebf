from .kubeflow._compile import compile_pipeline as compile_pipeline
from .local._direct_engine import analyze_and_train as analyze_and_train, split_lists as split_lists
from .local._engines import (
    can_use_tfx as can_use_tfx,
    check_learner as check_learner,
    choose_engine as choose_engine,
    require as require,
    require_learner as require_learner,
)
from .local._folder import (
    LOG_FILE as LOG_FILE,
    RunFolder as RunFolder,
    after_the_push as after_the_push,
)
from .local._opened import Opened as Opened, open_job as open_job
from .local._refresh import Refresh as Refresh, refresh as refresh
from .local._rollback import rollback as rollback, versions as versions
from .local._run import run as run
from .local._run_result import Run as Run
from .local._splits import choose_division as choose_division, ready_to_deal as ready_to_deal
from .local._step_cache import step_line as step_line
from .local._window import Window as Window, find_window as find_window
from .tfx._definition import create_pipeline as create_pipeline
