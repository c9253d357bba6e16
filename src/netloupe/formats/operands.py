"""For formats that pass weights as inputs: labels, roles and axes, derived from the ports in the catalogue."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from netloupe.catalog import Port, kinds
from netloupe.model import Finding, Node, Tensor, Value


def ported_inputs(node: Node) -> Iterator[tuple[Port, Value]]:
    """Each input that is present and that the catalogue describes, with its port."""
    for index, value in enumerate(node.inputs):
        if not value.absent and node.operator and (port := node.operator.input_port(index)):
            yield port, value


def describe_weights(nodes: Sequence[Node], weight_of: Callable[[Value], Tensor | None]) -> None:
    """Give each plain constant the label, role and axes of the first port that has a role for it."""
    for node in nodes:
        for port, value in ported_inputs(node):
            tensor = weight_of(value)
            if tensor and tensor.role == "constant":
                tensor.label, tensor.role = port.name, port.role or "constant"
                tensor.axes = port.axes if port.role and len(port.axes) == len(tensor.shape or ()) else ""


def learned_in_bodies(node: Node) -> Iterator[Tensor]:
    """The learned weights in a layer's subgraphs, which count as the layer's own."""
    layers = (layer for body in node.subgraphs.values() for layer in body.nodes)
    return (t for layer in layers for t in layer.stored_weights or () if t.role not in ("shape", "constant"))


def name_image_axes(nodes: Sequence[Node], order_of: Callable[[Node], Sequence[int | None] | None]) -> None:
    """Propagate the axis letters that ports require back to the graph's inputs. `order_of` gives a permute's order."""
    for node in reversed(nodes):
        if not node.inputs or not node.operator or node.inputs[0].constant:
            continue
        value, port = node.inputs[0], node.operator.input_port(0)
        after = node.outputs[0].stored_axes if node.outputs else ""
        axes = port.axes if port and not port.role else ""
        if not axes and node.kind in kinds.KEEPS_AXES:
            axes = after
        elif after and node.kind == "permute":
            order = list(order_of(node) or ())
            axes = "".join(after[order.index(axis)] for axis in range(len(after)) if axis in order[: len(after)])
        if not value.stored_axes and len(axes) == len(value.stored_shape or ()):
            value.stored_axes = axes


def repeated_values(nodes: Sequence[Node]) -> Iterator[Finding]:
    writers: dict[Value, Node] = {}
    for node in nodes:
        for value in node.outputs:
            if not value.absent and (first := writers.setdefault(value, node)) is not node:
                yield Finding("warning", "repeated-value", f"writes {value.name}, as {first.name} does", node)
                break
