"""Typed rows to lists: grouping by query, inferring the config, and encoding as records."""
