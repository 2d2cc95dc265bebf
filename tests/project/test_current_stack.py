"""What the full stack saved, opened on the current one: `make test-current`."""

import os
import subprocess

import pandas as pd
import pytest
import tensorflow as tf

import rankview
from tests.support import wire
from tests.support.synthetic import awkward_table

pytestmark = pytest.mark.skipif(
    "RANKVIEW_FULL_PYTHON" not in os.environ, reason="it needs both stacks"
)


def on_full_stack(folder, *arguments):
    subprocess.run([os.environ["RANKVIEW_FULL_PYTHON"], *arguments], cwd=folder, check=True)


@pytest.mark.trains
def test_model_of_the_full_stack_scores_the_same(tmp_path):
    awkward_table(40).to_parquet(tmp_path / "a.parquet")
    on_full_stack(
        tmp_path, "-m", "rankview", "run", "--train", "a.parquet", "--out", "run", "--epochs", "2"
    )
    on_full_stack(
        tmp_path, "-m", "rankview", "score", "a.parquet", "--model", "run", "--out", "s.csv"
    )
    here = rankview.score(tmp_path / "a.parquet", tmp_path / "run")
    assert here.score.tolist() == pytest.approx(
        pd.read_csv(tmp_path / "s.csv").score.tolist(), abs=1e-6
    )


def test_stock_op_data_view_of_the_full_stack_decodes_the_same(tmp_path):
    result = rankview.convert(awkward_table(5).drop(columns="bm25(title)"), tmp_path / "data")
    script = (
        "import rankview; rankview.make_decoder('data/features.yaml', stock_ops=True).save('view')"
    )
    on_full_stack(tmp_path, "-c", script)
    records = list(tf.data.TFRecordDataset(result.files).as_numpy_iterator())
    decoded = (
        pytest.importorskip("tfx_bsl.coders.tf_graph_record_decoder")
        .load_decoder(str(tmp_path / "view"))
        .decode_record(tf.constant(records))
    )
    assert {name: t.to_list() for name, t in decoded.items()} == wire.expected(
        records, result.config
    )
