"""Finding the tensors and the settings in a pickle's values, which may be shared or circular."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from typing import Any, NamedTuple

from netloupe import budget
from netloupe.formats.pytorch.numpy_values import array_tensor
from netloupe.formats.pytorch.special_tensors import FlaggedTensor, SparseTensor
from netloupe.formats.pytorch.tensors import Storage, StoredTensor, storage_tensor
from netloupe.wire.pickle import Call, Global, Key

_HOLDERS = frozenset({dict, list, tuple, Call, Storage, StoredTensor, FlaggedTensor, SparseTensor})
_MAX_KEY_PARTS = 8
# The dicts in which a module keeps its parts. A state dict leaves them out of its names.
_KEYS_OMITTED_FROM_NAMES = ("_modules", "_parameters", "_buffers")


class Place(NamedTuple):
    """The path to a value. Most values are skipped, so the path is turned into text only when needed."""

    outer: Place | None
    key: Any

    @property
    def name(self) -> str:
        keys, place = [], self
        while place.outer is not None:
            if place.key is not None and (text := key_text(place.key)) not in _KEYS_OMITTED_FROM_NAMES:
                keys.append(text)
                budget.spend(len(text) // budget.TEXT_BYTES)
            budget.spend(1)
            place = place.outer
        return ".".join(reversed(keys))


def key_text(key: Any) -> str:
    key = key.value if type(key) is Key else key
    if type(key) is tuple:
        budget.spend(_MAX_KEY_PARTS)
        return ".".join(plain_text(part) or "?" for part in key[:_MAX_KEY_PARTS])
    if type(key) is Call and len(key.arguments) == 1:  # a member of an enumeration
        key = key.arguments[0]
    text = key.name if type(key) is Global else plain_text(key)
    return "?" if text is None else text


def plain_text(value: Any) -> str | None:
    """A number, a boolean or a string as text; `None` for anything else."""
    if type(value) is int:
        return str(value) if value.bit_length() <= 256 else None
    return str(value) if type(value) in (str, bool, float) else None


def children(value: Any) -> Iterable[tuple[Any, Any]]:
    """The items that a value holds, with their keys. A key is `None` if it adds nothing to a name."""
    if type(value) is dict:
        return value.items()
    if type(value) is Call:
        arguments = value.arguments[0] if len(value.arguments) == 1 else value.arguments
        return [(None, part) for part in (value.items, value.appended, value.state, arguments) if part]
    return enumerate(value) if type(value) in (list, tuple) else ()


def named_tensors(root: Any) -> list[tuple[str, StoredTensor]]:
    """All tensors, NumPy arrays and bare storages by name, shallowest first. A shared container is visited once."""
    found = []
    queue = deque([(Place(None, None), root)])
    seen: set[int] = set()
    while queue:
        place, value = queue.popleft()
        budget.spend(budget.RECORD)
        tensor = storage_tensor(value) if type(value) is Storage else array_tensor(value) or value
        if isinstance(tensor, StoredTensor):
            found.append((place.name, tensor))
        elif id(value) not in seen:
            seen.add(id(value))
            queue += ((Place(place, key), child) for key, child in holders(value))
    return found


def holders(value: Any) -> list[tuple[Any, Any]]:
    """The children of a value that are tensors or may contain tensors."""
    if type(value) in (dict, list, tuple):
        budget.spend(len(value) // budget.NUMBERS)
    found = [(key, child) for key, child in children(value) if type(child) in _HOLDERS]
    budget.spend(len(found))
    return found
