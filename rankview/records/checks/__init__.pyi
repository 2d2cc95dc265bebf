from ._batch_scan import scan_records as scan_records
from ._counts import FileScan as FileScan, merged_features as merged_features
from ._drafts import config_of_all_fields as config_of_all_fields, with_paths_of as with_paths_of
from ._findings import (
    Finding as Finding,
    describe_finding as describe_finding,
    describe_place as describe_place,
)
from ._inference import (
    FeatureSummary as FeatureSummary,
    infer_config as infer_config,
    infer_feature as infer_feature,
    without_lengths as without_lengths,
)
from ._inspect import inspect_records as inspect_records
from ._overlap import (
    Marks as Marks,
    ReadMarks as ReadMarks,
    marks_of as marks_of,
    read_marks as read_marks,
)
from ._roles import (
    SAMPLE_LISTS as SAMPLE_LISTS,
    are_addresses as are_addresses,
    with_found_roles as with_found_roles,
    without_people as without_people,
)
from ._scan import (
    scan_file as scan_file,
    scan_files as scan_files,
    with_key_names as with_key_names,
)
from ._unfit_inputs import sure_leaks as sure_leaks
from ._verify import (
    findings_of as findings_of,
    raise_errors as raise_errors,
    summarize as summarize,
    verify_records as verify_records,
)
