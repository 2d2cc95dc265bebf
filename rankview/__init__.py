"""Learning-to-rank data into TFX.

The public names are those listed here and in `rankview.components` and `rankview.pipeline`.
Each loads on first use, so that the data tools start without TensorFlow.
"""

import importlib
from typing import TYPE_CHECKING, Any

from rankview._version import __version__
from rankview.errors import ConfigError, DataError, RankviewError, UsageError
from rankview.features import Feature, FeatureConfig

if TYPE_CHECKING:
    from rankview.decoders import ELWCDecoder, SequenceExampleDecoder, make_decoder, read_dataset
    from rankview.records._batch import ListBatch
    from rankview.records._inspect import inspect
    from rankview.records._reader import read_batches, read_lists
    from rankview.records._verify import verify
    from rankview.records._writer import (
        serialize_elwc,
        serialize_example,
        serialize_sequence_example,
        write_records,
    )
    from rankview.tables._convert import Conversion, convert
    from rankview.tables._readback import read_dataframe
    from rankview.training._metrics import evaluate
    from rankview.training._scoring import score
    from rankview.training._settings import Evaluation, Training

__all__ = [
    "ConfigError",
    "Conversion",
    "DataError",
    "ELWCDecoder",
    "Evaluation",
    "Feature",
    "FeatureConfig",
    "ListBatch",
    "RankviewError",
    "SequenceExampleDecoder",
    "Training",
    "UsageError",
    "__version__",
    "convert",
    "evaluate",
    "inspect",
    "make_decoder",
    "read_batches",
    "read_dataframe",
    "read_dataset",
    "read_lists",
    "score",
    "serialize_elwc",
    "serialize_example",
    "serialize_sequence_example",
    "verify",
    "write_records",
]

_HOMES = {
    "components._artifacts": "DataView Findings Report",  # Kubeflow looks for them here.
    "decoders": "ELWCDecoder SequenceExampleDecoder make_decoder read_dataset",
    "records._batch": "ListBatch",
    "records._inspect": "inspect",
    "records._reader": "read_batches read_lists",
    "records._verify": "verify",
    "records._writer": "serialize_elwc serialize_example serialize_sequence_example write_records",
    "tables._convert": "Conversion convert",
    "tables._readback": "read_dataframe",
    "training._metrics": "evaluate",
    "training._scoring": "score",
    "training._settings": "Evaluation Training",
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names.split():
            return getattr(importlib.import_module(f"rankview.{home}"), name)
    raise AttributeError(f"module 'rankview' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
