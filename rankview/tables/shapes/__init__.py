"""Gives a table a row for each document, where a log has a row for each search.

`_reshaping.py` is the way in.
"""
