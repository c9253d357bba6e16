"""Formatting of figures and attribute values, shared by the terminal, the viewer and pictures."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from netloupe.model.node import Node
from netloupe.model.shape import format_shape
from netloupe.model.tensor import Tensor

UNKNOWN = "?"
ELIDED = "…"
"""Marks the end of a truncated text."""
MAX_PANEL_ITEMS = 1000
"""Most items of a list or dict that a layer's panel shows."""
_MAX_PANEL_TEXT_LENGTH = 20_000


def format_count(count: float | None) -> str:
    """A count with a decimal prefix: 724,406,816 becomes "724 M"."""
    return _scaled(count, 1000, ("", " k", " M", " G", " T", " P"))


def format_bytes(count: float | None) -> str:
    """A size in bytes with a binary prefix: 2,048 becomes "2.00 KiB"."""
    return _scaled(count, 1024, (" B", " KiB", " MiB", " GiB", " TiB", " PiB"))


def _scaled(count: float | None, step: int, units: Sequence[str]) -> str:
    if count is None:
        return UNKNOWN
    if count >= 999.5 * step ** (len(units) - 1):
        return f"10^{len(str(int(count))) - 1}{units[0]}"
    power = next(power for power in range(len(units)) if count < 999.5 * step**power)
    value = count / step**power
    decimals = 0 if power == 0 or value >= 99.95 else 1 if value >= 9.995 else 2
    return f"{value:.{decimals}f}{units[power]}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def list_some(names: Sequence[str], most: int = 3) -> str:
    """The first `most` names, and how many more there are."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def format_value(value: Any, most: int = 16) -> str:
    """An attribute's value as text. Lists and dicts are truncated after `most` items."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return f"{value:.7g}"
    if isinstance(value, Tensor):
        return f"tensor {format_shape(value.shape)}"
    if isinstance(value, Mapping):
        items = [f"{key}: {_nested(item, most)}" for key, item in islice(value.items(), most)]
    elif isinstance(value, list | tuple):
        items = [_nested(item, most) for item in value[:most]]
    else:
        return "none" if value is None else str(value)
    return ", ".join(items) + (", …" if len(value) > most else "") if items else "[]"


def _nested(value: Any, most: int) -> str:
    text = format_value(value, most)
    if isinstance(value, Mapping) and value:
        return f"{{{text}}}"
    return f"[{text}]" if isinstance(value, list | tuple) and value else text


def attribute_text(node: Node, name: str, most: int = 16) -> str:
    """A layer's attribute as text, with an enum value shown by its name."""
    return format_value(node.label(name), most)


def panel_attributes(node: Node) -> dict[str, str]:
    """The attributes that a layer's panel shows and a search matches, as text: those stated, then the defaults."""
    known = node.operator.attribute_by_name if node.operator else {}
    unstated = [name for name in known if name not in node.attributes and node.default(name) is not None]
    return {
        name: attribute_text(node, name, MAX_PANEL_ITEMS)[:_MAX_PANEL_TEXT_LENGTH]
        for name in [*node.attributes, *unstated]
    }


def is_default(node: Node, name: str) -> bool:
    """Whether the attribute has the value that it would have if the file left it out."""
    if name not in node.attributes:
        return True
    value, default = node.attributes[name], node.default(name)
    return default is not None and format_value(default, 64) in (format_value(value, 64), attribute_text(node, name))


def notable_attributes(node: Node) -> Iterator[tuple[str, str]]:
    """The name and text of each attribute to show on a layer's card: those neither hidden nor at their defaults."""
    known = node.operator.attribute_by_name if node.operator else {}
    for name in node.attributes:
        if not (name in known and known[name].hidden) and not is_default(node, name):
            yield name, attribute_text(node, name)
