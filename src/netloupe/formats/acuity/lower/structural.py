"""Inputs, constants and loops."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.acuity.dialect import Setting
from netloupe.formats.acuity.inputs import known_dtype
from netloupe.formats.acuity.lower.common import SettingLowerings
from netloupe.formats.acuity.lower.parameters import by_axis
from netloupe.model import Fact, Graph
from netloupe.model.dtypes import is_float
from netloupe.ops import Builder, Layer, ShapeError, Slot, UnknownShapeError, control

lowers = SettingLowerings()

_LOOP_CONTROLS = 2
"""The number of inputs before the carried values: the trip count and the condition."""


@lowers("input")
def graph_input(layer: Layer, graph: Builder, setting: Setting) -> Sequence[Slot]:
    """An input layer adds nothing: its output is an input of the graph, which the reader has described."""
    return []


@lowers("variable")
def variable(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    layer.ignore("shape", "type")
    shape = () if layer.flag("is_scalar") else by_axis(layer, graph, "shape")
    if min(shape, default=0) < 0:
        raise ShapeError("its shape holds a negative number", "invalid-attribute")
    if not layer.has_weight("data"):
        return layer.weight("data", shape, known_dtype(layer.raw("type")))
    data = layer.weight("data", shape)
    # Whole numbers may be sizes or counts, which later layers need for their shapes.
    numbers = None if is_float(data.dtype) or layer.problem else layer.weight_numbers(data)
    return graph.constant(numbers, data.dtype, shape) if numbers else data


@lowers("loop")
def loop(layer: Layer, graph: Builder, setting: Setting) -> Sequence[Slot]:
    node = layer.node
    body = node.subgraphs.get("body")
    if body is None or body.parent is not node:
        raise UnknownShapeError("it has no body of its own")
    layer.ignore("body")
    takes, gives = ([setting.outer_names.get(value) for value in ports] for ports in (body.inputs, body.outputs))
    outputs = [f"{node.name}:cond_out", *(value.name for value in node.outputs)]
    is_from_onnx = takes == [value.name for value in node.inputs] and gives == outputs
    if not is_from_onnx or layer.output_count != layer.input_count - _LOOP_CONTROLS:
        return _other_loop(layer, graph, body, takes, gives)
    trips, condition, *states = layer.inputs()
    limit = layer.optional_integer("max_iterations")
    if limit is not None and trips.fact.contents != (limit,):
        graph.inexact("its max_iterations and its trip count may disagree")
    return control.loop(layer, graph, "body", trips, condition, states)


def _other_loop(
    layer: Layer, graph: Builder, body: Graph, takes: Sequence[str | None], gives: Sequence[str | None]
) -> Sequence[Slot]:
    """A loop of another form, lowered to shapes only. A carried value's shape is known if the body keeps it."""
    node = layer.node
    facts: dict[str | None, Fact] = {value.name: x.fact for value, x in zip(node.inputs, layer.inputs(), strict=False)}
    inputs = [
        facts.get(name) or Fact(value.stored_shape, value.stored_dtype)
        for name, value in zip(takes, body.inputs, strict=True)
    ]
    taken_at, given_at = ({name: index for index, name in enumerate(names)} for names in (takes, gives))
    ports = [
        (taken_at.get(start.name), given_at.get(end.name))
        for start, end in zip(node.inputs[_LOOP_CONTROLS:], node.outputs, strict=False)
    ]
    carried = {start: end for start, end in ports if start is not None and end is not None}
    inferred, steady = control.repeated_body(layer, "body", inputs, carried)
    graph.explain("the size depends on how often the loop runs")
    results = [steady[start] if start is not None and start in carried else Fact() for start, _ in ports]
    why = "its body does not take a counter, a condition and the carried values"
    return graph.opaque(why, layer.inputs(), *results, macs=0 if inferred.macs == 0 else None)
