from ._inputs import (
    CONFIG_FILE as CONFIG_FILE,
    COUNTS_FILE as COUNTS_FILE,
    EARLIER_COUNTS_FILE as EARLIER_COUNTS_FILE,
    ORIGINS_FILE as ORIGINS_FILE,
    SHARD_PREFIX as SHARD_PREFIX,
    config_beside as config_beside,
    files_in as files_in,
    find_files as find_files,
    matching_files as matching_files,
    note_skipped as note_skipped,
    why_no_match as why_no_match,
)
from ._listings import listings_kept as listings_kept
from ._paths import (
    STDIN as STDIN,
    HeldTable as HeldTable,
    Path as Path,
    Paths as Paths,
    as_list as as_list,
    failing_as as failing_as,
    is_remote as is_remote,
    raise_if_unread as raise_if_unread,
)
from ._reading import (
    absolute as absolute,
    content_key as content_key,
    exists as exists,
    files_under as files_under,
    globbed as globbed,
    is_folder as is_folder,
    names_in as names_in,
    open_read as open_read,
    read_bytes as read_bytes,
    size as size,
    version as version,
)
from ._streams import on_disk as on_disk, replayable as replayable
from ._writing import (
    UNFINISHED as UNFINISHED,
    appending as appending,
    copy_folder as copy_folder,
    filling as filling,
    is_whole as is_whole,
    local_copy as local_copy,
    open_write as open_write,
    remove as remove,
    remove_leftovers as remove_leftovers,
    require_free as require_free,
    staged as staged,
    write_bytes as write_bytes,
    write_files as write_files,
    write_text as write_text,
)
