"""LibSVM text and its relatives, with the ids and words that their comments hold."""
