"""The features that Rankview works out from others: which a table gets, and their values."""
