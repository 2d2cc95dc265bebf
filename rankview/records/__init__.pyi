from ._batch import (
    Column as Column,
    ListBatch as ListBatch,
    label_sum as label_sum,
    splits_of as splits_of,
)
from ._division import (
    DEFAULT_SPLIT as DEFAULT_SPLIT,
    SPLIT_RULE as SPLIT_RULE,
    Choice as Choice,
    Division as Division,
    PointSample as PointSample,
    ReadPoints as ReadPoints,
    Rule as Rule,
    by_group as by_group,
    by_time as by_time,
    check_shares as check_shares,
    check_split_by as check_split_by,
    choose_rule as choose_rule,
    divide as divide,
    splitting_config as splitting_config,
)
from ._even_sample import EvenSample as EvenSample
from ._fingerprints import (
    are_among as are_among,
    fingerprints_of as fingerprints_of,
    read_fingerprints as read_fingerprints,
)
from ._log_values import (
    earliest as earliest,
    numbers_of as numbers_of,
    positions_of as positions_of,
    row_keys as row_keys,
    search_keys as search_keys,
    times_of as times_of,
)
from ._made_up import made_up_list as made_up_list
from ._rows import (
    take_lists as take_lists,
    take_packed as take_packed,
    take_rows as take_rows,
)
from ._times import (
    NOT_A_DATE as NOT_A_DATE,
    are_day_numbers as are_day_numbers,
    are_likely_times as are_likely_times,
    as_seconds as as_seconds,
    days_of as days_of,
    in_trained_unit as in_trained_unit,
    last_regular_day as last_regular_day,
    seconds_of as seconds_of,
    shown_time as shown_time,
    trained_dates as trained_dates,
    without_strays as without_strays,
    written_days as written_days,
)
from ._within_lists import (
    centred as centred,
    centred_ranks as centred_ranks,
    list_numbers as list_numbers,
    list_sums as list_sums,
    order_within as order_within,
    sizes_among as sizes_among,
    varies_within as varies_within,
)
from .io._as_elwc import (
    are_own_messages as are_own_messages,
    first_lists as first_lists,
    for_any_model as for_any_model,
    is_plain_elwc as is_plain_elwc,
    read_as_elwc as read_as_elwc,
)
from .io._compression import (
    STREAM_FAULTS as STREAM_FAULTS,
    Buffer as Buffer,
    OnRead as OnRead,
    file_compression as file_compression,
    read_blocks as read_blocks,
)
from .io._decoder import BatchDecoder as BatchDecoder, add_strings_op as add_strings_op
from .io._encoder import encode_columns as encode_columns, float_entries as float_entries
from .io._frames import (
    FORMATS_REMEDY as FORMATS_REMEDY,
    Record as Record,
    is_record_file as is_record_file,
    read_records as read_records,
)
from .io._kinds import (
    ELWC as ELWC,
    EXAMPLE as EXAMPLE,
    EXAMPLE_IN_EXAMPLE as EXAMPLE_IN_EXAMPLE,
    KIND_TITLES as KIND_TITLES,
    PROTO as PROTO,
    SEQUENCE_EXAMPLE as SEQUENCE_EXAMPLE,
    UNEVEN_REMEDY as UNEVEN_REMEDY,
    file_kind as file_kind,
    first_records as first_records,
    likely_kinds as likely_kinds,
    transposed_hint as transposed_hint,
)
from .io._lists import (
    Lists as Lists,
    Splits as Splits,
    joined as joined,
    joined_splits as joined_splits,
)
from .io._located import Located as Located
from .io._padding import (
    MASK as MASK,
    Padder as Padder,
    length_keys as length_keys,
    padded_keys as padded_keys,
)
from .io._reader import (
    check_padding as check_padding,
    decode_in_batches as decode_in_batches,
    examples_shuffled as examples_shuffled,
    read_batches as read_batches,
    read_lists as read_lists,
    require_count as require_count,
)
from .io._selection import (
    SelectedRecord as SelectedRecord,
    Unreadable as Unreadable,
    sized_batches as sized_batches,
)
from .io._serializers import (
    length_problem as length_problem,
    serialize_elwc as serialize_elwc,
    serialize_example as serialize_example,
    serialize_sequence_example as serialize_sequence_example,
)
from .io._writer import (
    GZIP_FAST as GZIP_FAST,
    GZIP_STORED as GZIP_STORED,
    RecordWriter as RecordWriter,
    write_records as write_records,
)
