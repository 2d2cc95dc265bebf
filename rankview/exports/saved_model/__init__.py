"""The model as a TensorFlow SavedModel of stock ops, for TF Serving and TFX."""
