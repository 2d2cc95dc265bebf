"""DBpedia-Entity from its judgments, queries and titles to a TREC run, with both text models.

python -m benchmarks.text_models DATA
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import public_data
from benchmarks.measuring import show, show_machine

MODELS = [
    "--encoder=sentence-transformers/all-MiniLM-L6-v2",
    "--cross-encoder=cross-encoder/ms-marco-MiniLM-L6-v2",
]


def rankview(*arguments):
    return subprocess.check_output([sys.executable, "-m", "rankview", *arguments], text=True)


def main():
    data = Path(sys.argv[1])
    qrels, queries = (data / f"dbpedia_entity_v2/{name}-v2.txt" for name in ("qrels", "queries"))
    show_machine()
    with tempfile.TemporaryDirectory() as folder:
        titles = public_data.dbpedia_table(data)[["doc_id", "title"]].drop_duplicates()
        titles.to_parquet(f"{folder}/titles", index=False)
        start = time.perf_counter()
        print(
            rankview(
                "cv",
                qrels,
                "--queries",
                queries,
                "--documents",
                f"{folder}/titles",
                *MODELS,
                "--format=trec",
                "--out",
                f"{folder}/cv",
            )
        )
        show("cv", f"{time.perf_counter() - start:.0f} s")
        for convention in ("rankview", "trec"):
            options = ["--judgments", qrels, "--convention", convention, "--json"]
            (run,) = json.loads(rankview("evaluate", f"{folder}/cv/scores.trec", *options))["runs"]
            target = " (target 0.49)" if convention == "rankview" else ""
            show(f"NDCG@10, convention {convention}", f"{run['metrics']['ndcg@10']:.4f}{target}")


if __name__ == "__main__":
    main()
