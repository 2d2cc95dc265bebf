"""Tables of queries, documents and judgments, joined to the main table by id.

`_joining.py` is the way in.
"""
