"""Train: record files and analyzed signals to an exported model."""

import functools
import json
import os
import tempfile
from collections.abc import Mapping

import tensorflow as tf
from tensorflow.core.framework import summary_pb2

from rankview import _progress, storage
from rankview.evaluation import Evaluation, measure
from rankview.exports import export
from rankview.features import FeatureConfig
from rankview.learners import Epoch, ListStore, Training, Workers, find_examination, fit
from rankview.signals import load_signals
from rankview.steps._outputs import HISTORY_FILE


def train(
    splits: Mapping[str, list[str]],
    analyzed: str,
    config: FeatureConfig,
    training: Training,
    evaluation: Evaluation,
    *,
    model: str,
    logs: str,
) -> None:
    """Trains on `splits["train"]` and stops early on `splits["eval"]`. The first worker writes."""
    workers = Workers()
    signals, shard = load_signals(analyzed, config), (workers.index, workers.count)
    if not training.list_signals:
        signals.leave_out_lists()
    examination = None
    if config.with_role("position"):  # From all lists, so that the workers agree.
        examination = find_examination(
            splits["train"], config, training.propensities, signals.own_numbers
        )
    # In a click log, many lists have no click, and so no order to learn or to measure.
    keep_unclicked = not examination or training.loss.startswith(("mean_squared", "sigmoid"))
    lists, held_out = (
        ListStore(splits[name], config, signals, shard, examination, keep_unclicked)
        for name in ("train", "eval")
    )
    print(f"Worker {workers.index} of {workers.count} trains on {lists.count} lists.", flush=True)
    history: list[Epoch] = []
    is_chief = workers.index == 0
    scratch = tempfile.TemporaryDirectory()
    writer = tf.summary.create_file_writer(
        scratch.name if storage.is_remote(logs) or not is_chief else logs
    )
    # What tf.summary.scalar writes. Newer TensorFlow has that function only with TensorBoard.
    scalar = summary_pb2.SummaryMetadata(plugin_data={"plugin_name": "scalars"})
    tags = {"loss": "train/loss", "metric": f"eval/{evaluation.metric.replace('@', '_at_')}"}
    with _progress.bar("Epoch", training.epochs, "") as bar:

        def on_epoch(epoch: Epoch) -> None:
            history.append(epoch)
            with writer.as_default(step=int(epoch["epoch"])):
                for key, tag in tags.items():
                    tf.summary.write(tag, float(epoch[key]), metadata=scalar)
            bar.set_postfix_str(f"eval {evaluation.metric} {epoch['metric']:.4f}", refresh=False)
            bar.update()

        metric = functools.partial(measure, evaluation)
        blend = fit(lists, held_out, training, metric, workers, on_epoch)
    writer.close()
    if is_chief:
        with storage.filling(logs) as folder:
            storage.copy_folder(scratch.name, folder)
            storage.write_text(os.path.join(folder, HISTORY_FILE), json.dumps(history))
        with storage.filling(model) as folder:
            export(blend, signals, config, folder, examination)
    scratch.cleanup()
