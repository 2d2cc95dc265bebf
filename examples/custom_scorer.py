"""Your own Keras scorer.

rankview run --train clicks.csv --out run --scorer examples/custom_scorer.py:make_scorer
"""

import tensorflow as tf


def make_scorer() -> tf.keras.Model:
    """From `[documents, inputs]`, already normalized and embedded, to `[documents, 1]`."""
    return tf.keras.Sequential(
        [
            tf.keras.layers.Dense(32, kernel_regularizer=tf.keras.regularizers.L2(1e-4)),
            tf.keras.layers.BatchNormalization(momentum=0.9),
            tf.keras.layers.ReLU(),
            tf.keras.layers.Dropout(0.1),
            tf.keras.layers.Dense(1),
        ]
    )
