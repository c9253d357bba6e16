"""What a checkpoint records beside its tensors, such as the epoch and the training arguments."""

from __future__ import annotations

from collections import deque
from itertools import islice
from typing import Any

from netloupe.formats.pytorch.saved.walking import children, key_text, plain_text
from netloupe.formats.pytorch.tensors import StoredTensor
from netloupe.model.dtypes import is_float, is_integer
from netloupe.wire.pickle import Call

_MAX_SETTINGS = 200
_MAX_VISITS = 2000
_MAX_LISTED = 16
_MAX_TEXT_LENGTH = 1000


def settings(root: Any, weights: Any) -> dict[str, str]:
    """A checkpoint's settings as text, shallowest first. Nothing is taken from inside `weights` or a module."""
    found: dict[str, str] = {}
    queue = deque([("", root)])
    visits_left = _MAX_VISITS
    while queue and len(found) < _MAX_SETTINGS:
        name, value = queue.popleft()
        if (text := _text(value)) is not None:
            found[name or "value"] = text[:_MAX_TEXT_LENGTH]
        elif _may_hold_settings(value) and (value is root or value is not weights):
            for key, child in islice(children(value), visits_left):
                visits_left -= 1
                if not isinstance(child, StoredTensor) or (value is root and root is not weights):
                    inner = name if key is None else f"{name}.{key_text(key)}".removeprefix(".")
                    queue.append((inner[:_MAX_TEXT_LENGTH], child))
    return found


def _may_hold_settings(value: Any) -> bool:
    if type(value) is Call:
        return not value.name.startswith(("numpy.", "_codecs."))
    return type(value) is not dict or "_modules" not in value


def _text(value: Any) -> str | None:
    if isinstance(value, StoredTensor):
        is_number = not value.shape and (is_float(value.dtype) or is_integer(value.dtype))
        numbers = value.numbers() if is_number else None
        return f"{numbers[0]:.7g}" if numbers else None
    if type(value) in (list, tuple) and value:
        items = [plain_text(item) for item in value[:_MAX_LISTED]]
        if None not in items:
            return ", ".join(map(str, items)) + (f", … ({len(value):,} in all)" if len(value) > _MAX_LISTED else "")
    return plain_text(value)
