"""TFRecord files: write, read, scan and verify. The public names are in `rankview`."""
