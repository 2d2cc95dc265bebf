"""From record files and a Transform graph to an exported model."""

import functools
import json
import os

import tensorflow as tf

from rankview import _files, _progress
from rankview.evaluation import Evaluation, measure
from rankview.features import FeatureConfig
from rankview.learners import Epoch, ListStore, Network, Training, fit
from rankview.serving import export
from rankview.signals import LearnedPreprocessing

HISTORY_FILE = "history.json"


def make_strategy() -> tf.distribute.Strategy:
    """Several workers if TF_CONFIG names a cluster. Call it before TensorFlow runs any op."""
    if json.loads(os.environ.get("TF_CONFIG") or "{}").get("cluster"):
        return tf.distribute.MultiWorkerMirroredStrategy()
    return tf.distribute.get_strategy()


def _shard(strategy: tf.distribute.Strategy) -> tuple[int, int]:
    """This worker's number, with the chief as 0, and how many there are."""
    resolver = strategy.cluster_resolver
    if not resolver:
        return 0, 1
    cluster = resolver.cluster_spec().as_dict()
    chiefs, workers = len(cluster.get("chief", ())), len(cluster.get("worker", ()))
    return resolver.task_id + (chiefs if resolver.task_type == "worker" else 0), chiefs + workers


def train(
    files: dict[str, list[str]],
    transform_graph: str,
    config: FeatureConfig,
    training: Training,
    evaluation: Evaluation,
    strategy: tf.distribute.Strategy,
    *,
    model_folder: str,
    log_folder: str,
) -> None:
    """Trains on `files["train"]`, stops early on `files["eval"]`, and lets the chief export."""
    transform = LearnedPreprocessing(transform_graph, config)
    shard = _shard(strategy)
    stores = [ListStore(files[split], config, transform, shard) for split in ("train", "eval")]
    print(f"Worker {shard[0]} of {shard[1]} trains on {stores[0].count} lists.", flush=True)
    history: list[Epoch] = []
    is_chief = shard[0] == 0
    writer = (
        tf.summary.create_file_writer(log_folder) if is_chief else tf.summary.create_noop_writer()
    )
    with _progress.bar("Epoch", training.epochs, "") as bar:

        def on_epoch(epoch: Epoch) -> None:
            history.append(epoch)
            with writer.as_default(step=int(epoch["epoch"])):
                tf.summary.scalar("train/loss", epoch["loss"])
                tf.summary.scalar(f"eval/{evaluation.metric.replace('@', '_at_')}", epoch["metric"])
            bar.set_postfix_str(f"eval {evaluation.metric} {epoch['metric']:.4f}", refresh=False)
            bar.update()

        network = fit(
            lambda: Network(transform.width, transform.slots, transform.vocabulary_size, training),
            stores[0],
            stores[1],
            training,
            functools.partial(measure, evaluation),
            strategy,
            on_epoch,
        )
    writer.close()
    if is_chief:
        _files.write_text(os.path.join(log_folder, HISTORY_FILE), json.dumps(history))
        export(network, transform, config, model_folder)
