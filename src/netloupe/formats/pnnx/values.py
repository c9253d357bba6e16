"""The values of pnnx's parameters: numbers, words, flat lists of them, and formulas."""

from __future__ import annotations

import re
from typing import Any

_WORDS = {"None": None, "True": True, "False": False}
_FLAT_LIST = re.compile(r"[(\[]([^()\[\]@]*)[)\]]")
_INTEGER = re.compile(r"-?[0-9]{1,19}")
_FLOAT = re.compile(r"-?[0-9]+(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?")


def read_parameter(spelled: str) -> Any:
    if match := _FLAT_LIST.fullmatch(spelled):
        return [read_scalar(item) for item in match[1].split(",") if item]
    return read_scalar(spelled)


def read_scalar(spelled: str) -> Any:
    if _INTEGER.fullmatch(spelled):
        return int(spelled)
    return float(spelled) if _FLOAT.fullmatch(spelled) else _WORDS.get(spelled, spelled)


def is_size_arithmetic(formula: object) -> bool:
    """Whether the formula of an expression makes a number or a list, and not a tensor."""
    if formula is None:
        return False
    return str(formula).startswith(("[", "int(")) or "@" not in re.sub(r"size\(@\d+", "", str(formula))
