"""The operators of strings."""

from __future__ import annotations

from typing import Any

from netloupe import budget, limits
from netloupe.formats.pytorch.script.tracer import Tracer
from netloupe.formats.pytorch.script.values import CONSTANT_TYPES, NotFollowedError, Unknown

METHODS = frozenset(
    (
        *("lower", "upper", "strip", "lstrip", "rstrip", "startswith", "endswith", "find", "rfind", "split", "rsplit"),
        *("isdigit", "isalpha", "isalnum", "isspace", "partition", "rpartition", "replace", "join", "format"),
    )
)
_MAX_SEARCHED = 4096
"""Longest string that is searched or split. Real ones are names and settings, and a search may take quadratic time."""


def spelled(tracer: Tracer, value: Any) -> str | None:
    """A value as TorchScript would print it; `None` if it is not known."""
    if isinstance(value, list) and len(value) <= limits.RANK.most:
        items = [None if isinstance(item, list) else spelled(tracer, item) for item in value]
        return None if None in items else f"[{', '.join(f'{item:.100}' for item in items)}]"
    if type(value) in CONSTANT_TYPES:
        return str(value)
    return None if (number := tracer.known(value)) is None else str(number)


class Message(Unknown, frozen=True):
    """A string of which only a part is known."""

    text: str = ""


def call(tracer: Tracer, op: str, text: str, arguments: list[Any]) -> Any:
    if op == "format":
        return _formatted(tracer, text, arguments)
    words = arguments[0] if op == "join" and arguments and isinstance(arguments[0], list) else arguments
    budget.spend(len(words) + len(text) // 8)
    if all(isinstance(word, str | int | None) for word in words):
        length = sum(len(word) for word in words if isinstance(word, str))
        if len(text) <= _MAX_SEARCHED:
            most = {"join": length + len(text) * len(words), "replace": (len(text) + 1) * length}.get(op, 0)
            limits.SCRIPT_LENGTH.check(most, tracer.file)
            budget.spend(most // 8)
            try:
                result = getattr(text, op)(*arguments)
            except (TypeError, ValueError):
                pass
            else:
                return tracer.heap.made(result) if isinstance(result, list) else result
    raise NotFollowedError(f"this use of {op} on a string is not known")


def _formatted(tracer: Tracer, pattern: str, arguments: list[Any]) -> str | Message:
    """`str.format`, which in TorchScript supports only empty braces."""
    budget.spend(len(pattern) // 8)
    first, *rest = pattern.split("{}", len(arguments))
    words = [spelled(tracer, argument) for argument in arguments[: len(rest)]]
    length = len(pattern) + sum(len(word or "") for word in words)
    limits.SCRIPT_LENGTH.check(length, tracer.file)
    budget.spend(length // 8)
    text = first + "".join(f"{'?' if word is None else word}{after}" for word, after in zip(words, rest, strict=True))
    return Message("a string depends on the input", text=text) if None in words else text
