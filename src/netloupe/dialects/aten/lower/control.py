"""Branches, loops, literals and buffers."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.dialects.aten.lower.arguments import items, named_input
from netloupe.model import Fact
from netloupe.ops import Builder, Concat, Layer, ReadState, Slot, WriteState, control
from netloupe.ops.compose import cast, reshape
from netloupe.ops.op import like
from netloupe.rules import Lowerings

lowers = Lowerings()

_DTYPES = {bool: "bool", int: "int64", float: "float64"}


@lowers("if")
def if_(layer: Layer, graph: Builder) -> Sequence[Slot]:
    condition = cast(graph, layer.input(), "bool")
    return control.choose(layer, graph, condition, dict.fromkeys(("else", "then"), items(layer, "operands")))


@lowers("loop")
def loop(layer: Layer, graph: Builder) -> Sequence[Slot]:
    if layer.states("reason"):
        graph.inexact(layer.text("reason"))
    count = graph.scalar(layer.integer("count"), "int64") if layer.states("count") else named_input(layer, "count")
    condition = named_input(layer, "condition")
    condition = cast(graph, condition, "bool") if condition else graph.scalar(True, "bool")
    return control.loop(layer, graph, "body", count, condition, items(layer, "states"), items(layer, "operands"))


@lowers("literal")
def literal(layer: Layer, graph: Builder) -> Slot:
    parts = items(layer, "value")
    is_list = isinstance(layer.raw("value"), list) or layer.input_count > 0
    if not (parts or is_list) or not all(isinstance(part, Slot | int | float) for part in parts):
        return graph.opaque("it gives something other than numbers", [], Fact())[0]
    dtypes = {part.dtype if isinstance(part, Slot) else _DTYPES[type(part)] for part in parts}
    dtype = "float64" if "float64" in dtypes else "bool" if dtypes == {"bool"} else "int64"
    if not any(isinstance(part, Slot) for part in parts):
        return graph.constant(parts, dtype, None if is_list else ())
    slots = (cast(graph, part, dtype) if isinstance(part, Slot) else graph.scalar(part, dtype) for part in parts)
    return graph.add(Concat(0), *(reshape(graph, slot, (1,)) for slot in slots))


@lowers("read_buffer")
def read_buffer(layer: Layer, graph: Builder) -> Slot:
    return graph.add(ReadState(layer.text("name"), like(layer.input().fact)), layer.input())


@lowers("assign_buffer")
def assign_buffer(layer: Layer, graph: Builder) -> Sequence[Slot]:
    if layer.flag("is_read"):
        return graph.add_all(WriteState(layer.text("name")), layer.input())
    return graph.opaque(f"it changes {layer.text('name'):.200} for the next run", [layer.input()])


@lowers("unknown_contents")
def unknown_contents(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x = layer.optional_input(0)
    return graph.opaque(layer.text("reason"), [x], like(x.fact) if x else Fact())
