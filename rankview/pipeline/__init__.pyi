from ._comparing import compare as compare
from ._compiling import compile_pipeline as compile_pipeline
from ._cross_validation import cross_validate as cross_validate
from ._definition import create_pipeline as create_pipeline
from ._engines import choose_engine as choose_engine
from ._folder import LOG_FILE as LOG_FILE
from ._run import Run as Run, run as run
