"""`Ranker`: training in memory, by the conventions of scikit-learn."""
