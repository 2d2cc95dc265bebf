"""Stored lists as plain values."""

import rankview


def lists_in(paths):
    def plain(row):
        return {
            k: [x.decode(errors="replace") if isinstance(x, bytes) else x for x in v.tolist()]
            for k, v in row.items()
        }

    return [
        {"context": plain(one["context"]), "examples": list(map(plain, one["examples"]))}
        for one in rankview.read_lists(paths)
    ]


def column(lists, name):
    return [row.get(name) for one in lists for row in one["examples"]]
