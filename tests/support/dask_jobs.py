"""Data for jobs on a cluster, and what must be the same as in one process."""

import numpy as np
import pyarrow.parquet

from benchmarks.event_shop import make_shop

SHOP_HISTORIES = ["item_id", "query,item_id", "user_id,brand"]


def write_shop(folder, searches, files=3, days=8):
    """Writes a raw log whose events are in any of several files, and returns its options."""
    shop = make_shop(searches, days, seed=1)
    for name in ("searches", "events"):
        (folder / name).mkdir(parents=True)
    shop.catalogue.to_csv(folder / "catalogue.csv", index=False)
    shop.users.to_csv(folder / "users.csv", index=False)
    for part, rows in enumerate(np.array_split(np.arange(searches), files)):
        pyarrow.parquet.write_table(shop.searches.take(rows), folder / f"searches/{part}.parquet")
        shop.events[part::files].to_csv(folder / f"events/{part}.csv", index=False)
    return shop_options(folder)


def shop_options(folder):
    return {
        "documents": f"{folder}/catalogue.csv",
        "join": f"{folder}/users.csv:user_id",
        "events": f"{folder}/events",
        "grades": {"click": 1, "purchase": 2},
        "time": "timestamp",
        "group": "query",
        "history": SHOP_HISTORIES,
    }


def contents(folder):
    """Returns the bytes of each file, and of each array where the file holds arrays."""
    found = {}
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        name = str(path.relative_to(folder))
        if path.suffix == ".npz":
            with np.load(path) as arrays:
                found |= {f"{name}/{key}": arrays[key].tobytes() for key in arrays}
        else:
            found[name] = path.read_bytes()
    return found


def differing(folder, other):
    ours, theirs = contents(folder), contents(other)
    assert ours
    return sorted(
        name for name in ours.keys() | theirs.keys() if ours.get(name) != theirs.get(name)
    )
