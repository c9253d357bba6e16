"""A module's plain attributes, such as `stride`, as a layer's attributes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from netloupe import budget
from netloupe.formats.pytorch.modules.module import Module, module_of
from netloupe.formats.pytorch.pickles import Call, Global, Key, StoredTensor
from netloupe.model import format_shape
from netloupe.model.text import ELIDED

T = TypeVar("T")

_MAX_DEPTH = 8
_MAX_ITEMS = 5_000
"""Most items shown for one setting. A module may refer to anything, even its whole data set."""
_MAX_TEXT_LENGTH = 2_000


def settings_of(module: Module) -> dict[str, Any]:
    """A module's settings, without tensors, which are shown as weights."""
    settings = {
        name: _Setting().plain(value) for name, value in module.state.items() if _is_setting(module, name, value)
    }
    if not module.state and module.source.state is not None:
        settings["state"] = _Setting().plain(module.source.state)
    if hooks := module.hooks:
        settings["forward_hooks"] = hooks
    return settings


def _is_setting(module: Module, name: object, value: object) -> bool:
    """Whether to show an attribute. Private ones are shown only if they are numbers or text in a non-PyTorch class."""
    if type(name) is not str or name == "training" or isinstance(value, StoredTensor):
        return False
    return not name.startswith("_") or (type(value) in (int, float, str) and not module.class_path.startswith("torch."))


class _Setting:
    """Turns one value into numbers, strings, lists and dicts. A string that marks omitted content ends in "…"."""

    def __init__(self) -> None:
        self._items_left = _MAX_ITEMS
        self._open: list[Call] = []

    def plain(self, value: Any, depth: int = 0) -> Any:
        budget.spend(1)
        self._items_left -= 1
        if value is None or type(value) in (bool, float) or (type(value) is int and value.bit_length() <= 64):
            return value
        if type(value) in (str, Global):
            text = value if type(value) is str else value.name
            budget.spend(min(len(text), _MAX_TEXT_LENGTH) // budget.TEXT_BYTES)
            return text if len(text) <= _MAX_TEXT_LENGTH else text[:_MAX_TEXT_LENGTH] + ELIDED
        if isinstance(value, StoredTensor):  # tensors in a module's own lists are weights too
            return f"tensor {format_shape(value.shape)}" + (ELIDED if depth > 1 else "")
        if depth == _MAX_DEPTH or self._items_left < 0:
            return ELIDED
        if type(value) is Key:
            return self.plain(value.value, depth + 1)
        if type(value) is Call:
            return self._object(value, depth)
        if type(value) is dict:
            entries = {str(self.plain(k, depth + 1)): self.plain(v, depth + 1) for k, v in self._some(value.items())}
            return entries | ({ELIDED: ELIDED} if len(entries) < len(value) else {})
        if type(value) in (list, tuple):
            items = [self.plain(item, depth + 1) for item in self._some(value)]
            return items + [ELIDED] * (len(items) < len(value))
        return ELIDED

    def _some(self, items: Iterable[T]) -> Iterator[T]:
        for item in items:
            if self._items_left < 0:
                return
            yield item

    def _object(self, value: Call, depth: int) -> Any:
        """An object as its class and contents. A module, or a circular reference, is shown as its class alone."""
        name = self.plain(value.name)
        parts = [part for part in (value.arguments, value.state, value.items, value.appended) if part]
        if not parts or value in self._open or module_of(value):
            return name
        self._open.append(value)
        contents = self.plain(parts[0] if len(parts) == 1 else parts, depth + 1)
        self._open.pop()
        return {name: contents}
