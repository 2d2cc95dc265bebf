"""Runs the manual's examples, page by page, in a folder with the files that they name."""

import importlib
import importlib.metadata
import itertools
import json
import random
import re
import shlex
import shutil
import socket
import subprocess
import sys
import time

import pandas as pd
import pytest
import yaml

import rankview
from benchmarks.event_shop import make_shop
from rankview.cli import main, parse
from tests.support.environment import HAS_TFX, ROOT
from tests.support.kubeflow_api import recording_api
from tests.support.messages import SHOP, shop_log
from tests.support.own_models import save_model

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
OTHER_PAGES = [ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md"]  # They have no examples to run.
IS_FULL = importlib.metadata.version("kfp").startswith("1.")
TARGETS = {"kfp-v1" if IS_FULL else "kfp"} | ({"vertex"} if HAS_TFX else set())
SHELL_OPERATORS = ("&", "&&", "|", ">", ";")
LOOPBACK_ADDRESS = re.compile(r"(127\.0\.0\.1|localhost):\d+")
START_SECONDS = 120  # Only so that a service that hangs cannot hang the tests.


def blocks(page):
    """Returns the language and the code of each fenced block."""
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.S | re.M)


def commands(script):
    """Yields the words of each command, up to any pipe or redirection."""
    pending = ""
    for line in script.replace("\\\n", " ").splitlines(keepends=True):
        pending += line
        try:
            words = shlex.split(pending.removeprefix(".venv/bin/"), comments=True)
        except ValueError:  # A quotation goes on in the next line.
            continue
        pending = ""
        if words:
            yield list(itertools.takewhile(lambda word: word not in SHELL_OPERATORS, words))
    assert not pending, "a quotation is not closed"


class Service:
    """The `rankview serve` that a page started last, moved to a free port on loopback."""

    def __init__(self):
        self._process = None
        self._port = None

    def start(self, arguments):
        self.stop()
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self._port = listener.getsockname()[1]
        address = ["--host", "127.0.0.1", "--port", str(self._port)]
        self._process = subprocess.Popen([sys.executable, "-m", "rankview", *arguments, *address])
        deadline = time.monotonic() + START_SECONDS
        while not self._is_listening():
            assert self._process.poll() is None, "the service has ended"
            assert time.monotonic() < deadline, "the service does not listen"
            time.sleep(0.1)

    def _is_listening(self):
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", self._port)) == 0

    def readdressed(self, text):
        """Returns the text with this service's address in place of the page's."""
        if LOOPBACK_ADDRESS.search(text):
            assert self._process, "the page calls a service that it has not started"
        return LOOPBACK_ADDRESS.sub(f"127.0.0.1:{self._port}", text)

    def curl(self, arguments):
        (url,) = filter(LOOPBACK_ADDRESS.search, arguments)
        options = ["--fail", "--silent", "--show-error", "--noproxy", "*", "--max-time", "60"]
        command = ["curl", *options, *map(self.readdressed, arguments)]
        answer = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
        if url.endswith(":predict"):
            assert json.loads(answer)["predictions"]

    def stop(self):
        if self._process is None:
            return
        self._process.terminate()
        try:
            self._process.wait(START_SECONDS)
        finally:
            self._process.kill()
            self._process = None


@pytest.fixture
def service():
    service = Service()
    yield service
    service.stop()


def write_collection(table, folder):
    rows = list(table.drop_duplicates("doc_id").itertuples())
    files = {
        "bm25.run": [f"{row.query_id} Q0 {row.doc_id} 1 {row.price} bm25" for row in rows],
        "qrels.txt": [f"{row.query_id} 0 {row.doc_id} {row.relevance}" for row in rows],
        "queries.tsv": dict.fromkeys(f"{row.query_id}\t{row.query}" for row in rows),
        "corpus.jsonl": [json.dumps({"_id": row.doc_id, "text": row.title}) for row in rows],
    }
    for name, lines in files.items():
        (folder / name).write_text("\n".join(lines))


