from ._file import (
    SETTINGS_FILE as SETTINGS_FILE,
    SettingsFile as SettingsFile,
    settings_text as settings_text,
)
from ._keywords import (
    Chosen as Chosen,
    RunKeywords as RunKeywords,
    as_keywords as as_keywords,
    choose as choose,
    note_gate_options as note_gate_options,
    option_defaults as option_defaults,
    takes_settings as takes_settings,
    with_settings as with_settings,
)
from ._values import (
    as_flag_value as as_flag_value,
    as_switch as as_switch,
    as_text as as_text,
    as_texts as as_texts,
)
