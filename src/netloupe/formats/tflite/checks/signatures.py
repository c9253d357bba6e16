"""Finding the kernels that accept a layer's element types, or the port that rules out the closest one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from netloupe.formats.tflite.catalog import Kernel
from netloupe.formats.tflite.checks.fault import Fault, port_name
from netloupe.formats.tflite.tensors import DTYPES
from netloupe.model import Node
from netloupe.model.dtypes import bit_width

_NUMBERS = tuple(dtype for dtype in DTYPES.values() if dtype not in ("string", "resource", "variant"))
_WORDS = tuple(dtype for dtype in _NUMBERS if bit_width(dtype) in (8, 16, 32, 64))
GROUPS = {
    "any": tuple(DTYPES.values()),
    "numbers": _NUMBERS,
    "words": _WORDS,
    "castable": tuple(dtype for dtype in _WORDS if dtype != "uint64" and "float8" not in dtype),
}

Types = tuple[str | None, ...]
"""A type for each input and then each output. `None` is a port that is left out, or one of an unknown type."""


class _Port(NamedTuple):
    mark: str
    """`~`, `=` or nothing, as in `Kernel.ports`."""
    types: tuple[str, ...]


class Fit(NamedTuple):
    """How well a kernel, with one type for its `T`, fits a layer."""

    kernel: Kernel
    ports: Sequence[_Port]
    wrong: Sequence[int]
    """The ports that have a type which the kernel does not take."""
    overwritten: Sequence[int]
    """The outputs to which the kernel gives another type than the file states."""


def fits(kernels: Sequence[Kernel], types: Types, input_count: int) -> list[Fit]:
    """How well each kernel fits, closest first. Of two ports that disagree, the later one is blamed."""
    found = []
    for kernel in kernels:
        for inputs, outputs in _signatures(kernel.ports, kernel.generic):
            ports = [*_stretched(inputs, input_count), *_stretched(outputs, len(types) - input_count)]
            unlike = [i for i, dtype in enumerate(types) if dtype and dtype not in ports[i].types]
            wrong = [i for i in unlike if ports[i].mark != "="]
            found.append(Fit(kernel, ports, wrong, [i for i in unlike if ports[i].mark == "="]))
    return sorted(found, key=_distance)


def _distance(fit: Fit) -> tuple[int, int]:
    return len(fit.wrong) + len(fit.overwritten) * bool(fit.wrong), -fit.wrong[0] if fit.wrong else len(fit.overwritten)


@cache
def _signatures(ports: str, generic: str) -> list[list[list[_Port]]]:
    """A kernel's input and output ports, for each type that `T` stands for."""
    sides = ports.split("->")
    return [[list(_ports(side, dtype)) for side in sides] for dtype in _types(generic.split()) or ("",)]


def _ports(side: str, generic: str) -> Iterator[_Port]:
    for word in side.split() or ["any"]:
        names, _, count = word.lstrip("~=").replace("T", generic).partition("*")
        yield from [_Port(word[0] if word[0] in "~=" else "", _types(names.split("|")))] * int(count or 1)


def _types(names: Sequence[str]) -> tuple[str, ...]:
    return tuple(dtype for name in names for dtype in GROUPS.get(name, (name,)))


def _stretched(ports: list[_Port], count: int) -> list[_Port]:
    return ports[:count] + ports[-1:] * (count - len(ports))


def wrong_type(node: Node, types: Types, found: Sequence[Fit]) -> Fault:
    """The fault for a layer whose types fit none of the kernels in `found`."""
    values, index = [*node.inputs, *node.outputs], found[0].wrong[0]
    nearest = [fit for fit in found if _distance(fit) == _distance(found[0])]
    expected = list(dict.fromkeys(dtype for fit in nearest for dtype in fit.ports[index].types))
    verb = "takes" if index < len(node.inputs) else "gives"
    cause = f"its {port_name(node, values[index])} is {types[index]}, but {node.op} {verb}"
    if len(expected) > len(DTYPES) // 2:
        cause += " no such type"
    else:
        cause += f" only {', '.join(expected[:-1])}{' or ' * (len(expected) > 1)}{expected[-1]} there"
    # Where another kernel takes this type, the port that rules that one out is part of the cause.
    alternative = next((fit for fit in found if index not in fit.wrong), None)
    if alternative and (other := min(set(alternative.wrong) - set(found[0].wrong), default=None)) is not None:
        cause += f" when its {port_name(node, values[other])} is {types[other]}"
    is_misread = any(all(fit.ports[i].mark == "~" for i in fit.wrong) for fit in found)
    remedy = "Convert the model again, with a cast or a quantisation step if the types have to differ."
    details = {"value": types[index], "expected": expected}
    return Fault("type-mismatch", cause, remedy, values[index], details, "nonsense" if is_misread else "refused")


def overwritten_type(node: Node, types: Types, fit: Fit) -> Fault:
    index = fit.overwritten[0]
    value, actual = node.outputs[index - len(node.inputs)], fit.ports[index].types[0]
    cause = f"the file states {types[index]} for its {port_name(node, value)}, but LiteRT makes it {actual}"
    details = {"value": types[index], "expected": actual}
    return Fault("type-mismatch", cause, "Convert the model again.", value, details, "suspect")
