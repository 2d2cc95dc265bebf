"""The folder that the runs of a `kfp` package share, when pods die or overlap."""

import time
import types

import pytest

from rankview import storage
from rankview.pipeline.kubeflow import _kept_lists
from rankview.pipeline.kubeflow._kept_lists import KeptLists
from tests.support.stores import keys, put, s3_server


@pytest.fixture(scope="module", autouse=True)
def store():
    with s3_server():
        yield


def convert(lists_dir, text, meanwhile=lambda: None):
    """Returns the folder of one span, which holds `text` unless it was there already."""

    def write(out):
        meanwhile()
        storage.write_text(f"{out}/shard", text)

    cache = KeptLists(lists_dir)
    folder = cache.run("Convert", "converted", "monday", write)
    cache.note_use()
    return folder


def text_in(folder):
    return storage.read_bytes(f"{folder}/shard").decode()


def test_retry_passes_over_what_a_killed_pod_began_and_that_goes_later(monkeypatch):
    lists_dir = "s3://shop/killed"
    begun = convert(lists_dir, "half")
    put(f"{begun}/_UNFINISHED", "")
    retried = convert(lists_dir, "whole")
    assert text_in(retried) == "whole"

    in_four_days = types.SimpleNamespace(time_ns=lambda: time.time_ns() + 4 * 86_400 * 10**9)
    monkeypatch.setattr(_kept_lists, "time", in_four_days)
    assert convert(lists_dir, "again") == retried
    assert len(keys(f"{lists_dir}/converted")) == 1


@pytest.mark.parametrize("is_remote", [True, False])
def test_two_runs_can_convert_one_span_at_once(tmp_path, is_remote):
    lists_dir = "s3://shop/overlap" if is_remote else str(tmp_path)
    others = []
    own = convert(lists_dir, "night", lambda: others.append(convert(lists_dir, "backfill")))
    assert [text_in(own), text_in(others[0])] == ["night", "backfill"]
    assert convert(lists_dir, "next night") == own
