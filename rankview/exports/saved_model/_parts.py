"""The parts of a fitted model as ops, from signals to scores."""

import tensorflow as tf

from rankview.exports.saved_model._forest import ForestGraph
from rankview.learners import CustomNetwork, frozen_scores
from rankview.model import INPUT_STEPS, FittedModel, NetworkWeights, Part, TreeInputs, Trees


class PartsGraph:
    """Scores signals with each part. `variables` are those of a user's scorer, if there is one."""

    def __init__(self, model: FittedModel) -> None:
        self._model = model
        self.input_specs = (
            tf.TensorSpec([None, model.signals.width], tf.float32),
            tf.TensorSpec([None, model.signals.token_width], tf.int32),
        )
        self.variables = []
        for part in model.parts.values():
            if isinstance(part, CustomNetwork):
                self.variables += part.scorer.variables

    def __call__(self, numbers: tf.Tensor, tokens: tf.Tensor) -> dict[str, tf.Tensor]:
        """Returns each part's scores, and their weighted sum as `model`."""
        by_part = {name: _scores(part, numbers, tokens) for name, part in self._model.parts.items()}
        terms = [self._model.factors.get(name, 1) * scores for name, scores in by_part.items()]
        return by_part | {"model": tf.add_n(terms)}


def _scores(part: Part, numbers: tf.Tensor, tokens: tf.Tensor) -> tf.Tensor:
    if isinstance(part, Trees):
        matrix = _tree_matrix(part.inputs, numbers, tokens)
        return tf.cast(ForestGraph(part.forest)(matrix), tf.float32)
    if isinstance(part, NetworkWeights):
        return frozen_scores(part, numbers, tokens)
    if isinstance(part, CustomNetwork):
        return part.graph(numbers, tokens)
    raise TypeError(f"A {type(part).__name__} cannot be exported.")


def _tree_matrix(inputs: TreeInputs, numbers: tf.Tensor, tokens: tf.Tensor) -> tf.Tensor:
    """Does the work of `TreeInputs.matrix`."""
    blocks = [tf.round(tf.gather(numbers, inputs.signals, axis=1) * INPUT_STEPS) / INPUT_STEPS]
    if len(inputs.category_slots):
        ids = tf.gather(tokens, inputs.category_slots, axis=1)
        blocks.append(tf.gather(inputs.category_codes, ids))
    for bag in inputs.bags:
        is_tag = tf.equal(tokens[:, bag.start : bag.end, None], tf.constant(bag.tags, tf.int32))
        blocks.append(tf.cast(tf.reduce_any(is_tag, axis=1), tf.float32))
    return tf.concat(blocks, axis=1)
