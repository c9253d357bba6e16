"""YAML as lists, dictionaries and strings. Tags are ignored, nothing recurses, and aliases count at their full size."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import yaml

from netloupe import budget, limits
from netloupe.errors import ModelError

_CHARACTERS_PER_ITEM = 64
_ITEMS_PER_EVENT = 2
_NULLS = ("", "~", "null", "Null", "NULL")


class _Open(NamedTuple):
    event: Any
    items: list[Any]
    count_before: int


def parse_yaml(text: str, name: str) -> Any:
    """Parse the first document. Every scalar except null stays a string."""
    text = re.sub(r"(?m)^ *#.*", "", text)  # a comment in a legacy encoding may hold characters that YAML bans
    parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    budget.spend(4 * len(text) if parser is yaml.BaseLoader else len(text) // budget.TEXT_BYTES, name)
    try:
        return _build(yaml.parse(text, parser), name, len(text))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"line {mark.line + 1}: " if mark else ""
        cause = getattr(error, "problem", None) or getattr(error, "reason", "")
        raise ModelError(f"{name}: {place}not valid YAML: {cause}") from None


def _build(events: Iterable[Any], name: str, length: int) -> Any:
    anchors: dict[str, tuple[Any, int]] = {}
    path: list[_Open] = []
    count = 0
    for event in events:
        value: Any
        budget.spend(_ITEMS_PER_EVENT, name)
        if isinstance(event, yaml.CollectionStartEvent):
            path.append(_Open(event, [], count))
            limits.NESTING.check(len(path), name)
            continue
        if isinstance(event, yaml.ScalarEvent):
            value = None if not event.style and event.value in _NULLS else event.value
            size, anchor = 1 + len(event.value) // _CHARACTERS_PER_ITEM, event.anchor
            count += size
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise ModelError(f"{name}: the alias *{event.anchor} names nothing that is complete before it")
            (value, size), anchor = anchors[event.anchor], None
            count += size
            budget.spend(size, name)
        elif isinstance(event, yaml.CollectionEndEvent):
            closed = path.pop()
            count += 1
            value, size, anchor = _collection(closed), count - closed.count_before, closed.event.anchor
        else:
            continue
        limits.ALIAS_ITEMS.check(count - length, name)
        if anchor:
            anchors[anchor] = value, size
        if not path:
            return value
        path[-1].items.append(value)
    return None


def _collection(closed: _Open) -> Any:
    if isinstance(closed.event, yaml.SequenceStartEvent):
        return closed.items
    pairs = zip(closed.items[::2], closed.items[1::2], strict=False)
    return {key: value for key, value in pairs if isinstance(key, str)}
