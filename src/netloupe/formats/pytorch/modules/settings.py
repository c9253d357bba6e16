"""A module's plain attributes, such as `stride`, as a layer's attributes."""

from __future__ import annotations

from typing import Any

from netloupe import budget
from netloupe.formats.pytorch.modules.module import Module
from netloupe.formats.pytorch.pickles import Call, Global, Key, LongText, StoredTensor
from netloupe.model import format_shape

_MAX_DEPTH = 5
_MAX_TEXT_LENGTH = 2_000


def settings_of(module: Module) -> dict[str, Any]:
    """Without the private ones, and without tensors, which are shown as weights."""
    settings = {
        name: _plain(value, _MAX_DEPTH)
        for name, value in module.state.items()
        if type(name) is str and not name.startswith("_") and name != "training" and not isinstance(value, StoredTensor)
    }
    if not module.state and module.source.state is not None:
        settings["state"] = _plain(module.source.state, _MAX_DEPTH)
    if hooks := module.hooks:
        settings["forward_hooks"] = hooks
    return settings


def _plain(value: Any, depth: int) -> Any:
    """Numbers, texts, lists and dicts. An object is given by its class, since what it means is in its code."""
    budget.spend(1)
    if value is None or type(value) in (bool, float):
        return value
    if type(value) is int:
        return value if value.bit_length() <= 64 else "a very large number"
    if type(value) is str:
        budget.spend(min(len(value), _MAX_TEXT_LENGTH) // budget.TEXT_BYTES)
        return value if len(value) <= _MAX_TEXT_LENGTH else f"{value[:_MAX_TEXT_LENGTH]}…"
    if type(value) in (Call, Global):
        return value.name[:_MAX_TEXT_LENGTH]
    if isinstance(value, StoredTensor):
        return f"tensor {format_shape(value.shape)}"
    if type(value) is Key:
        return _plain(value.value, depth - 1) if depth > 0 else "…"
    if type(value) is LongText:
        return "a long text"
    if type(value) not in (list, tuple, dict):
        return "bytes"
    if depth <= 0:
        return "…"
    if type(value) is dict:
        return {str(_plain(key, 2)): _plain(item, depth - 1) for key, item in value.items()}
    return [_plain(item, depth - 1) for item in value]
