from ._best import best_before as best_before, can_be_carried as can_be_carried
from ._going_back import serve_again as serve_again
from ._history import (
    is_withdrawn as is_withdrawn,
    list_versions as list_versions,
    serving_folder_of as serving_folder_of,
)
from ._push import Pushing as Pushing, push as push, remove_older_versions as remove_older_versions
from ._records import Origin as Origin, write_origin as write_origin
from ._refreshed import (
    Overtaken as Overtaken,
    before_refreshes as before_refreshes,
    last_pushed_model as last_pushed_model,
    refreshed_version as refreshed_version,
)
