"""Runs the manual's examples, page by page, in a folder with the files that they name."""

import importlib.metadata
import json
import re
import shlex
import shutil

import pandas as pd
import pytest
import yaml

import rankview
from rankview.cli import _parser, main
from rankview.cli._demo_data import write_product_search
from tests.support.environment import HAS_TFX, ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
IS_FULL = importlib.metadata.version("kfp").startswith("1.")
TARGETS = ["kfp-v1" if IS_FULL else "kfp", *["vertex"] * HAS_TFX]


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.S | re.M)


def commands(script):
    lines = script.replace("\\\n", " ").splitlines()
    words = (shlex.split(line.removeprefix(".venv/bin/"), comments=True) for line in lines)
    return [arguments for program, *arguments in words if program == "rankview"]


def write_collection(table, folder):
    rows = table.drop_duplicates("doc_id")
    lines = {
        "bm25.run": [f"{r.query_id} Q0 {r.doc_id} 1 {r.price} bm25" for r in rows.itertuples()],
        "qrels.txt": [f"{r.query_id} 0 {r.doc_id} {r.relevance}" for r in rows.itertuples()],
        "queries.tsv": dict.fromkeys(f"{r.query_id}\t{r.query}" for r in rows.itertuples()),
        "corpus.jsonl": dict.fromkeys(
            json.dumps({"_id": r.doc_id, "text": r.title}) for r in rows.itertuples()
        ),
    }
    for name, own in lines.items():
        (folder / name).write_text("\n".join(own))


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    """The README's own `run`, shortened, gives the model that the other pages use."""
    folder = tmp_path_factory.mktemp("manual")
    files = write_product_search(str(folder / "source"))
    shutil.copy(files["eval"], folder / "clicks.csv")
    shutil.copy(files["test"], folder / "new.csv")
    write_collection(pd.read_csv(files["test"]), folder)
    (arguments,) = (c for _, code in blocks(PAGES[0]) for c in commands(code) if c[0] == "run")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert main([*arguments, "--epochs", "10", "--engine", "direct"]) == 0
    return folder


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name
)
def test_examples_run(workspace, monkeypatch, page):
    if page.name == "tfx.md":
        pytest.importorskip("tfx")
    monkeypatch.chdir(workspace)
    names = {}
    for language, code in blocks(page):
        if language == "python":
            exec(code, names)
        elif language == "yaml" and "apiVersion" in code:  # For Kubernetes, which is not here.
            assert yaml.safe_load(code)["spec"]
        elif language == "yaml":
            (workspace / "shown.yaml").write_text(code)
            assert rankview.FeatureConfig.load("shown.yaml").label
        for arguments in commands(code) if language == "sh" else ():
            if arguments[0] in ("run", "demo"):  # A minute each, so only their options are checked.
                assert _parser().parse_args(arguments).out
            elif arguments[0] == "cv":
                assert (
                    main([*arguments, "--folds", "2", "--epochs", "1", "--learner", "network"]) == 0
                )
            elif "://" in " ".join(arguments) and arguments[0] != "compile":
                assert _parser().parse_args(arguments).paths  # The bucket is made up.
            elif arguments[0] != "compile" or arguments[arguments.index("--target") + 1] in TARGETS:
                assert main(arguments) == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#\s]+)#?([\w-]*)\)", page.read_text()):
        if target.startswith("https://"):
            continue
        assert (page.parent / target).exists()
        assert (
            not anchor
            or f"# {anchor.replace('-', ' ')}\n" in (page.parent / target).read_text().lower()
        )
