"""Layers that run other graphs. After its parameters, a body takes the outer values that it reads."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.onnx.body import Body
from netloupe.formats.onnx.lower.operands import opset
from netloupe.formats.onnx.lower.sequences import NO_SHAPE
from netloupe.model import Details, Fact
from netloupe.ops import Builder, Layer, ShapeError, Slot, UnknownShapeError, control
from netloupe.ops.dims import product
from netloupe.rules import Lowerings

lowers = Lowerings()

_FIRST_SCAN_WITHOUT_BATCH = 9


def _body(layer: Layer, name: str = "body") -> Body:
    body = layer.node.subgraphs.get(name)
    if not isinstance(body, Body):
        raise UnknownShapeError(f"it has no {name} to follow")
    return body


def _captured(layer: Layer, body: Body) -> list[Slot]:
    """The outer values that a body captures, which the reader added to the layer's inputs. Constants are left out."""
    places = {value: index for index, value in enumerate(layer.node.inputs)}
    slots = [(layer.input(places[outer]), inner) for outer, inner in body.captures]
    return [slot for slot, inner in slots if inner.constant is None]


def _arguments(layer: Layer, body: Body, first: int = 0) -> list[Slot]:
    return [layer.input(index) for index in range(first, body.argument_count)]


@lowers("call")
def call(layer: Layer, graph: Builder) -> Sequence[Slot]:
    body = _body(layer)
    layer.ignore(*layer.stated_names)  # the reader has already bound them in this copy of the function
    arguments = [layer.optional_input(i) if i < body.argument_count else None for i in range(len(body.parameters))]
    return control.call(layer, graph, "body", [*arguments, *_captured(layer, body)])


@lowers("if")
def if_(layer: Layer, graph: Builder) -> Sequence[Slot]:
    branches = {name: _captured(layer, _body(layer, name)) for name in ("else_branch", "then_branch")}
    return control.choose(layer, graph, layer.input(), branches, _cache_branch(layer))


def _cache_branch(layer: Layer) -> str:
    """The branch that runs in a decoder merged by Optimum: the first call if the cache is empty, else a later call."""
    inputs, is_last = layer.node.inputs, not any(value.consumers for value in layer.node.outputs)
    if not (is_last and inputs and inputs[0].name == "use_cache_branch" and inputs[0].producer is None):
        return ""
    past = (layer.input(index) for index, value in enumerate(inputs) if value.name.startswith("past_key_values"))
    return "else_branch" if any(0 in (each.shape or ()) for each in past) else "then_branch"


@lowers("loop")
def loop(layer: Layer, graph: Builder) -> Sequence[Slot]:
    body = _body(layer)
    count, condition = (layer.optional_input(i) if i < body.argument_count else None for i in (0, 1))
    return control.loop(layer, graph, "body", count, condition, _arguments(layer, body, 2), _captured(layer, body))


@lowers("scan")
def scan(layer: Layer, graph: Builder) -> Sequence[Slot]:
    body = _body(layer)
    if opset(layer) < _FIRST_SCAN_WITHOUT_BATCH:
        raise UnknownShapeError("there is no rule for the batched Scan of opset 8")
    arguments, count = _arguments(layer, body), layer.count("num_scan_inputs")
    if count > len(arguments):
        details: Details = {"value": len(arguments), "minimum": count, "unit": "inputs"}
        raise ShapeError(f"scans {count} inputs, but has only {len(arguments)}", "port-count", details=details)
    return control.scan(
        layer,
        graph,
        "body",
        arguments[:-count],
        arguments[-count:],
        _captured(layer, body),
        input_axes=layer.integers("scan_input_axes"),
        output_axes=layer.integers("scan_output_axes"),
        input_directions=layer.integers("scan_input_directions"),
        output_directions=layer.integers("scan_output_directions"),
    )


@lowers("sequence_map")
def sequence_map(layer: Layer, graph: Builder) -> Sequence[Slot]:
    body = _body(layer)
    each = layer.infer_body("body", [*[Fact()] * len(body.parameters), *(x.fact for x in _captured(layer, body))])
    graph.explain(NO_SHAPE)
    outputs = [Fact(None, "sequence")] * layer.output_count
    return graph.opaque("it works on sequences", layer.optional_inputs(), *outputs, macs=product((each.macs, None)))
