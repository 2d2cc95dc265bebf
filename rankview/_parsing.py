"""Parsers for the values of options, on a command line or in a settings file."""

import argparse

_USUAL_SPLITS = ("train", "eval", "test")


def count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number of 0 or more, got {text!r}")
    return int(text)


def names(text: str) -> list[str]:
    """Parses `a, b`."""
    return [name.strip() for name in text.split(",") if name.strip()]


def counts(text: str) -> list[int]:
    """Parses `64,32`."""
    return [count(part) for part in names(text)]


def limits(text: str) -> dict[str, str]:
    """Parses `2,train=8` into limits by step. The one for all other steps gets the key `""`."""
    by_step = {}
    for part in names(text):
        step, _, limit = part.rpartition("=")
        by_step[step] = limit
    return by_step


def grades(text: str) -> dict[str, float]:
    """Parses `Exact=2,Partial=1` into the number that each word stands for."""
    error = argparse.ArgumentTypeError(
        f"expected each word once, as in Exact=2,Partial=1,Irrelevant=0, got {text!r}"
    )
    by_word = {}
    for part in names(text):
        word, _, number = part.rpartition("=")
        word = word.strip()
        if not word or word in by_word or not _is_number(number):
            raise error
        by_word[word] = float(number)
    if not by_word:
        raise error
    return by_word


def shares(text: str) -> dict[str, float]:
    """Parses `80,20` or `train=80,holdout=20` into the shares of two or more splits."""
    error = argparse.ArgumentTypeError(
        f"expected shares such as 80,20 or train=80,eval=20, got {text!r}"
    )
    by_split = {}
    for index, part in enumerate(text.split(",")):
        split, _, share = part.strip().rpartition("=")
        if not split and index < len(_USUAL_SPLITS):
            split = _USUAL_SPLITS[index]
        if not split or split in by_split or not _is_number(share):
            raise error
        by_split[split] = float(share)
    if len(by_split) < 2:
        raise error
    return by_split


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
