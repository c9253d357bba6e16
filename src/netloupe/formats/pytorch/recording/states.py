"""Buffers that one run changes and the next one reads, such as the state of a streaming recurrent layer."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from msgspec.structs import replace

from netloupe import budget
from netloupe.catalog import Port
from netloupe.formats.pytorch.recording.contents import Program
from netloupe.formats.pytorch.recording.layers import resolve
from netloupe.model import Node, Tensor, Value

if TYPE_CHECKING:
    from netloupe.formats.pytorch.recording.finishing import Draft


def read_states(main: Draft, bodies: Mapping[Node, Mapping[str, Draft]], program: Program) -> None:
    """Add a layer at the start of the graph that reads each changed buffer, since such a buffer is not a constant."""
    writers = {node.attributes.get("name"): node for node in main.nodes if node.op == "prim::SetAttr"}
    kept = {tensor for tensor in program.weights if tensor.name in writers}
    readers = []
    for tensor, state in (_substitute(main, bodies, kept) if kept else {}).items():
        call = resolve(program.catalog, "prim::GetAttr", [program.weights[tensor], tensor.name], {})
        operator, inputs, attributes = program.ports.operands(call)
        readers.append(reader := Node("", call.op, operator, inputs, [state], attributes))
        reader.stored_weights = [tensor]
        writer = writers[tensor.name]
        writer.attributes = {**writer.attributes, "is_read": True}
    main.nodes[:0] = readers


def _substitute(draft: Draft, bodies: Mapping[Node, Mapping[str, Draft]], kept: set[Tensor]) -> dict[Tensor, Value]:
    """Replace the `kept` tensors with new values, and return those. A body receives them as extra operands."""
    states: dict[Tensor, Value] = {}

    def state_of(tensor: Tensor) -> Value:
        return states.setdefault(tensor, Value(""))

    def current(value: Value) -> Value:
        return state_of(value.constant) if value.constant and value.constant in kept else value

    for node in draft.nodes:
        node.inputs = list(map(current, node.inputs))
        node.stored_weights = [tensor for tensor in node.stored_weights or () if tensor not in kept]
        inner = [(body, _substitute(body, bodies, kept)) for body in bodies.get(node, {}).values()]
        passed = list(dict.fromkeys(tensor for _, own in inner for tensor in own))
        if passed and node.operator:
            budget.spend(budget.VALUE * len(passed) * len(inner))
            node.inputs = [*node.inputs, *map(state_of, passed)]
            node.operator = replace(node.operator, inputs=(*node.operator.inputs, *[Port("operands")] * len(passed)))
            for body, own in inner:
                body.inputs.extend(own.get(tensor) or Value("") for tensor in passed)
    draft.outputs[:] = map(current, draft.outputs)
    return states
