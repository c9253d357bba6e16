"""Files in which one part of a sample is repeated without end. benchmarks/floods.py times them."""

import copy
import functools
import struct
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tests.robustness.documents import documents
from tests.robustness.targets import vocabulary

MOST_COPIES = 2**24  # of parts that are skipped or packed, no limit on reading bounds what the writer needs


class Flood(NamedTuple):
    name: str
    make: Callable[[int], dict[str, bytes]]
    """The files, with so many copies of the part."""


def _parts(value):
    if isinstance(value, dict):
        return value
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    return vars(value) if hasattr(value, "Pack") else {}


def _with_parts(value, changes):
    if isinstance(value, dict):
        return value | changes
    if isinstance(value, list | tuple):
        return type(value)((_parts(value) | changes).values())
    changed = copy.copy(value)
    vars(changed).update(changes)
    return changed


def _replaced(tree, path, new):
    return _with_parts(tree, {path[0]: _replaced(_parts(tree)[path[0]], path[1:], new)}) if path else new


def _mapped(value, change):
    """A copy with `change` applied to all that has no parts."""
    if isinstance(value, tuple):  # a struct code and its numbers
        return value if value[0] == "B" else (value[0], _mapped(value[1], change))
    if parts := _parts(value):
        return _with_parts(value, {key: _mapped(part, change) for key, part in parts.items()})
    return change(value)


def _places(value, path=(), outline=""):
    """Each part with its path, and the same without the positions in lists."""
    yield path, outline, value
    for key, part in _parts(value).items():
        if not isinstance(value, tuple) or key:
            yield from _places(part, (*path, key), outline if isinstance(value, list | tuple) else f"{outline}.{key}")


def _first_uses(tree):
    """The path at which each text first occurs."""
    return {value: path for path, _, value in reversed(list(_places(tree))) if isinstance(value, str)}


def _copiers(first_use, path, words):
    """Ways to make the nth copy of the part at `path`."""
    own = {text for text, place in first_use.items() if place[: len(path)] == path and text not in words}
    own = {text for text in own if not text.startswith(("com.", "@"))}

    def renamed(value, n):
        if isinstance(value, np.ndarray):
            return value.copy()
        return f"{value}{n}" if isinstance(value, str) and value in own else value

    def varied(value, n):
        return value + n if type(value) is int and 1 < value < 2**30 else renamed(value, n)

    return {
        "same": lambda part, n: part,
        "renamed": lambda part, n: _mapped(part, lambda value: renamed(value, n)),
        "varied": lambda part, n: _mapped(part, lambda value: varied(value, n)),
        "strange": lambda part, n: _mapped(part, lambda value: f"{value}{n}" if isinstance(value, str) else value),
        "empty": lambda part, n: type(part)() if _parts(part) and not isinstance(part, tuple) else part,
    }


def _longer_list(items, index, copier, count):
    return [*items[: index + 1], *(copier(items[index], n) for n in range(count)), *items[index + 1 :]]


def _longer_dictionary(entries, key, copier, count):
    keys = range(200, 200 + count) if isinstance(key, int) else (f"{n + 200}{key}" for n in range(count))
    return entries | {new: copier(entries[key], n) for n, new in enumerate(keys)}


def _kind(part, words):
    """The operator of a part that is a layer."""
    named = (value for *_, value in _places(part) if isinstance(value, str) and value.rpartition(".")[2] in words)
    return next(named, str(getattr(part, "opcodeIndex", ""))).rpartition(".")[2]


def _growths(first_use, path, value, words):
    """By name, the ways in which a part can grow."""
    if isinstance(value, str):
        yield "long", lambda count: value + "a" * 64 * count
        yield "nested", lambda count: "".join(f"a{n}/" for n in range(count)) + value
    elif isinstance(value, bytes):
        yield "long", lambda count: value[:16] * count
    elif isinstance(value, list | dict):
        longer = _longer_list if isinstance(value, list) else _longer_dictionary
        keys = list(_parts(value))
        for key in keys if isinstance(value, list) and len(keys) < 12 else keys[-1:]:
            kind = _kind(value[key], words) if len(path) < 4 else ""
            copies = []
            for name, copier in _copiers(first_use, (*path, key), words).items():
                made = [[leaf for *_, leaf in _places(copier(value[key], 1)) if isinstance(leaf, str | int)]]
                if made not in copies:
                    copies.append(made)
                    yield f"{name} {kind}".strip(), functools.partial(longer, value, key, copier)


def _grown(document, path, growth, count):
    return document.write(_replaced(document.tree, path, growth(min(count, MOST_COPIES))))


def floods(family):
    """Parts that have the same place in several samples are flooded once."""
    words, found = set(vocabulary(family)), {}
    for document in documents(family):
        form = document.name.rpartition(".")[2] if family != "tflite" else ""
        first_use = _first_uses(document.tree)
        for path, outline, value in _places(document.tree):
            for way, growth in _growths(first_use, path, value, words):
                name = f"{family}/{document.name}:{outline}{'[]' * isinstance(value, list)} {way}"
                make = functools.partial(_grown, document, path, growth)
                found.setdefault((form, *outline.split(".")[-2:], type(value), way), Flood(name, make))
    return [flood for flood in found.values() if files_of(flood, 1)]


def files_of(flood, count):
    """None if the format has no room for so many, as where a number outgrows its byte."""
    try:
        return flood.make(count)
    except (TypeError, ValueError, KeyError, IndexError, AttributeError, OverflowError, struct.error):
        return None
