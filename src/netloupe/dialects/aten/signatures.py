"""Giving the arguments of a call their names, by the signatures in the catalogue.

A signature reads `input:tensor dim:int keepdim:bool * dtype:dtype -> tensor tensor`. Arguments after `*` go by
keyword, any argument may be left out, and without an arrow the result is one tensor. PyTorch's `self` is `input`.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from netloupe.catalog import Operator
from netloupe.dialects.aten.catalog import OperatorExtra
from netloupe.dialects.aten.dtypes import SCALAR_TYPES
from netloupe.model import Value

NumberType = Literal["int", "float", "bool", "ints", "dtype"]


class Computed(Struct, frozen=True):
    """A number or list of numbers that the graph computes, such as a size. For `dtype`, a tensor of that type."""

    value: Value
    type: NumberType


Item = Value | Computed | bool | int | float | str | None
Argument = Item | Sequence[Item]
"""An argument of a call. A `Value` is a tensor or, for a parameter that takes a list of tensors, the whole list."""

_ACCEPTED = {
    "tensor": ("tensor", "int", "float", "bool"),  # PyTorch wraps a number
    "number": ("int", "float", "bool"),
    "int": ("int",),
    "float": ("float", "int"),
    "bool": ("bool",),
    "text": ("text",),
    "dtype": ("int", "text", "dtype"),
}
"""The argument types that each parameter type accepts. Each type also has a plural, for a list.

There are two more parameter types: `any`, and `unused` for an argument that affects no result, such as a device, and is
dropped.
"""


class Signature(NamedTuple):
    parameters: Mapping[str, str]
    """Each parameter's type by its name, in order."""
    positional_count: int
    results: tuple[str, ...]
    """The types of the results."""


class Bound(NamedTuple):
    arguments: dict[str, Argument]
    """The arguments that are given and not `None`, in the signature's order. Element types are given by name."""
    results: tuple[str, ...]


@functools.lru_cache(maxsize=2048)
def parse_signature(text: str) -> Signature:
    before, arrow, after = text.partition("->")
    pairs = (word.partition(":")[::2] for word in before.split() if word != "*")
    return Signature(dict(pairs), len(before.partition("*")[0].split()), tuple(after.split()) if arrow else ("tensor",))


def signatures_of(operator: Operator | None) -> list[Signature]:
    return [parse_signature(text) for text in OperatorExtra.of(operator).signatures]


def bind(operator: Operator | None, positional: Sequence[Argument], keywords: Mapping[str, Argument]) -> Bound | None:
    """Match a call's arguments to the operator's first signature that fits; `None` if none does."""
    named = {"input" if name in ("self", "A") else name: argument for name, argument in keywords.items()}
    for parameters, positional_count, results in signatures_of(operator):
        given = dict(zip(parameters, positional, strict=False)) | named
        if len(positional) > positional_count or len(given) < len(positional) + len(named):
            continue
        if all(name in parameters and _fits(argument, parameters[name]) for name, argument in given.items()):
            kept = (name for name, type in parameters.items() if type != "unused" and given.get(name) is not None)
            return Bound({name: _spelled(given[name], parameters[name]) for name in kept}, results)
    return None


def _fits(argument: Argument, type: str) -> bool:
    if argument is None or type in ("any", "unused"):
        return True
    accepted = _ACCEPTED.get(type.removesuffix("s"), ())
    if isinstance(argument, list | tuple):
        return type.endswith("s") and all(item is None or _type_of(item) in accepted for item in argument)
    own = _type_of(argument)
    if type == "dtype" and own == "text":  # `to` takes a device in the same place
        return argument in SCALAR_TYPES.values()
    return own in accepted or (own == "ints" and type in ("ints", "floats"))  # one item may stand for a whole list


def _type_of(item: object) -> str:
    if isinstance(item, Computed):
        return item.type
    return "tensor" if isinstance(item, Value) else "text" if isinstance(item, str) else type(item).__name__


def _spelled(argument: Argument, type: str) -> Argument:
    return SCALAR_TYPES.get(argument, argument) if type == "dtype" and isinstance(argument, int) else argument
