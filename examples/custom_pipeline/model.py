"""The user code of Transform, Tuner and Trainer."""

import keras_tuner
import tensorflow as tf
import tensorflow_transform as tft
from tfx.v1.components import TunerFnResult
from tfx_bsl.public import tfxio

import rankview


def preprocessing_fn(inputs):
    bm25 = inputs["bm25(title)"]  # [batch, (documents), (values)]
    return {"bm25": bm25.with_flat_values(tft.scale_to_z_score(bm25.flat_values))}


def inputs_and_labels(features, transform, args):
    """Returns `[batch, documents, 1]` and `[batch, documents]`. Padding has the label -1."""
    transformed = transform({"bm25(title)": features["bm25(title)"]})
    padded = rankview.pad_lists({**features, **transformed}, args.custom_config["features"])
    return padded["bm25"], padded["relevance"][..., 0]


def softmax_loss(labels, scores):
    scores = tf.where(labels >= 0, scores, -1e9)
    return -tf.reduce_sum(tf.maximum(labels, 0.0) * tf.nn.log_softmax(scores), axis=1)


def fit(args, transform, learning_rate):
    """Returns a model, and its loss on the eval split."""

    def batches(files):
        options = tfxio.TensorFlowDatasetOptions(batch_size=32, num_epochs=1)
        ragged = args.data_accessor.tf_dataset_factory(files, options, None)
        return ragged.map(lambda features: inputs_and_labels(features, transform, args))

    layers = tf.keras.layers
    model = tf.keras.Sequential([layers.Input([None, 1]), layers.Dense(1), layers.Flatten()])
    model.compile(tf.keras.optimizers.SGD(learning_rate), softmax_loss)
    model.fit(batches(args.train_files), epochs=3, verbose=0)
    return model, model.evaluate(batches(args.eval_files), verbose=0)


def tuner_fn(args):
    transform = tft.TFTransformOutput(args.transform_graph_path).transform_features_layer()

    class Search(keras_tuner.GridSearch):
        def run_trial(self, trial):
            _, loss = fit(args, transform, trial.hyperparameters["learning_rate"])
            return loss

    space = keras_tuner.HyperParameters()
    space.Choice("learning_rate", [0.3, 1.0])
    search = Search(hyperparameters=space, max_trials=2, directory=args.working_dir)
    return TunerFnResult(search, fit_kwargs={})


def run_fn(args):
    saved = tf.Module()
    saved.decode = args.data_accessor.data_view_decode_fn
    saved.transform = tft.TFTransformOutput(args.transform_output).transform_features_layer()
    saved.model, _ = fit(args, saved.transform, args.hyperparameters["values"]["learning_rate"])

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "examples")])
    def top_is_relevant(examples):
        """TFMA drops per-document columns, so it gets one number a list from serialized records."""
        inputs, labels = inputs_and_labels(saved.decode(examples), saved.transform, args)
        top = tf.argmax(tf.where(labels >= 0, saved.model(inputs), -1e9), axis=1)
        return {"hit": tf.cast(tf.gather(labels, top, batch_dims=1) > 0, tf.float32)[:, None]}

    tf.saved_model.save(saved, args.serving_model_dir, top_is_relevant)
