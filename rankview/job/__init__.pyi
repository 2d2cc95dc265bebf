from ._functions import (
    CV_OPTIONS as CV_OPTIONS,
    FEATURES as FEATURES,
    PACKAGE_OPTIONS as PACKAGE_OPTIONS,
    TUNE_OPTIONS as TUNE_OPTIONS,
    reading_settings as reading_settings,
    takes_settings as takes_settings,
    with_settings as with_settings,
)
from ._job import Job as Job, job_options as job_options, require_files as require_files
from ._keywords import (
    JobKeywords as JobKeywords,
    LocalKeywords as LocalKeywords,
    PipelineKeywords as PipelineKeywords,
    RankerKeywords as RankerKeywords,
)
from ._settings_file import (
    SETTINGS_FILE as SETTINGS_FILE,
    read_mapping as read_mapping,
    read_settings as read_settings,
    settings_text as settings_text,
)
