"""The neural learner: its layers, its losses and its training loop."""
