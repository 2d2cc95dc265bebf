"""The formats that hold trees alone, and score one document at a time from its raw values.

`_questions` turns each split on a signal into a question about the user's features, and `_plain`
asks those with plain thresholds. Each format's file then only spells the result.
"""
