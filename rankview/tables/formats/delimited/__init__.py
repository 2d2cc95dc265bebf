"""CSV, TSV and xlsx: finding the separator and the header, and reading the rows under it."""
