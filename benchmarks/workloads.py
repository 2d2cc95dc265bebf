"""Seeded synthetic tables."""

import numpy as np
import pyarrow as pa

WIDTH = 136


def _keys(sizes: np.ndarray, rng: np.random.Generator, first: int = 0) -> dict[str, np.ndarray]:
    queries = np.repeat(np.arange(first, first + len(sizes)), sizes)
    return {"qid": queries, "label": rng.integers(0, 5, len(queries))}


def wide(documents: int, seed: int = 0, width: int = WIDTH) -> pa.Table:
    """Scalar floats and about 120 documents a list, like MSLR-WEB. Labels follow three columns."""
    rng = np.random.default_rng(seed)
    keys = _keys(rng.integers(60, 181, documents // 60), rng, first=seed * documents)
    values = rng.random((width, documents), np.float32).round(6)
    labels = np.digitize(values[:3].sum(axis=0) + rng.normal(0, 0.3, documents), [1.5, 2, 2.4, 2.7])
    columns = {f"f{number}": column for number, column in enumerate(values)}
    return pa.table({"qid": keys["qid"][:documents], "label": labels, **columns})


def with_gaps(table: pa.Table, share: float = 0.1) -> pa.Table:
    """Each feature is absent from that share of the documents, independently of the others."""
    rng = np.random.default_rng(0)
    return pa.table(
        {
            name: pa.array(column.to_numpy(), mask=rng.random(len(table)) < share)
            if name.startswith("f")
            else column
            for name, column in zip(table.column_names, table.columns)
        }
    )


def text(lists: int) -> pa.Table:
    """About 50 tokens a document, and 10 to 50 documents a list."""
    rng = np.random.default_rng(0)
    keys = _keys(rng.integers(10, 51, lists), rng)
    splits = np.concatenate([[0], np.cumsum(rng.integers(25, 76, len(keys["qid"])))])
    words = pa.array([f"word{number}" for number in range(30_000)])
    tokens = words.take(rng.zipf(1.2, splits[-1]) % len(words))
    return pa.table({**keys, "tokens": pa.LargeListArray.from_arrays(splits, tokens)})


def embedding(lists: int) -> pa.Table:
    """768 floats a document, and 50 documents a list."""
    rng = np.random.default_rng(0)
    values = pa.array(rng.random(lists * 50 * 768, np.float32))
    return pa.table(
        {**_keys(np.full(lists, 50), rng), "vector": pa.FixedSizeListArray.from_arrays(values, 768)}
    )
