"""The feature config: what a ranking record holds, and what its names suggest."""

from rankview.features._computed import (
    LEAST_SECONDS as LEAST_SECONDS,
    MOST_SECONDS as MOST_SECONDS,
    age_feature as age_feature,
    as_key as as_key,
    check_sources as check_sources,
    equality_feature as equality_feature,
    for_counting as for_counting,
    integer_quantities as integer_quantities,
    source_names as source_names,
    with_computed_optional as with_computed_optional,
    with_sources as with_sources,
    without_computed as without_computed,
)
from rankview.features._config import FeatureConfig, as_config as as_config, outline as outline
from rankview.features._config_file import (
    from_yaml as from_yaml,
    save_config as save_config,
    to_yaml as to_yaml,
)
from rankview.features._durations import (
    SECONDS_A_DAY as SECONDS_A_DAY,
    SECONDS_AN_HOUR as SECONDS_AN_HOUR,
    seconds_in as seconds_in,
    shown_duration as shown_duration,
)
from rankview.features._expectations import (
    Expectations as Expectations,
    TrainedDates as TrainedDates,
)
from rankview.features._feature import (
    DAY_FIRST as DAY_FIRST,
    HISTORY_MEASURES as HISTORY_MEASURES,
    HISTORY_TIMES as HISTORY_TIMES,
    LOG_ROLES as LOG_ROLES,
    MAX_LENGTH as MAX_LENGTH,
    MISSING_INTEGER as MISSING_INTEGER,
    MISSING_VALUES as MISSING_VALUES,
    MONTH_FIRST as MONTH_FIRST,
    SHARE as SHARE,
    SIMILARITIES as SIMILARITIES,
    TOTAL_CLICKS as TOTAL_CLICKS,
    TREND as TREND,
    Feature,
)
from rankview.features._histories import (
    BROUGHT as BROUGHT,
    BROUGHT_IDS as BROUGHT_IDS,
    FOREVER as FOREVER,
    History as History,
    Recent as Recent,
    attribute_of as attribute_of,
    has_tags as has_tags,
    histories_of as histories_of,
    history_features as history_features,
    keyed_histories as keyed_histories,
    needed_keys as needed_keys,
    recent_features as recent_features,
    recents_of as recents_of,
    refresh_seconds as refresh_seconds,
    with_brought_ids as with_brought_ids,
)
from rankview.features._inputs import (
    inputs_named_like_people as inputs_named_like_people,
    may_identify as may_identify,
    with_keys as with_keys,
    with_trust as with_trust,
    without_columns as without_columns,
)
from rankview.features._labels import (
    with_labels as with_labels,
    worths_in as worths_in,
    worths_of as worths_of,
    worths_text as worths_text,
)
from rankview.features._log_names import (
    doubt_about_label as doubt_about_label,
    is_click_log as is_click_log,
    looks_like_action as looks_like_action,
    looks_like_aftermath as looks_like_aftermath,
    looks_like_list_time as looks_like_list_time,
    looks_like_past as looks_like_past,
    looks_like_person as looks_like_person,
    looks_like_query_words as looks_like_query_words,
    looks_like_rank as looks_like_rank,
    may_name_people as may_name_people,
    query_words as query_words,
    search_features as search_features,
)
from rankview.features._log_roles import (
    USUAL_TYPES as USUAL_TYPES,
    log_feature as log_feature,
    with_log_roles as with_log_roles,
)
from rankview.features._names import (
    DOCUMENT_NAMES as DOCUMENT_NAMES,
    KEY_RESPELLING as KEY_RESPELLING,
    LABEL_NAMES as LABEL_NAMES,
    QUERY_NAMES as QUERY_NAMES,
    RUN_ORDER as RUN_ORDER,
    RUN_RANK as RUN_RANK,
    RUN_SCORE as RUN_SCORE,
    SIDE_DOCUMENT_NAMES as SIDE_DOCUMENT_NAMES,
    document_id_aliases as document_id_aliases,
    document_id_among as document_id_among,
    first_present as first_present,
    folded as folded,
    is_numbered as is_numbered,
    is_sparse as is_sparse,
    looks_like_id as looks_like_id,
    looks_like_text as looks_like_text,
    looks_like_time as looks_like_time,
    name_words as name_words,
    natural_order as natural_order,
    one_id_of as one_id_of,
    unused_name as unused_name,
)
from rankview.features._variants import (
    as_float as as_float,
    new_names as new_names,
    values_of_setting as values_of_setting,
    with_each_feature as with_each_feature,
    with_gaps_allowed as with_gaps_allowed,
    with_inputs_of as with_inputs_of,
    with_setting as with_setting,
    without_proto as without_proto,
)
from rankview.features._yaml import (
    StrictLoader as StrictLoader,
    describe_yaml_error as describe_yaml_error,
)
from rankview.features.proto._proto import Proto

__all__ = [
    "Feature",
    "FeatureConfig",
    "Proto",
]  # The public names. The others are for our own packages.
