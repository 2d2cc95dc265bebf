"""A model beside its baselines on whole splits: slices, worst lists and feature importance."""
