"""`read_dataset`: the native parser in tf.data. All use of TensorFlow's internals is here."""
