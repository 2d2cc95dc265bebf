from ._batch import Column as Column, ListBatch as ListBatch, splits_of as splits_of
from ._columns import (
    SIDE_TABLES as SIDE_TABLES,
    Columns as Columns,
    column_options as column_options,
    flag as flag,
)
from ._compression import (
    STREAM_FAULTS as STREAM_FAULTS,
    Buffer as Buffer,
    OnRead as OnRead,
    content as content,
    file_compression as file_compression,
)
from ._decoder import BatchDecoder as BatchDecoder, add_strings_op as add_strings_op
from ._findings import (
    Finding as Finding,
    describe as describe,
    findings_of as findings_of,
    where as where,
)
from ._framing import (
    FAST as FAST,
    FORMATS_REMEDY as FORMATS_REMEDY,
    STORED as STORED,
    Record as Record,
    RecordWriter as RecordWriter,
    is_record_file as is_record_file,
    read_records as read_records,
)
from ._inference import (
    Seen as Seen,
    infer_config as infer_config,
    infer_feature as infer_feature,
    without_lengths as without_lengths,
)
from ._inspect import inspect_records as inspect_records
from ._kinds import (
    ELWC as ELWC,
    EXAMPLE as EXAMPLE,
    KIND_TITLES as KIND_TITLES,
    SEQUENCE_EXAMPLE as SEQUENCE_EXAMPLE,
    TRANSPOSED_HINT as TRANSPOSED_HINT,
    UNEVEN_REMEDY as UNEVEN_REMEDY,
    file_kind as file_kind,
    first_records as first_records,
    likely_kinds as likely_kinds,
    read_as_elwc as read_as_elwc,
)
from ._log_roles import (
    USUAL_TYPES as USUAL_TYPES,
    log_feature as log_feature,
    with_log_roles as with_log_roles,
)
from ._log_values import (
    earliest as earliest,
    numbers_of as numbers_of,
    positions_of as positions_of,
    row_keys as row_keys,
    times_of as times_of,
)
from ._names import (
    DOCUMENT_NAMES as DOCUMENT_NAMES,
    LABEL_NAMES as LABEL_NAMES,
    QUERY_NAMES as QUERY_NAMES,
    RUN_ORDER as RUN_ORDER,
    RUN_RANK as RUN_RANK,
    RUN_SCORE as RUN_SCORE,
    first_present as first_present,
    folded as folded,
    is_numbered as is_numbered,
    is_sparse as is_sparse,
    looks_like_id as looks_like_id,
    looks_like_text as looks_like_text,
    natural_order as natural_order,
    unused_name as unused_name,
)
from ._reader import (
    decode_in_batches as decode_in_batches,
    read_batches as read_batches,
    read_lists as read_lists,
    require_count as require_count,
)
from ._scan import (
    FileScan as FileScan,
    merged_features as merged_features,
    scan_file as scan_file,
    scan_files as scan_files,
    scan_records as scan_records,
    with_key_names as with_key_names,
)
from ._selecting import (
    Selected as Selected,
    select_records as select_records,
    sized_batches as sized_batches,
)
from ._splitting import (
    DEFAULT_SPLIT as DEFAULT_SPLIT,
    check_shares as check_shares,
    shown_time as shown_time,
    split_of as split_of,
    splits_at as splits_at,
    time_cuts as time_cuts,
)
from ._verify import (
    raise_errors as raise_errors,
    summarize as summarize,
    verify_records as verify_records,
)
from ._writer import (
    encode_columns as encode_columns,
    float_entries as float_entries,
    length_problem as length_problem,
    serialize_elwc as serialize_elwc,
    serialize_example as serialize_example,
    serialize_sequence_example as serialize_sequence_example,
    write_records as write_records,
)
