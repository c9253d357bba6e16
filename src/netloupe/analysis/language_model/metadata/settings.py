"""Numbers and lists in a model's metadata, which holds them as text."""

from __future__ import annotations

import re
from collections.abc import Mapping

from netloupe.model.text import ELIDED

MAX_LAYERS = 4096
"""Most layers in a decoder. Without a cap, one number in a tiny file could make us describe billions of layers."""
_COUNT = re.compile(r"[0-9]{1,12}")


class NotDerivableError(Exception):
    """A figure can't be derived from the metadata. The message says why."""


class Settings:
    """Typed access to metadata. Each method takes alternative names of one setting, and reads the first that is set."""

    def __init__(self, texts: Mapping[str, str], *prefixes: str) -> None:
        self._texts = texts
        self._prefixes = prefixes or ("",)

    def text(self, *names: str) -> str:
        stated = (self._texts.get(prefix + name, "") for prefix in self._prefixes for name in names)
        return next(filter(None, stated), "")

    def flag(self, *names: str, default: bool = False) -> bool:
        return {"true": True, "false": False}.get(self.text(*names), default)

    def count(self, *names: str) -> int:
        """A setting as a whole number; 0 if it is missing or is not one."""
        return _number(self.text(*names))

    def required(self, *names: str) -> int:
        if count := self.count(*names):
            return count
        raise NotDerivableError(f"the metadata gives no usable {names[0]}")

    def items(self, *names: str) -> list[str]:
        items = [item for item in self.text(*names).strip("[]").split(", ") if item]
        if items and items[-1].startswith(ELIDED):
            raise NotDerivableError(f"{names[0]} is too long a list")
        return items

    def of_layers(self, layers: int, *names: str) -> list[int]:
        """A setting's value for each layer, whether it is stored as one number or as a list."""
        items = self.items(*names)
        if not all(_COUNT.fullmatch(item) or item in ("true", "false") for item in items):
            raise NotDerivableError(f"the metadata gives no usable {names[0]}")
        counts = [_number(item) for item in items] or [0]
        if 1 < len(counts) < layers:
            raise NotDerivableError(f"{names[0]} lists {len(counts):,} of {layers:,} layers")
        return counts * layers if len(counts) == 1 else counts[:layers]


def _number(text: str) -> int:
    return int(text) if _COUNT.fullmatch(text) else int(text == "true")


def checked_layer_count(layers: int) -> int:
    if not 0 < layers <= MAX_LAYERS:
        raise NotDerivableError(f"the metadata gives no number of layers from 1 to {MAX_LAYERS:,}")
    return layers


def slides(layer: int, period: int) -> bool:
    """Whether a layer has a window, where the last of every `period` layers sees the whole context."""
    return not period or (layer + 1) % period != 0
