"""The tree learner: LightGBM grows the trees, and our own code scores with them."""
