from ._version import __version__ as __version__
from .components import DataView as DataView, Findings as Findings, Report as Report
from .decoders import (
    ELWCDecoder as ELWCDecoder,
    RecordParser as RecordParser,
    SequenceExampleDecoder as SequenceExampleDecoder,
    keras_inputs as keras_inputs,
    make_decoder as make_decoder,
    pad_lists as pad_lists,
    read_dataset as read_dataset,
    trainer_batches as trainer_batches,
    view_config as view_config,
)
from .errors import (
    ConfigError as ConfigError,
    DataError as DataError,
    RankviewError as RankviewError,
    UsageError as UsageError,
)
from .evaluation import (
    Evaluation as Evaluation,
    evaluate as evaluate,
    evaluate_runs as evaluate_runs,
)
from .experiments import (
    Ranker as Ranker,
    Tuning as Tuning,
    compare as compare,
    cross_validate as cross_validate,
    tune as tune,
)
from .features import Feature as Feature, FeatureConfig as FeatureConfig, Proto as Proto
from .learners import Training as Training
from .pipeline import (
    Run as Run,
    refresh as refresh,
    rollback as rollback,
    run as run,
    versions as versions,
)
from .records import (
    ListBatch as ListBatch,
    read_batches as read_batches,
    read_lists as read_lists,
    serialize_elwc as serialize_elwc,
    serialize_example as serialize_example,
    serialize_sequence_example as serialize_sequence_example,
    write_records as write_records,
)
from .serving import (
    Model as Model,
    export as export,
    load_model as load_model,
    score as score,
    verify as verify,
)
from .tables import (
    Conversion as Conversion,
    convert as convert,
    inspect as inspect,
    read_dataframe as read_dataframe,
)
