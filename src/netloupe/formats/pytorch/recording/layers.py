"""Turning a call of an operator into a layer: constants become its attributes, and other arguments its inputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from netloupe import budget
from netloupe.catalog import Catalog, Operator, Port
from netloupe.dialects.aten.lower.arguments import COMPUTED
from netloupe.dialects.aten.signatures import Argument, Computed, bind
from netloupe.model import Value


class Call(NamedTuple):
    op: str
    """The operator's name, without `aten::` and without the underscore that marks an in-place operator."""
    operator: Operator | None
    arguments: dict[str, Argument]
    results: tuple[str, ...] | None
    """The types of the results; `None` if the operator, or this overload of it, is unknown."""
    in_place: bool = False
    out: Value | None = None
    """The tensor that the call writes its result to, if it names one."""


def resolve(catalog: Catalog, op: str, positional: Sequence[Argument], keywords: Mapping[str, Argument]) -> Call:
    op = op.removeprefix("aten::")
    plain = _out_of_place(op)
    operator = catalog.get(plain)
    out = keywords.get("out")
    if isinstance(out, Value):
        keywords = {name: argument for name, argument in keywords.items() if name != "out"}
    out = out if isinstance(out, Value) else None
    if bound := bind(operator, positional, keywords):
        return Call(plain, operator, bound.arguments, bound.results, plain != op, out)
    # Without the names of its arguments, a rule could only guess.
    numbered = {str(index) if index else "input": argument for index, argument in enumerate(positional)}
    arguments: dict[str, Argument] = {
        name: argument for name, argument in (numbered | dict(keywords)).items() if argument is not None
    }
    is_borrowed = operator is not None and operator.name in catalog.borrowers
    return Call(plain if operator else op, operator if is_borrowed else None, arguments, None, plain != op, out)


def _out_of_place(op: str) -> str:
    """The out-of-place name of an operator: `add` for `add_`, and `__and__` for `__iand__`."""
    if op.startswith("__i") and op[3:-2] in ("and", "or", "xor", "lshift", "rshift"):
        return f"__{op[3:]}"
    return op if op.endswith("__") else op.removesuffix("_")


class Operands(NamedTuple):
    operator: Operator | None
    inputs: list[Value]
    attributes: dict[str, Any]


class Ports:
    """Gives each layer its own ports, since an argument may be an input in one layer and an attribute in the next."""

    def __init__(self) -> None:
        self._variants: dict[tuple[str, tuple[tuple[str, bool], ...]], Operator] = {}

    def operands(self, call: Call) -> Operands:
        inputs: list[Value] = []
        ports: list[tuple[str, bool]] = []
        attributes: dict[str, Any] = {}
        for name, argument in call.arguments.items():
            listed = argument if isinstance(argument, list | tuple) else [argument]
            budget.spend(len(listed))
            computed = [item for item in listed if isinstance(item, Value | Computed)]
            inputs += (item.value if isinstance(item, Computed) else item for item in computed)
            ports += ((name, isinstance(item, Computed)) for item in computed)
            if len(computed) < len(listed) or not listed:
                stated = [COMPUTED if isinstance(item, Value | Computed) else item for item in listed]
                attributes[name] = stated if listed is argument else argument
        return Operands(call.operator and self._variant(call.operator, tuple(ports)), inputs, attributes)

    def _variant(self, operator: Operator, ports: tuple[tuple[str, bool], ...]) -> Operator:
        key = operator.name, ports
        if key not in self._variants:
            known = {port.name: replace(port, variadic=False) for port in operator.inputs}
            inputs = (
                Port(name, role="shape") if is_number else known.get(name, Port(name)) for name, is_number in ports
            )
            self._variants[key] = replace(operator, inputs=tuple(inputs))
        return self._variants[key]
