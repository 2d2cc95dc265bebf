from ._columnar import is_in_memory as is_in_memory
from ._convert import (
    Conversion as Conversion,
    convert as convert,
    convert_groups as convert_groups,
    sources_of as sources_of,
)
from ._encoding import as_stored as as_stored
from ._formats import (
    CONFIG_FILE as CONFIG_FILE,
    are_elwc as are_elwc,
    are_tables as are_tables,
    config_beside as config_beside,
    group_files as group_files,
)
from ._origins import at_origin as at_origin
from ._pieces import Piece as Piece, joined_lists as joined_lists, list_pieces as list_pieces
from ._readback import read_dataframe as read_dataframe
from ._reading import open_sources as open_sources
