"""Typed rows to lists: grouping by query, inferring the config, splitting, and writing records."""
