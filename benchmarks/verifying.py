"""`verify` on wide data, beside a Python protobuf loop that only checks types."""

import subprocess
import sys
import tempfile

import tensorflow as tf
from tensorflow_serving.apis import input_pb2

import rankview
from benchmarks import workloads
from benchmarks.measuring import against, in_new_process, interleaved, show_machine


def python_loop(files):
    types = {}
    for record in tf.data.TFRecordDataset(files).as_numpy_iterator():
        for example in input_pb2.ExampleListWithContext.FromString(record).examples:
            for name, feature in example.features.feature.items():
                kind = feature.WhichOneof("kind")
                if types.setdefault(name, kind) != kind:
                    raise ValueError(name)


def main():
    show_machine()
    with tempfile.TemporaryDirectory() as folder:
        sizes = {"tiny": 1000, "wide": 50_000, "tenfold": 500_000}
        files = {
            name: rankview.convert(workloads.wide(n), f"{folder}/{name}").files
            for name, n in sizes.items()
        }
        command = [sys.executable, "-m", "rankview", "verify", *files["tiny"]]
        seconds = interleaved(
            {
                "loop": lambda: python_loop(files["wide"]),
                "verify": lambda: rankview.verify(files["wide"]),
                "command": lambda: subprocess.run(command, check=True, capture_output=True),
            },
            rounds=3,
        )
        peaks = [
            in_new_process("import rankview", f"rankview.verify({files[name]})")[1]
            for name in ("wide", "tenfold")
        ]
    print(
        f"50,000 documents: loop {seconds['loop']:.1f} s, verify {seconds['verify']:.2f} s, ",
        end="",
    )
    print(against(seconds["loop"] / seconds["verify"], 20))
    print(f"Peak memory: {peaks[0]:.0f} MB, and {peaks[1]:.0f} MB on ten times the data")
    print(f"The command on 1,000 documents: {seconds['command']:.2f} s (target 1 s)")


if __name__ == "__main__":
    main()
