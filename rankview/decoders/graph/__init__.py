"""Decoding as TensorFlow ops that can be saved, for the DataView and the exported model."""
