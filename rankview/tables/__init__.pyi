from ._cells import (
    cell_error as cell_error,
    column_of_cells as column_of_cells,
    decoded_cells as decoded_cells,
    retyped_column as retyped_column,
)
from ._checks import as_records as as_records, inspect as inspect, verify as verify
from ._convert import Conversion as Conversion, convert as convert, convert_groups as convert_groups
from ._grouped_lists import batches_of_shard as batches_of_shard, grouped_lists as grouped_lists
from ._imports import import_lists as import_lists
from ._new_logs import count_new_logs as count_new_logs
from ._number_blocks import NumberBlocks as NumberBlocks, number_blocks as number_blocks
from ._readback import read_dataframe as read_dataframe
from .columns._declared import declared_columns as declared_columns
from .columns._keys import is_word_for_totals as is_word_for_totals
from .columns._table_reader import TableReader as TableReader
from .computed._columns import (
    ComputedFeatures as ComputedFeatures,
    note_counted_lists as note_counted_lists,
)
from .formats._detection import (
    are_elwc as are_elwc,
    are_tables as are_tables,
    record_files as record_files,
)
from .formats._in_memory import (
    as_inputs as as_inputs,
    byte_count as byte_count,
    column_names as column_names,
    column_values as column_values,
    content_key as content_key,
    is_in_memory as is_in_memory,
    row_count as row_count,
    without_columns as without_columns,
)
from .formats._paths import query_prefixes as query_prefixes, side_files as side_files
from .formats._sources import (
    open_sources as open_sources,
    options_for as options_for,
    sources_of as sources_of,
)
from .formats._trec import as_trec_id as as_trec_id, as_trec_ids as as_trec_ids
from .history._archive import (
    load_counts as load_counts,
    read_header as read_header,
    save_counts as save_counts,
)
from .history._counted_log import Start as Start
from .history._counts import Counts as Counts
from .history._files import (
    can_take_over as can_take_over,
    copy_counts as copy_counts,
    count_tables as count_tables,
    publish_counts as publish_counts,
    require_counts as require_counts,
    take_over_counts as take_over_counts,
)
from .history._of_records import as_served_with as as_served_with, count_records as count_records
from .joins._judgments import read_judgments_alone as read_judgments_alone
from .joins._pair_values import Pairs as Pairs
from .joins._scores import read_scores as read_scores
from .lists._encoder_columns import encode_batch as encode_batch
from .lists._origins import at_origin as at_origin
from .lists._pieces import (
    NEEDS_CONVERTING as NEEDS_CONVERTING,
    Piece as Piece,
    joined_lists as joined_lists,
    list_pieces as list_pieces,
)
