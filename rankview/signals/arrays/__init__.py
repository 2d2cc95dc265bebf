"""The signals in NumPy and C++, without TensorFlow."""
