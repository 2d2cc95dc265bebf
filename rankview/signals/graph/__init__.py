"""The signals as stock TensorFlow ops."""
