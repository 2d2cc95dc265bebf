from ._version import (
    CONFIG_PATH as CONFIG_PATH,
    EXAMINATION_PATH as EXAMINATION_PATH,
    LEARNER_PATH as LEARNER_PATH,
    MODEL_PATH as MODEL_PATH,
    SIGNALS_PATH as SIGNALS_PATH,
    write_version as write_version,
)
