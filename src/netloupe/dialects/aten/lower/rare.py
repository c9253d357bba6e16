"""Operators that few models use, each lowered to a short sequence of operations."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.dialects.aten import diagonals, movement, reductions
from netloupe.dialects.aten.arithmetic import masked_fill
from netloupe.dialects.aten.lower.arguments import (
    integer,
    integers,
    optional_sizes,
    required_operand,
    tensor_inputs,
)
from netloupe.dialects.aten.lower.settings import real
from netloupe.dialects.aten.sizes import count_up_to, length_of, with_shape
from netloupe.model import Fact
from netloupe.ops import Builder, Layer, Slot, Unary, UnknownShapeError
from netloupe.ops.compose import stack
from netloupe.ops.dims import product, quotient
from netloupe.ops.shapes import axis_index, replace_dim, size_along, with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()


@lowers("positions_along")
def positions_along(layer: Layer, graph: Builder) -> Slot:
    return count_up_to(graph, length_of(graph, layer.input(), integer(layer, graph, "dim")))


@lowers("fill_diagonal")
def fill_diagonal(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    if x.rank != 2 or layer.flag("wrap"):
        return graph.opaque("its diagonal is not that of a plain matrix", [x], Fact(x.shape, x.dtype))[0]
    mask = diagonals.diagonal_mask(graph, length_of(graph, x, 0), length_of(graph, x, 1))
    return with_shape(masked_fill(graph, x, mask, required_operand(layer, "fill_value")), x.known_shape)


@lowers("norm_except")
def norm_except(layer: Layer, graph: Builder) -> Slot:
    """The norm over all axes except `dim`. A `dim` of -1 means the norm of the whole tensor."""
    x, dim = layer.input(), integer(layer, graph, "dim")
    others = tuple(axis for axis in range(x.rank) if dim == -1 or axis != axis_index(dim, x.rank))
    if not others:
        return graph.add(Unary("abs"), x)
    return reductions.norm(graph, x, real(layer, graph, "pow"), others, dim != -1)


@lowers("center_spectrum")
def center_spectrum(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    dims = integers(layer, graph, "dim", tuple(range(x.rank)))
    shifts = [quotient(size_along(x.shape, dim), 2) for dim in dims]
    is_reverse = "ifftshift" in layer.op
    return movement.roll(graph, x, [product((shift, -1)) if is_reverse else shift for shift in shifts], dims)


@lowers("pad_to_longest")
def pad_to_longest(layer: Layer, graph: Builder) -> Slot:
    parts, value = tensor_inputs(layer), real(layer, graph, "padding_value")
    lengths = [length for part in parts if isinstance(length := size_along(part.shape, 0), int)]
    if len(lengths) < len(parts):
        raise UnknownShapeError("the lengths of its sequences are not fixed")
    order, longest = layer.choice("padding_side", {"right": 1, "left": -1}), max(lengths)
    padded = [
        movement.pad(graph, part, [0, 0] * (part.rank - 1) + [0, longest - length][::order], value=value)
        for part, length in zip(parts, lengths, strict=True)
    ]
    return stack(graph, padded, 0 if layer.flag("batch_first") else 1)


@lowers("product_with_packed_codes")
def product_with_packed_codes(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, scales = layer.input(), layer.input(2)
    layer.ignore("qGroupSize")
    (rows, width), columns = with_rank(x.shape, 2), with_rank(scales.shape, 3)[1]
    why = "its weights are packed in an order that depends on the device"
    return graph.opaque(why, layer.inputs(), Fact((rows, columns), x.dtype), macs=product((rows, width, columns)))


@lowers("nested_sequences")
def nested_sequences(layer: Layer, graph: Builder) -> Slot:
    """Operators on nested tensors. A nested tensor is given the shape that it would have with padding."""
    x = layer.input()
    layer.ignore("mask_check", "padding")
    shape = optional_sizes(layer, graph, "output_size") if layer.defines("output_size") else x.shape
    if shape is None and x.shape:
        shape = replace_dim(x.shape, 1, None)
    return graph.opaque("it works on a nested tensor", layer.inputs(), Fact(shape, x.dtype))[0]
