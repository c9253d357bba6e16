"""From an operation's named arguments to a layer's inputs and attributes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from netloupe import budget
from netloupe.catalog import Attribute, Operator
from netloupe.formats.coreml.program.constants import Constant
from netloupe.model import Value
from netloupe.model.dtypes import is_float
from netloupe.model.facts import MAX_CONTENTS

NOT_STATED = "(not a constant)"
"""The placeholder for a setting that is computed, or that is in a missing weight file."""
_MAX_GUESSED_SETTING_LENGTH = 16
"""Most integers in a constant that we treat as a setting, where the catalogue does not say what it is."""


class State(NamedTuple):
    """An input of a function that keeps its value from one run to the next."""

    name: str


class Named(NamedTuple):
    name: str
    constant: Constant


Argument = Value | Named | State


def bind(
    operator: Operator | None, arguments: Mapping[str, Sequence[Argument]], as_value: Callable[[Argument], Value]
) -> tuple[list[Value], dict[str, Any]]:
    """A layer's inputs and attributes. Inputs follow the catalogue's ports; unknown ones come last, sorted by name."""
    ports = {port.name: port for port in operator.inputs} if operator else {}
    known = operator.attribute_by_name if operator else {}
    attributes: dict[str, Any] = {}
    operands: dict[str, Sequence[Argument]] = {}
    for name in [*(name for name in known if name in arguments), *sorted(arguments.keys() - known.keys())]:
        given = arguments[name]
        if given and isinstance(given[0], State):
            attributes["state"] = given[0].name
        elif name in known and (value := setting(given, known[name])) is not None:
            if not _is_default_for_each_axis(value, known[name]):
                attributes[name] = value
        elif name not in known and name not in ports and (value := _guessed_setting(given)) is not None:
            attributes[name] = value
        else:
            operands[name] = given
            if name in known and name not in ports:
                attributes[name] = NOT_STATED
    inputs: list[Value] = []
    for name, port in ports.items():
        given = operands.pop(name, ())
        inputs += map(as_value, given if port.variadic else given[:1])
        if not given and not port.variadic:
            inputs.append(Value("", absent=True))
        elif len(given) > 1 and not port.variadic:
            operands[name] = given[1:]
    inputs += (as_value(each) for name in sorted(operands, key=lambda name: name != "x") for each in operands[name])
    while inputs and inputs[-1].absent:
        inputs.pop()
    budget.spend(budget.VALUE * len(inputs))
    return inputs, attributes


def setting(given: Sequence[Argument], attribute: Attribute | None = None) -> Any:
    """The constants' elements as one flat list, or a single one as itself. `None` if any can't be known."""
    elements: list[Any] = []
    shape: tuple[int, ...] = ()
    for each in given:
        if not isinstance(each, Named):
            return None
        shape, is_text = each.constant.shape, each.constant.dtype in ("string", "int64")
        # A classifier's labels are all read, however many.
        found = each.constant.elements(each.constant.size if is_text else MAX_CONTENTS)
        if found is None:
            return None
        budget.spend(sum(len(item) // budget.TEXT_BYTES for item in found if isinstance(item, str)))
        elements += found
    is_list = attribute.type.endswith("[]") if attribute and attribute.type else bool(shape)
    return elements if is_list or len(elements) != 1 else elements[0]


def _is_default_for_each_axis(value: Any, attribute: Attribute) -> bool:
    """Whether a list only repeats the catalogue's default, as when converters spell out strides of 1 for each axis."""
    default = attribute.default
    return isinstance(value, list) and isinstance(default, int) and bool(value) and set(value) == {default}


def _guessed_setting(given: Sequence[Argument]) -> Any:
    def is_setting(each: Argument) -> bool:
        if not isinstance(each, Named):
            return False
        shape, dtype = each.constant.shape, each.constant.dtype
        return not shape or (len(shape) == 1 and shape[0] <= _MAX_GUESSED_SETTING_LENGTH and not is_float(dtype))

    return setting(given) if all(map(is_setting, given)) else None
