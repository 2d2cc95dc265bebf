from ._definition import create_pipeline as create_pipeline
from ._folder import LOG_FILE as LOG_FILE, REPORT_FILE as REPORT_FILE
from ._kubeflow import compile_pipeline as compile_pipeline
from ._run import Run as Run, run as run
from ._stack import require_full_stack as require_full_stack
