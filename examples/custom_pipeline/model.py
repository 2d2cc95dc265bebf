"""The user code of Transform and Trainer: one weight, learned with a softmax loss."""

import tensorflow as tf
import tensorflow_transform as tft
from tfx_bsl.public import tfxio


def preprocessing_fn(inputs):
    bm25 = inputs["bm25(title)"]  # [batch, (documents), (values)]
    return {"bm25": bm25.with_flat_values(tft.scale_to_z_score(bm25.flat_values))}


def run_fn(args):
    model = tf.Module()
    model.weight = tf.Variable(0.0)
    model.transform = tft.TFTransformOutput(args.transform_output).transform_features_layer()
    model.decode = args.data_accessor.data_view_decode_fn

    def scores(features):
        bm25 = model.transform({"bm25(title)": features["bm25(title)"]})["bm25"]
        return (model.weight * bm25.merge_dims(1, 2)).to_tensor(-1e9)

    options = tfxio.TensorFlowDatasetOptions(batch_size=32, num_epochs=3)
    for features in args.data_accessor.tf_dataset_factory(args.train_files, options, None):
        labels = tf.maximum(features["relevance"].to_tensor(), 0)
        with tf.GradientTape() as tape:
            loss = -tf.reduce_mean(labels * tf.nn.log_softmax(scores(features)))
        model.weight.assign_sub(tape.gradient(loss, model.weight))

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "examples")])
    def top_is_relevant(examples):
        """TFMA drops per-document columns, so it gets one number a list from serialized records."""
        features = model.decode(examples)
        top = tf.gather(
            features["relevance"].to_tensor(), tf.argmax(scores(features), 1), batch_dims=1
        )
        return {"hit": tf.cast(top > 0, tf.float32)[:, None]}

    tf.saved_model.save(model, args.serving_model_dir, top_is_relevant)
