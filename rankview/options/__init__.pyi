from ._columns import (
    OTHER_TABLES as OTHER_TABLES,
    SIDE_TABLES as SIDE_TABLES,
    ColumnKeywords as ColumnKeywords,
    ColumnOptions as ColumnOptions,
    Names as Names,
    Table as Table,
    TableKeywords as TableKeywords,
)
from ._declaration import (
    Option as Option,
    declare as declare,
    given_in as given_in,
    options_of as options_of,
)
from ._forms import (
    COUNT as COUNT,
    COUNTS as COUNTS,
    DIRECTIONS as DIRECTIONS,
    EITHER as EITHER,
    LIMITS as LIMITS,
    NAMES as NAMES,
    NUMBER as NUMBER,
    PAIRS as PAIRS,
    PATHS as PATHS,
    PROPENSITIES as PROPENSITIES,
    REPEATED as REPEATED,
    SHARES as SHARES,
    SWITCH as SWITCH,
    TEXT as TEXT,
    TEXT_WITH_COMMAS as TEXT_WITH_COMMAS,
    Flag as Flag,
    ValueForm as ValueForm,
    Written as Written,
)
from ._keywords import (
    ChecksKeywords as ChecksKeywords,
    checks_keywords as checks_keywords,
    hint_for as hint_for,
    require_known as require_known,
)
from ._step_settings import (
    SETTINGS as SETTINGS,
    ConfigAtPath as ConfigAtPath,
    code_digest as code_digest,
    decode_settings as decode_settings,
    encode_settings as encode_settings,
    source_digest as source_digest,
)
from ._tables import Join as Join, as_event_paths as as_event_paths
