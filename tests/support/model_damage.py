"""Damages one member of a model's file, and zips it again so that its checksums hold."""

import io
import json
import zipfile

import numpy as np

_ODD_NUMBERS = [0, 1, -1, 2, 127, 255, 256, 1000, -1000, 2**31 - 1, -(2**31)]
_ODD_JSON = [*_ODD_NUMBERS, None, True, "", "trees", [], {}, [1], 1e300, float("nan")]


def members_of(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def damaged_copy(members, rng):
    name = "model.json" if rng.random() < 0.2 else rng.choice(list(members))
    if rng.random() < 0.05:
        return zipped({other: member for other, member in members.items() if other != name})
    if name.endswith(".npy") and rng.random() < 0.9:
        damaged = _damaged_array(members[name], rng)
    elif name.endswith(".json"):
        damaged = json.dumps(_damaged_json(json.loads(members[name]), rng)).encode()
    else:
        place = rng.randrange(min(len(members[name]), 400) + 1)
        damaged = members[name][:place] + rng.randbytes(1) + members[name][place + 1 :]
    return zipped(members | {name: damaged})


def _damaged_array(content, rng):
    array = np.load(io.BytesIO(content))
    harm = rng.choice(["value", "value", "value", "shorter", "longer", "axes", "type"])
    if harm == "value" and array.size:
        odd = [*_ODD_NUMBERS, np.nan, np.inf, 3e38] if array.dtype.kind == "f" else _ODD_NUMBERS
        array.flat[rng.randrange(array.size)] = rng.choice(odd)
    elif harm == "shorter":
        array = array[..., : rng.choice([0, -1])]
    elif harm == "longer":
        array = np.concatenate([array, array], axis=rng.randrange(array.ndim))
    elif harm == "axes":
        array = array.T if array.ndim > 1 else array[None]
    else:
        array = array.astype(rng.choice(["float64", "int8", "S3"]))
    damaged = io.BytesIO()
    np.save(damaged, array)
    return damaged.getvalue()


def _damaged_json(value, rng):
    if not isinstance(value, dict | list) or not value or rng.random() < 0.15:
        return rng.choice(_ODD_JSON)
    key = rng.choice(list(value)) if isinstance(value, dict) else rng.randrange(len(value))
    value[key] = _damaged_json(value[key], rng)
    return value
