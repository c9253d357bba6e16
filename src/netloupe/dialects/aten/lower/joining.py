"""Operators that concatenate or split tensors, or broadcast several to one shape."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.dialects.aten import movement
from netloupe.dialects.aten.lower.arguments import (
    function_name,
    given_name,
    integer,
    named_input,
    open_sizes,
    sizes,
    tensor_inputs,
)
from netloupe.dialects.aten.sizes import expand_like, length_of
from netloupe.model import Details
from netloupe.ops import Binary, Builder, Expand, Layer, ShapeError, Slot, Unsqueeze
from netloupe.ops.builder import check_shape
from netloupe.ops.compose import at_least_vector, cast, stack
from netloupe.ops.shapes import broadcast, with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()


@lowers("concat")
def concat(layer: Layer, graph: Builder) -> Slot:
    parts, name = tensor_inputs(layer), function_name(layer)
    if name == "hstack":
        parts = [at_least_vector(graph, part) for part in parts]
        return movement.cat(graph, parts, 0 if parts[0].rank == 1 else 1)
    if name == "vstack":
        parts = [movement.with_rank_at_least(graph, part, 2) for part in parts]
    return movement.cat(graph, parts, integer(layer, graph, "dim", 0))


@lowers("stack")
def stack_inputs(layer: Layer, graph: Builder) -> Slot:
    return stack(graph, movement.promoted(graph, tensor_inputs(layer)), integer(layer, graph, "dim", 0))


@lowers("split")
def split(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, dim = layer.input(), integer(layer, graph, "dim", 0)
    name = given_name(layer, "split_size", "split_sizes", "split_size_or_sections")
    lengths = open_sizes(layer, graph, name, 1)
    if len(lengths) == 1 and name != "split_sizes":
        if not isinstance(length := lengths[0], Slot):
            return movement.split(graph, x, length, dim, layer.output_count)
        taken = graph.binary("mul", length, layer.output_count - 1)
        lengths = [*[length] * (layer.output_count - 1), graph.binary("sub", length_of(graph, x, dim), taken)]
    return movement.split_with_sizes(graph, x, lengths, dim)


@lowers("chunk")
def chunk(layer: Layer, graph: Builder) -> Sequence[Slot]:
    chunks, dim = integer(layer, graph, "chunks"), integer(layer, graph, "dim", 0)
    return movement.chunk(graph, layer.input(), chunks, dim, layer.output_count)


@lowers("tensor_split")
def tensor_split(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, dim = layer.input(), integer(layer, graph, "dim", 0)
    if layer.states("indices") or named_input(layer, "indices", 1):
        return movement.tensor_split(graph, x, sizes(layer, graph, "indices"), dim)
    if (given := named_input(layer, "tensor_indices_or_sections")) and given.rank:
        return movement.tensor_split(graph, x, sizes(layer, graph, "tensor_indices_or_sections"), dim)
    name = given_name(layer, "tensor_indices_or_sections", "sections")
    if (sections := integer(layer, graph, name, layer.output_count)) != layer.output_count:
        details: Details = {"value": layer.output_count, "expected": sections, "unit": "outputs"}
        message = f"cuts {sections} sections, but has {layer.output_count} outputs"
        raise ShapeError(message, "port-count", details=details)
    return movement.tensor_split_evenly(graph, x, layer.output_count, dim)


def _broadcast_all(graph: Builder, parts: Sequence[Slot]) -> list[Slot]:
    shape = broadcast(part.known_shape for part in parts) or ()
    if None not in shape:
        return [graph.add(Expand(shape), part) for part in parts]
    model = graph.add(Binary("or"), *(cast(graph, part, "bool") for part in parts))
    return [expand_like(graph, part, model) for part in parts]


@lowers("broadcast_tensors")
def broadcast_tensors(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return _broadcast_all(graph, tensor_inputs(layer))


@lowers("meshgrid")
def meshgrid(layer: Layer, graph: Builder) -> Sequence[Slot]:
    vectors = [at_least_vector(graph, part) for part in tensor_inputs(layer)]
    check_shape((None,) * len(vectors))
    axes = list(range(len(vectors)))
    if layer.choice("indexing", {None: False, "ij": False, "xy": True}):
        axes[:2] = axes[1::-1]
    lines = []
    for vector, axis in zip(vectors, axes, strict=True):
        with_rank(vector.shape, 1)
        lines.append(graph.add(Unsqueeze(tuple(other for other in sorted(axes) if other != axis)), vector))
    return _broadcast_all(graph, lines)
