"""Inputs, model, export and metrics. Never imports TFX. The public names are in `rankview`."""
