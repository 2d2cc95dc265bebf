"""CSV, Parquet, LibSVM and DataFrames to lists. The public names are in `rankview`."""