def write_event_logs(folder):
    shop = make_shop(searches=240, days=6, seed=0)
    shop.write(folder, before_day=5)
    last_day = shop.searches.to_pandas()[shop.days == 5]
    last_day.to_json(folder / "new-searches.jsonl", orient="records", lines=True, date_format="iso")
    shop.events.to_csv(folder / "new-events.csv", index=False)


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    """The tutorial's own `run`, shortened, gives the model that the other pages use."""
    folder = tmp_path_factory.mktemp("manual")
    products = pd.read_csv(shutil.copy(ROOT / "docs/products.csv", folder))
    # A few short lists are enough for the other pages, and make `cv` quick.
    few = products[products.query_id.isin(products.drop_duplicates("query").query_id[:24])]
    few = few.groupby("query_id").head(6)
    few.to_csv(folder / "clicks.csv", index=False)
    few.to_csv(folder / "new.csv", index=False)
    write_collection(few, folder)
    write_event_logs(folder)
    shutil.copytree(ROOT / "examples", folder / "examples")
    shutil.copy(SHOP / "shop.desc", folder)
    rankview.write_records(folder / "log.tfrecord", shop_log(random.Random(0), 20))
    save_model(folder / "my-model", SHOP / "features.yaml", lambda lists: lists["bm25"].to_tensor())

    scripts = [code for language, code in blocks(ROOT / "docs/tutorial.md") if language == "sh"]
    (run,) = (words for words in commands("".join(scripts)) if words[:2] == ["rankview", "run"])
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert main([*run[1:], "--epochs", "10"]) == 0
        # A folder with two versions and a candidate.
        shutil.copytree("run", "daily", symlinks=True)
        again = [*run[1:], "--out", "daily", "--learner", "network", "--tolerance", "1"]
        assert main([*again, "--epochs", "1"]) == 0
        assert main([*again, "--epochs", "2", "--no-push"]) == 0
    return folder


def run_rankview(arguments, service):
    """Runs a command, or only parses it if it would be slow or needs what is not here."""
    command = arguments[0]
    parsed = parse(arguments)
    has_made_up_bucket = "://" in " ".join(arguments)
    if command == "compile":  # It reads no data, so a made-up bucket will do.
        if parsed.target in TARGETS:
            assert main(arguments) == 0
    elif command in ("run", "demo") or has_made_up_bucket:
        return
    elif command == "serve":
        service.start(arguments)
    elif command == "cv":
        assert main([*arguments, "--folds", "2", "--learner", "trees"]) == 0
    elif command == "tune":
        assert main([*arguments, "--minutes", "0.001", "--learner", "trees"]) == 0
    else:
        assert main(arguments) == 0


def run_script(script, service):
    for program, *arguments in commands(script):
        if program == "rankview":
            run_rankview(arguments, service)
        elif program == "curl":
            service.curl(arguments)


def check_yaml(code, folder):
    if "apiVersion" in code:  # For Kubernetes, which is not here.
        assert yaml.safe_load(code)["spec"]
    elif named := re.match(r"# (\w+\.yaml)\n", code):  # The page's commands read it.
        (folder / named[1]).write_text(code)
    else:
        (folder / "shown.yaml").write_text(code)
        assert rankview.FeatureConfig.load(folder / "shown.yaml").label


def check_submitting(code):
    if "kfp" not in TARGETS:
        return
    with recording_api() as posted:
        exec(code, {})
    for run in (posted["runs"], posted["recurringruns"]):
        assert run["runtime_config"]["pipeline_root"].startswith("s3://shop/root?endpoint=")
        tasks = run["pipeline_spec"]["pipeline_spec"]["root"]["dag"]["tasks"]
        uncached = {name for name, task in tasks.items() if not task["cachingOptions"]}
        assert uncached == {"find-data", "ingest", "push"}
    assert posted["recurringruns"]["trigger"]["cron_schedule"]["cron"]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name
)
@pytest.mark.trains
def test_examples_run(workspace, service, monkeypatch, page):
    if page.name in ("README.md", "tfx.md"):
        pytest.importorskip("tfx")
    monkeypatch.chdir(workspace)
    names = {}
    for language, code in blocks(page):
        if language == "python" and "kfp.Client" in code:
            check_submitting(code)
        elif language == "python":
            exec(service.readdressed(code), names)
        elif language == "sh":
            run_script(code, service)
        elif language == "console":  # Commands follow a prompt, and the other lines are output.
            run_script("".join(re.findall(r"^\$ (.*\n)", code, re.M)), service)
        elif language == "yaml":
            check_yaml(code, workspace)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text().lower(), re.M)
    return [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES + OTHER_PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#\s]*)#?([\w-]*)\)", page.read_text()):
        if target.startswith("https://"):
            continue
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            assert anchor in anchors(linked)


def test_reference_has_every_public_name():
    modules = ["rankview", "rankview.pipeline"]
    if HAS_TFX:
        modules.append("rankview.components")
    listed = re.findall(r"^::: .*\.(\w+)$", (ROOT / "docs/api.md").read_text(), re.M)
    for module in modules:
        assert set(importlib.import_module(module).__all__) <= set(listed)
