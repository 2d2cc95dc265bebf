from ._columnar import is_in_memory as is_in_memory
from ._convert import (
    Conversion as Conversion,
    convert as convert,
    convert_groups as convert_groups,
    sources_of as sources_of,
)
from ._encoding import as_stored as as_stored, feature_columns as feature_columns
from ._formats import (
    CONFIG_FILE as CONFIG_FILE,
    are_elwc as are_elwc,
    are_tables as are_tables,
    config_beside as config_beside,
    group_files as group_files,
)
from ._grouping import conform as conform, varies as varies
from ._readback import read_dataframe as read_dataframe
from ._reading import (
    TableOptions as TableOptions,
    TableReader as TableReader,
    TypedBatch as TypedBatch,
    open_sources as open_sources,
)
from ._values import differs as differs
