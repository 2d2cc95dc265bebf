"""What each list of a log could have known of the past: counts by key, and its user's clicks.

`_counted_log.py` goes through a log, and `_counts.py` is what remains of it for a served model.
A *step* is the time from one refresh of the counts to the next. Steps are numbered from 1970.
"""
