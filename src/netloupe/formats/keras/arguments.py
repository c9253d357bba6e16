"""From the arguments of a call to a layer's inputs and attributes.

A tensor goes to the port with its argument's name. Any other argument becomes an attribute, and a tensor nested inside
one is shown as, for example, "input 3".
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from netloupe.catalog import Operator, kinds
from netloupe.formats.keras.catalog import OperatorExtra
from netloupe.formats.keras.describing import Description
from netloupe.formats.keras.values import Call, Reference, Slice, references
from netloupe.model import Value


def bind(
    description: Description, call: Call, value_of: Callable[[Reference], Value]
) -> tuple[list[Value], dict[str, Any]]:
    """The inputs, and the attributes that the call adds to the layer's own."""
    operator = description.operator
    named = _named(description, call)
    ports = operator.inputs if operator else ()
    inputs: list[Value] = []
    for port in ports:
        item = named.get(port.name)
        if isinstance(item, Reference):
            inputs.append(value_of(named.pop(port.name)))
        elif (
            port.variadic and _is_list(item) and not any(references(named[name]) for name in named if name != port.name)
        ):
            inputs += map(value_of, named.pop(port.name))
        else:
            inputs.append(Value("", absent=True))
    if not ports:  # its arguments are not known, so all tensors are inputs
        inputs = [value_of(item) for argument in named.values() for item in references(argument)]
        named = {name: item for name, item in named.items() if not references(item)}

    def spelled(item: Any) -> Any:
        if isinstance(item, Reference):
            inputs.append(value_of(item))
            return f"input {len(inputs)}"
        if isinstance(item, Slice):
            return ":".join("" if bound is None else str(spelled(bound)) for bound in item.bounds).removesuffix(":")
        if isinstance(item, dict):
            return {key: spelled(each) for key, each in item.items()}
        return [spelled(each) for each in item] if isinstance(item, list) else item

    attributes = {name: spelled(item) for name, item in named.items()}
    while inputs and inputs[-1].absent:
        inputs.pop()
    return inputs, attributes


def _is_list(item: Any) -> bool:
    return isinstance(item, list) and bool(item) and all(isinstance(each, Reference) for each in item)


def _named(description: Description, call: Call) -> dict[str, Any]:
    operator, arguments = description.operator, call.arguments
    ports = [port.name for port in operator.inputs] if operator else []
    names = OperatorExtra.of(operator).arguments.split() or ports
    if names and names[-1].startswith("*"):
        arguments = [*arguments[: len(names) - 1], arguments[len(names) - 1 :]]
    named = {names[i].lstrip("*") if i < len(names) else f"argument {i + 1}": item for i, item in enumerate(arguments)}
    named |= call.keywords
    if operator and ports and not description.is_function:
        _spread(operator, ports, named)
    for name in ("key", "slice_spec") if description.is_function else ():
        if named.get(name, 0) is None:  # x[None]
            named[name] = [None]
    if not named.get("training"):
        named.pop("training", None)
    return {name: item for name, item in named.items() if name != "name" and item is not None}


def _spread(operator: Operator, ports: list[str], named: dict[str, Any]) -> None:
    """Spread a list argument over several ports, where the catalogue has a port for each of its items."""
    if "inputs" in named and "inputs" not in ports:
        named[ports[0]] = named.pop("inputs")
    first, mask = named.get(ports[0]), named.pop("mask", None)
    if isinstance(first, list) and first and not operator.inputs[0].variadic:
        if operator.kind in kinds.RECURRENT and len(first) > 1:
            named |= {ports[0]: first[0], "initial_state": first[1:]}
        elif len(first) <= len(ports):
            named |= zip(ports, first, strict=False)
    if "query_mask" in ports and isinstance(mask, list):
        named |= zip(("query_mask", "value_mask"), mask, strict=False)
    elif "mask" in ports:  # in any other layer, a mask matters only in training
        named["mask"] = mask[0] if isinstance(mask, list) and mask else mask
    if isinstance(states := named.get("initial_state", named.get("states")), list):
        named["initial_state" if "initial_state" in named else "states"] = references(states) or states
