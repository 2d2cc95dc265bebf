"""Record files back to a table."""

import dataclasses
from typing import Any

import numpy as np
import pyarrow as pa

from rankview import storage
from rankview.column_options import ColumnOptions
from rankview.errors import DataError
from rankview.features import FeatureConfig, as_config, is_sparse
from rankview.records import read_batches
from rankview.records.checks import infer_config, merged_features, scan_files, without_lengths
from rankview.storage import config_beside, find_files
from rankview.tables.formats._columnar import first_values


def read_dataframe(
    paths: storage.Paths,
    config: FeatureConfig | storage.Path | None = None,
    *,
    transposed: bool = False,
) -> Any:
    """Reads records of any kind as a pandas DataFrame: a row a document, the context repeated.

    With a config, defaults are filled in and a packed vector becomes its columns again. Without
    one, every feature appears as stored, and what is missing is NA.
    """
    import pandas as pd

    files = find_files(paths)
    scalars = []
    if config is None:
        options = ColumnOptions(transposed=transposed)
        scans = scan_files(files, options)
        scalars = [
            name for (name, _), found in merged_features(scans).items() if found.lengths == [1]
        ]
        config = without_lengths(infer_config(scans, options))
        if beside := config_beside(files):  # Only that config knows where absent means 0.
            zeros = {f.name: f for f in FeatureConfig.load(beside).examples if is_sparse(f)}
            config = dataclasses.replace(
                config, examples=[zeros.get(f.name, f) for f in config.examples]
            )
            scalars = [name for name in scalars if name not in zeros]
    config = as_config(config)
    batches = read_batches(files, config, batch_size=1024, transposed=transposed)
    tables = [batch.to_arrow() for batch in batches]
    if not tables:
        raise DataError(f"{files[0]}: there are no records. Check the path.")
    table = pa.concat_tables(tables)
    columns: dict[str, Any] = {}
    for feature, _ in config.placed():
        array = table[feature.name].combine_chunks()
        if feature.columns:
            values = array if feature.length == 1 else array.flatten()
            columns |= dict(zip(feature.columns, np.reshape(values, (-1, len(feature.columns))).T))
            continue
        array = _as_text(first_values(array) if feature.name in scalars else array)
        if array.type == pa.int64() and array.null_count:  # pandas would round it to floats.
            columns[feature.name] = pd.array(array.to_pylist(), "Int64")
        else:
            columns[feature.name] = array.to_pandas()
    return pd.DataFrame(columns)


def _as_text(array: pa.Array) -> pa.Array:
    """Bytes as `str`, unless some are not UTF-8."""
    kinds = {pa.large_binary(): pa.large_string()}
    kinds |= {pa.large_list(source): pa.large_list(target) for source, target in kinds.items()}
    try:
        return array.cast(kinds[array.type]) if array.type in kinds else array
    except pa.ArrowInvalid:
        return array
