"""The documents that a user clicked last, and how like them each candidate is."""
