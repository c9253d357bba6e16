"""The operators of lists, tuples, dicts and strings."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from netloupe import budget, limits
from netloupe.dialects.aten.signatures import Computed
from netloupe.formats.pytorch.script import numbers, parts, sizes, texts
from netloupe.formats.pytorch.script.comparing import equal
from netloupe.formats.pytorch.script.tracer import Tracer
from netloupe.formats.pytorch.script.values import (
    CONSTANT_TYPES,
    Inputs,
    NotFollowedError,
    Parts,
    RaisedError,
    Sizes,
    Unknown,
    describe,
    is_number,
)
from netloupe.model import Finding, Value
from netloupe.model.text import plural

_CHANGE_LISTS = ("append", "extend", "add_", "insert", "pop", "clear", "reverse", "_set_item", "Delete", "sort")
_CHANGE_DICTS = ("_set_item", "Delete", "update", "pop", "clear", "setdefault")
_REDUCE = {"sum": ("add", 0), "any": ("__or__", False), "all": ("__and__", True)}
CHANGES = frozenset((*_CHANGE_LISTS, *_CHANGE_DICTS))
APPEND = ("append", "extend", "add_")
OPERATORS = frozenset(
    (
        *(*_CHANGE_LISTS, *_CHANGE_DICTS, *_REDUCE, "prim::max", "prim::min", "len", "__getitem__", "__contains__"),
        *("slice", "list", "copy", "dict", "add", "mul", "index", "count", "sorted", "keys", "values", "items", "get"),
    )
)
"""These names are container operators only if their first argument is a container."""


def as_plain_list(tracer: Tracer, value: Any, count: int | None = None) -> Any:
    """Turn a symbolic list into a plain one, if its length is known or given. Other values are returned unchanged."""
    if isinstance(value, Sizes):
        if count is not None:
            tracer.suppose_rank(value.tensor, value.start + count)
        return sizes.listed(tracer, value)
    if isinstance(value, Parts):
        return parts.listed(tracer, value, count)
    if isinstance(value, Inputs) and value.is_list:
        return _listed_inputs(tracer, value, count)
    if tracer.heap.has_steps(value):
        parts.expand_steps(tracer, value)
    return value


def _listed_inputs(tracer: Tracer, inputs: Inputs, count: int | None) -> list[Any]:
    if inputs.listed is None:
        if count is None:
            count, name = 1 + max(map(int, inputs.items), default=0), f"{inputs.name:.200}"
            tracer.is_guessing = True
            cause = f"the input {name} is a list of any length, and is shown with {plural(count, 'item')}"
            tracer.report(Finding("info", "assumed-input", f"{cause}. For more, give the size of {name}.{count}."))
        inputs.listed = [inputs.item(index) for index in range(count)]
    return inputs.listed


def unpack(tracer: Tracer, value: Any, count: int) -> Sequence[Any]:
    value = as_plain_list(tracer, value, count)
    if isinstance(value, Unknown):
        return [value] * count
    if isinstance(value, Value | Computed):  # the result of an unknown operator
        return tracer.unknown_layer("prim::ListUnpack", [value if isinstance(value, Value) else value.value], count, {})
    if not isinstance(value, list | tuple) or tracer.heap.has_steps(value):
        raise NotFollowedError(f"it unpacks {describe(value)} of unknown length")
    if isinstance(value, list):
        tracer.heap.note_read(value)
    if len(value) != count:
        raise RaisedError(f"expected {count} items in a list, but it has {len(value)}")
    return value


def as_key(tracer: Tracer, key: Any) -> Any:
    if type(key) in CONSTANT_TYPES or isinstance(key, Value):
        return key
    return tracer.fixed_integer(key, "a dict's key")


def call(tracer: Tracer, op: str, container: Any, arguments: list[Any]) -> Any:
    """Apply one of `OPERATORS` to a list, tuple, dict or string."""
    if op not in ("len", "__getitem__", "append", "_set_item", "get"):
        budget.spend(len(container) // 4)
    try:
        if isinstance(container, dict):
            return _call_dict(tracer, op, container, arguments)
        if isinstance(container, list) and op in _CHANGE_LISTS:
            return _change_list(tracer, op, container, arguments)
        return _read_sequence(tracer, op, container, arguments)
    except (IndexError, KeyError):
        raise RaisedError("an index or a key is not in its list or dict") from None


def _call_dict(tracer: Tracer, op: str, table: dict[Any, Any], arguments: list[Any]) -> Any:
    if op in _CHANGE_DICTS:
        tracer.heap.will_change(table)
    match op, arguments:
        case "len", []:
            return len(table)
        case "keys" | "values" | "items", []:
            return tracer.heap.made(list(getattr(table, op)()))
        case "copy" | "dict", []:
            return tracer.heap.made(table.copy())
        case "clear", []:
            return table.clear()
        case "update", [dict(other)]:
            budget.spend(len(other))
            return table.update(other)
        case "_set_item", [key, value]:
            return table.__setitem__(as_key(tracer, key), value)
        case ("__getitem__" | "__contains__" | "Delete" | "get" | "pop", [key]) | (
            "get" | "pop" | "setdefault",
            [key, _],
        ):
            return getattr(table, "pop" if op == "Delete" else op)(as_key(tracer, key), *arguments[1:])
    raise _not_followed(op, table)


def _change_list(tracer: Tracer, op: str, items: list[Any], arguments: list[Any]) -> Any:
    tracer.heap.will_change(items)
    match op, arguments:
        case "append", [item]:
            items.append(item)
        case "extend" | "add_", [list(more)]:
            _check_length(tracer, len(items) + len(more))
            items += more
        case "insert", [index, item]:
            items.insert(_index(tracer, index), item)
        case "_set_item", [index, item]:
            items[_index(tracer, index)] = item
        case "pop" | "Delete", [] | [_]:
            return items.pop(_index(tracer, arguments[0]) if arguments else -1)
        case "clear" | "reverse", []:
            getattr(items, op)()
        case "sort", [] | [bool()] if all(isinstance(item, int | float) for item in items):
            items.sort(reverse=arguments == [True])
        case _:
            raise _not_followed(op, items)
    return items


def _read_sequence(tracer: Tracer, op: str, items: Any, arguments: list[Any]) -> Any:
    made: Any
    match op, arguments:
        case "len", []:
            return len(items)
        case "__getitem__", [index]:
            return items[_index(tracer, index)]
        case "__contains__", [item]:
            found = (equal(tracer, each, item) for each in items)
            return (
                texts.call(tracer, op, items, arguments) if isinstance(items, str) else _reduced(tracer, "any", found)
            )
        case "index" | "count", [item] if all(type(each) in CONSTANT_TYPES for each in (item, *items)):
            if op == "index" and item not in list(items):
                raise IndexError
            return getattr(list(items), op)(item)
        case "sum" | "any" | "all" | "prim::max" | "prim::min", []:
            return _reduced(tracer, op, items)
        case "slice", _ if len(arguments) <= 3:
            start, end, step = (None if x is None else _index(tracer, x) for x in [*arguments, None, None, None][:3])
            if step == 0:
                raise RaisedError("the step of a slice is zero")
            made = items[start:end:step]
        case "list" | "copy", []:
            made = list(items)
        case "sorted", [] if all(isinstance(item, int | float) for item in items):
            made = sorted(items)
        case "add", [other] if type(other) is type(items):
            _check_length(tracer, len(items) + len(other))
            made = items + other
        case "mul", [times]:
            _check_length(tracer, len(items) * (count := max(0, tracer.fixed_integer(times, "a list's length"))))
            made = items * count
        case "dict", [] if all(isinstance(item, tuple) and len(item) == 2 for item in items):
            made = {as_key(tracer, key): value for key, value in items}
        case _:
            raise _not_followed(op, items)
    return tracer.heap.made(made) if isinstance(made, list | dict) else made


def _reduced(tracer: Tracer, op: str, given: Any) -> Any:
    items = list(given)
    if unknown := next((item for item in items if isinstance(item, Unknown)), None):
        return unknown
    if not all(map(is_number, items)):
        raise NotFollowedError(f"{op} gets a list of something other than numbers")
    step, first = _REDUCE[op] if op in _REDUCE else (op, items[0])
    items = [numbers.convert(tracer, item, "bool") for item in items] if op in ("any", "all") else items
    rest = items if op in _REDUCE else items[1:]
    return functools.reduce(lambda total, item: numbers.compute(tracer, step, item, total), rest, first)


def _index(tracer: Tracer, index: Any) -> int:
    return tracer.fixed_integer(index, "an index into a list")


def _check_length(tracer: Tracer, length: int) -> None:
    limits.SCRIPT_LENGTH.check(length, tracer.file)
    budget.spend(length // 4)


def _not_followed(op: str, container: Any) -> NotFollowedError:
    return NotFollowedError(f"this use of {op:.80} on a {type(container).__name__} is not known")
