"""One reader for each kind of file. Each is a `Source` of rows that know where they came from."""
