from ._layout import (
    CONFIG_PATH as CONFIG_PATH,
    EXAMINATION_PATH as EXAMINATION_PATH,
    LEARNER_PATH as LEARNER_PATH,
    SIGNALS_PATH as SIGNALS_PATH,
)
from ._saved_model import export as export
from ._warm_up import made_up_list as made_up_list
