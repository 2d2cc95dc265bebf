"""`convert` on rows of 136 floats, beside a plain Python loop over the protobuf API."""

import csv
import itertools
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow.csv
import pyarrow.parquet as pq
import tensorflow as tf
from tensorflow_serving.apis import input_pb2

from benchmarks import workloads
from benchmarks.measuring import against, in_new_process, show, show_machine

MILLION = 1_000_000
LOOP_ROWS = 100_000  # The loop's time is linear, so it reads a tenth and is scaled up.
ROUNDS = 5  # On a virtual machine, the cost of fresh memory varies severalfold.


def python_loop(rows, out):
    """The usual recipe. It is given rows that are already grouped."""
    with tf.io.TFRecordWriter(str(out)) as writer:
        for query, group in itertools.groupby(
            itertools.islice(rows, LOOP_ROWS), lambda row: row.pop("qid")
        ):
            record = input_pb2.ExampleListWithContext()
            record.context.features.feature["qid"].bytes_list.value.append(str(query).encode())
            for row in group:
                features = record.examples.add().features.feature
                features["label"].int64_list.value.append(int(row.pop("label")))
                for name, value in row.items():
                    features[name].float_list.value.append(float(value))
            writer.write(record.SerializeToString())


def rows_of(path):
    if path.suffix == ".csv":
        with path.open() as file:
            yield from csv.DictReader(file)
    else:
        for batch in pq.ParquetFile(path).iter_batches(10_000):
            names = batch.schema.names
            columns = [column.to_numpy().tolist() for column in batch.columns]
            yield from (dict(zip(names, values)) for values in zip(*columns))


def write(path, rows, shuffled):
    schema = workloads.wide(100).schema
    writer = (
        pyarrow.csv.CSVWriter(path, schema)
        if path.suffix == ".csv"
        else pq.ParquetWriter(path, schema, use_dictionary=False)
    )
    with writer:
        for part in range(rows // 100_000):
            table = workloads.wide(100_000, seed=part)
            if shuffled:
                table = table.set_column(
                    0, "qid", [np.random.default_rng(part).integers(0, rows // 120, len(table))]
                )
            writer.write_table(table)


def timed(path):
    """The seconds and peak memory of `convert`, then for CSV the seconds of pyarrow's reader."""
    out = path.with_name("out")
    seconds, peak = in_new_process("import rankview", f"rankview.convert('{path}', '{out}')")
    shutil.rmtree(out)
    if path.suffix != ".csv":
        return seconds, peak, np.nan
    return seconds, peak, in_new_process("import pyarrow.csv", f"pyarrow.csv.read_csv('{path}')")[0]


def join(folder):
    """A TREC run of 100 candidates a query, against a BEIR corpus of 500 bytes a document."""
    rng = np.random.default_rng(0)
    with (
        open(f"{folder}/corpus.jsonl", "w") as corpus,
        open(f"{folder}/run", "w") as run,
        open(f"{folder}/qrels", "w") as qrels,
    ):
        for number, chosen in enumerate(rng.permutation(MILLION)):
            text = rng.bytes(200).hex(" ", 2)
            corpus.write(
                f'{{"_id": "d{number}", "title": "", "text": "{text}", "metadata": {{}}}}\n'
            )
            query, rank = divmod(number, 100)
            run.write(f"q{query} Q0 d{chosen} {rank + 1} {100 - rank} bm25\n")
            if number % 37 == 0:
                qrels.write(f"q{query} 0 d{chosen} 1\n")
    sides = f"documents='{folder}/corpus.jsonl', judgments='{folder}/qrels'"
    return in_new_process(
        "import rankview", f"rankview.convert('{folder}/run', '{folder}/out', {sides})"
    )


def main():
    show_machine()
    show("Input", "Python loop", "convert", "Gain", "Peak memory (target 2,000 MB)")
    for name, rows, shuffled in (
        ("a.parquet", MILLION, False),
        ("a.csv", MILLION, False),
        ("a.parquet", 3 * MILLION, True),
    ):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, name)
            write(path, rows, shuffled)
            start = time.perf_counter()
            if not shuffled:
                python_loop(rows_of(path), Path(folder, "loop"))
            loop = (time.perf_counter() - start) * rows / LOOP_ROWS
            seconds, peak, arrow = np.median([timed(path) for _ in range(ROUNDS)], axis=0)
        title = f"{rows:,} rows, {path.suffix[1:]}{', queries shuffled' if shuffled else ''}"
        compared = (
            ("", f"{seconds:.1f} s", "")
            if shuffled
            else (f"{loop:.0f} s", f"{seconds:.1f} s", against(loop / seconds, 10))
        )
        show(title, *compared, f"{peak:,.0f} MB")
        if path.suffix == ".csv":
            verdict = f"target 3x at most, {'met' if seconds <= 3 * arrow else 'MISSED'}"
            show(
                "pyarrow's read_csv",
                "",
                f"{arrow:.1f} s",
                f"{seconds / arrow:.1f}x ({verdict})",
                "",
            )
    with tempfile.TemporaryDirectory() as folder:
        seconds, peak = join(folder)
    show(
        "A million candidates joined to a million documents",
        "",
        f"{seconds:.1f} s (target 60 s)",
        "",
        f"{peak:,.0f} MB (target 1,500 MB)",
    )


if __name__ == "__main__":
    main()
