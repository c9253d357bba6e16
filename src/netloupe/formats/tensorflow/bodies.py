"""The functions of While, If, Case and calls, as subgraphs."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar

from netloupe import budget
from netloupe.formats.tensorflow.definitions import Function
from netloupe.formats.tensorflow.reading import Reading, constant_value
from netloupe.formats.tensorflow.traversal import parse_reference
from netloupe.model import Details, Finding, Graph, Node, Tensor, Value
from netloupe.model.dtypes import is_float

if TYPE_CHECKING:
    from netloupe.formats.tensorflow.wiring import Wiring

T = TypeVar("T")

_FUNCTION_ATTRIBUTES = {"loop": ("cond", "body"), "if": ("then_branch", "else_branch"), "call": ("f",)}
_MAX_COPY_CHAIN_LENGTH = 8


def callee(reading: Reading, node: Node, name: object, operand_count: int) -> Function | None:
    """The function that a node names, if it can be followed. Otherwise a finding says why not."""
    function = reading.callee(name, node)
    if function and len(function.arguments) != operand_count:
        message = f"passes {operand_count} values to {function.name}, which takes {len(function.arguments)}"
        details: Details = {"value": operand_count, "expected": len(function.arguments), "unit": "inputs"}
        reading.findings.append(Finding("error", "port-count", message, node, details=details))
        return None
    return function


def attach(reading: Reading, node: Node, new_wiring: Callable[[Reading], Wiring]) -> Sequence[Value]:
    """Give a node its subgraphs, and return its outputs as the file numbers them.

    The subgraphs read the weights among the operands directly. Variable handles then carry nothing, so they are removed
    from the node's ports.
    """
    first, outputs = int(node.kind == "if"), node.outputs
    operands = node.inputs[first:]
    named = _function_names(node)
    functions = {key: found for key, name in named.items() if (found := callee(reading, node, name, len(operands)))}
    if not functions or len(functions) < len(named):
        return outputs
    step = functions.get("body")
    if step and not len(step.results) == len(outputs) == len(operands):
        message = f"has {len(operands)} inputs and {len(outputs)} outputs, and its body gives {len(step.results)}"
        reading.findings.append(Finding("error", "port-count", f"{message}, but a loop needs as many of each", node))
        return outputs
    weights, handles = _weights(operands, next(iter(functions.values())), step)
    node.subgraphs = {
        key: _body(new_wiring(reading), function, weights, handles, key == "body")
        for key, function in functions.items()
    }
    node.inputs = [*node.inputs[:first], *_without(operands, handles)]
    lists = ("T", "output_shapes") if step else ("Tin",)
    node.attributes = {
        key: _without(value, handles) if key in lists and isinstance(value, list) else value
        for key, value in node.attributes.items()
    }
    if not step:
        return outputs
    node.outputs = _without(outputs, handles)
    return [operands[index] if index in handles else value for index, value in enumerate(outputs)]


def _function_names(node: Node) -> dict[str, object]:
    if node.kind == "if" and isinstance(branches := node.attributes.get("branches"), list):
        return {f"branch {index}": name for index, name in enumerate(branches)}
    return {key: node.attributes[key] for key in _FUNCTION_ATTRIBUTES.get(node.kind, ()) if key in node.attributes}


def _weights(
    operands: Sequence[Value], function: Function, step: Function | None
) -> tuple[dict[int, Tensor], set[int]]:
    """The operands that are weights in every step, and those of them that are handles."""
    weights, handles = {}, set()
    for index, (value, argument) in enumerate(zip(operands, function.arguments, strict=True)):
        if (tensor := value.constant) is None:
            continue
        if argument.dtype == "resource":
            handles.add(index)
        elif not is_float(tensor.dtype) or tensor.size == 1 or (step and not _is_passed_on(step, index)):
            continue
        weights[index] = tensor
    return weights, handles


def _is_passed_on(step: Function, index: int) -> bool:
    name = step.results[index]
    for _ in range(_MAX_COPY_CHAIN_LENGTH):
        writer = step.nodes.get(parse_reference(name).node)
        if writer and writer.op == "Identity" and writer.inputs:
            name = writer.inputs[0]
    return name == step.arguments[index].name


def _body(
    wiring: Wiring, function: Function, weights: Mapping[int, Tensor], handles: Collection[int], is_step: bool
) -> Graph:
    budget.spend(budget.VALUE * len(function.arguments))
    inputs = [Value(wiring.names.take(argument.name)) for argument in function.arguments]
    operands = [constant_value(weights[index]) if index in weights else value for index, value in enumerate(inputs)]
    results = wiring.expand(function, operands)
    if is_step:
        results = _without([inputs[i] if i in weights else value for i, value in enumerate(results)], handles)
    return wiring.graph(function.name, _without(inputs, handles), results)


def _without(items: Sequence[T], left_out: Collection[int]) -> list[T]:
    return [item for index, item in enumerate(items) if index not in left_out]
