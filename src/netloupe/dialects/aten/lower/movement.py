"""Operators that reshape, reorder, pad or repeat."""

from __future__ import annotations

from netloupe.dialects.aten import diagonals, movement, reductions
from netloupe.dialects.aten.arithmetic import is_tensor
from netloupe.dialects.aten.indexing import DEPENDS_ON_DATA
from netloupe.dialects.aten.lower.arguments import (
    for_each,
    function_name,
    given_name,
    integer,
    integers,
    keeps_shape,
    named_input,
    open_size,
    open_sizes,
    operand,
    operand_or,
    size,
    sizes,
    stated_dtype,
    tensor_inputs,
)
from netloupe.dialects.aten.sizes import count_up_to, expand_like, length_of
from netloupe.model import Fact, format_shape
from netloupe.model.dtypes import bit_width
from netloupe.ops import (
    Builder,
    CumSum,
    Gather,
    Identity,
    Layer,
    Reduce,
    Reshape,
    ShapeError,
    Slot,
    Transpose,
    UnknownShapeError,
    Unsqueeze,
)
from netloupe.ops.compose import cast, filled, flip, positions, swap_axes
from netloupe.ops.dims import difference, equals, product, quotient, total
from netloupe.ops.shapes import axis_index, replace_dim, size_along
from netloupe.rules import Lowerings

lowers = Lowerings()

_PAD_NAMES = {"reflection": "reflect", "replication": "replicate", "circular": "circular"}
"""The padding mode, by a word in the name of an operator or module."""


@lowers("reshape")
def reshape(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    if function_name(layer).endswith("_as"):
        return graph.add(Reshape(layer.input(1).known_shape), x)
    if (dtype := stated_dtype(layer, None)) is not None:
        return _reinterpreted(graph, x, dtype)
    return movement.view(graph, x, open_sizes(layer, graph, given_name(layer, "size", "shape")))


@lowers("resize_storage")
def resize_storage(layer: Layer, graph: Builder) -> Slot:
    """`resize_` and `resize_as_`. New elements are uninitialised, so zeros are a valid result."""
    x, model = layer.input(), named_input(layer, "the_template")
    shape = model.known_shape if model else sizes(layer, graph, "size")
    if 0 in x.known_shape:
        return filled(graph, shape, 0, x.dtype)
    if shape == x.shape and None not in shape:
        return graph.add(Identity(), x)
    return graph.opaque("it depends on how its input lies in memory", [x], Fact(shape, x.dtype))[0]


def _reinterpreted(graph: Builder, x: Slot, dtype: str) -> Slot:
    if dtype == x.dtype:
        return x
    shape, before, after = x.shape, bit_width(x.dtype), bit_width(dtype)
    if shape and before != after:
        shape = replace_dim(shape, -1, quotient(product((shape[-1], before)), after) if after else None)
    return graph.opaque("it reads the bits of its input as another type", [x], Fact(shape, dtype))[0]


@lowers("as_strided")
def as_strided(layer: Layer, graph: Builder) -> Slot:
    """`as_strided`, which is exact only as a reshape that keeps the elements' order, since memory layout is unknown.

    Exporters mostly use it to restate the strides of axes of size 1.
    """
    x, shape, strides = layer.input(), sizes(layer, graph, "size"), sizes(layer, graph, "stride")
    is_in_order = len(shape) == len(strides) and all(
        shape[axis] == 1 or equals(stride, product(shape[axis + 1 :])) for axis, stride in enumerate(strides)
    )
    same_sizes = x.shape is not None and [dim for dim in x.shape if dim != 1] == [dim for dim in shape if dim != 1]
    if is_in_order and same_sizes and not operand(layer, "storage_offset"):
        return graph.add(Reshape(shape), x)
    return graph.opaque("it depends on how its input lies in memory", [x], Fact(shape, x.dtype))[0]


@lowers("flatten")
def flatten(layer: Layer, graph: Builder) -> Slot:
    first = integer(layer, graph, "start_dim", 1 if layer.alias == "nn.Flatten" else 0)
    return movement.flatten(graph, layer.input(), first, integer(layer, graph, "end_dim", -1))


@lowers("unflatten")
def unflatten(layer: Layer, graph: Builder) -> Slot:
    return movement.unflatten(graph, layer.input(), integer(layer, graph, "dim"), open_sizes(layer, graph, "sizes"))


@lowers("squeeze")
def squeeze(layer: Layer, graph: Builder) -> Slot:
    dims = integers(layer, graph, "dim", ())
    return movement.squeeze(graph, layer.input(), dims if dims or layer.states("dim") else None)


@lowers("unsqueeze")
def unsqueeze(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Unsqueeze(integers(layer, graph, "dim")), layer.input())


@lowers("at_least")
def at_least(layer: Layer, graph: Builder) -> list[Slot]:
    rank = 2 if function_name(layer) == "atleast_2d" else 1
    return [movement.with_rank_at_least(graph, x, rank) for x in tensor_inputs(layer)]


@lowers("permute")
def permute(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    if function_name(layer) == "movedim":
        return movement.move_axes(graph, x, integers(layer, graph, "source"), integers(layer, graph, "destination"))
    is_reversed = function_name(layer) == "numpy_T"
    return graph.add(Transpose(tuple(range(x.rank))[::-1] if is_reversed else integers(layer, graph, "dims")), x)


@lowers("transpose")
def transpose(layer: Layer, graph: Builder) -> Slot:
    """Swap two axes. The default axes are those of `t` and `mT`."""
    x, first = layer.input(), -2 if function_name(layer) == "mT" else 0
    prefix = "axis" if function_name(layer) == "swapaxes" else "dim"
    axes = integer(layer, graph, f"{prefix}0", first), integer(layer, graph, f"{prefix}1", -1)
    return swap_axes(graph, x, *axes) if x.rank else x


@lowers("expand")
def expand(layer: Layer, graph: Builder) -> Slot:
    if function_name(layer) == "expand_as":
        return movement.expand(graph, layer.input(), layer.input(1).known_shape)
    name = given_name(layer, "size", "shape", "sizes")  # pnnx has used the last two names
    return movement.expand(graph, layer.input(), open_sizes(layer, graph, name, 1))


@lowers("repeat")
def repeat(layer: Layer, graph: Builder) -> Slot:
    name = "dims" if function_name(layer) == "tile" else given_name(layer, "repeats", "dims", "sizes")
    return movement.tile(graph, layer.input(), open_sizes(layer, graph, name, 1))


@lowers("repeat_interleave")
def repeat_interleave(layer: Layer, graph: Builder) -> Slot:
    """`repeat_interleave`. Without an input, it repeats the indices 0, 1, 2…"""
    x, dims, counts = named_input(layer, "input"), integers(layer, graph, "dim", ()), operand(layer, "repeats")
    stated_total = open_size(layer, graph, "output_size", -1)
    if x is None:
        x = count_up_to(graph, length_of(graph, layer.input(), 0))
    x, dim = (x, dims[0]) if dims else (movement.flatten(graph, x, 0, -1), 0)
    if not (isinstance(counts, Slot) and is_tensor(counts)):
        return movement.repeat_each(graph, x, open_size(layer, graph, "repeats"), dim)
    graph.explain(DEPENDS_ON_DATA)
    counts = expand_like(graph, cast(graph, counts, "int64"), positions(graph, size_along(x.shape, dim)))
    places = count_up_to(graph, graph.add(Reduce("sum", None), counts) if stated_total == -1 else stated_total)
    return graph.add(Gather(dim), x, reductions.search_sorted(graph, graph.add(CumSum(0), counts), places, right=True))


@lowers("flip")
@keeps_shape
def reverse(layer: Layer, graph: Builder) -> Slot:
    x, implied = layer.input(), {"flipud": (0,), "fliplr": (1,)}.get(function_name(layer))
    dims = integers(layer, graph, "dims", implied)
    return x if x.shape == () else flip(graph, x, dims)


@lowers("rotate")
def rotate(layer: Layer, graph: Builder) -> Slot:
    x, turns = layer.input(), integer(layer, graph, "k", 1) % 4
    first, second = for_each("dims", integers(layer, graph, "dims", (0, 1)), 2)
    flipped = flip(graph, x, [(), (second,), (first, second), (first,)][turns])
    return swap_axes(graph, flipped, first, second) if turns % 2 else flipped


@lowers("roll")
@keeps_shape
def roll(layer: Layer, graph: Builder) -> Slot:
    return movement.roll(graph, layer.input(), open_sizes(layer, graph, "shifts"), integers(layer, graph, "dims", ()))


@lowers("pad")
def pad(layer: Layer, graph: Builder) -> Slot:
    named = next((mode for word, mode in _PAD_NAMES.items() if word in layer.alias.lower()), "constant")
    usual = movement.PAD_MODES[named]
    mode = layer.choice("mode", {None: usual, **movement.PAD_MODES}, usual)
    amounts = open_sizes(layer, graph, given_name(layer, "padding", "pad"), 1)
    if isinstance(value := operand_or(layer, "value", 0.0), Slot):
        graph.inexact("the value that it pads with is computed while it runs")
    return movement.pad(graph, layer.input(), amounts, mode, 0.0 if isinstance(value, Slot) else float(value))


@lowers("sliding_windows")
def sliding_windows(layer: Layer, graph: Builder) -> Slot:
    """`Tensor.unfold`. The elements of each window lie along a new last axis."""
    x, width, step = layer.input(), size(layer, graph, "size"), integer(layer, graph, "step")
    axis = axis_index(integer(layer, graph, "dimension"), max(x.rank, 1))
    if not x.rank:
        raise UnknownShapeError("its input has no axes")
    count = total((quotient(difference(size_along(x.shape, axis), width), step), 1))
    if isinstance(count, int) and count < 1:
        raise ShapeError(f"its window of {width} is longer than axis {axis} of {format_shape(x.shape)}")
    places = graph.binary(
        "add", graph.add(Unsqueeze((1,)), positions(graph, count, step=step)), positions(graph, width)
    )
    return movement.move_axes(graph, graph.add(Gather(axis), x, places), [axis + 1], [-1])


@lowers("triangle")
@keeps_shape
def triangle(layer: Layer, graph: Builder) -> Slot:
    offset = open_size(layer, graph, "diagonal", 0)
    return diagonals.triangle(graph, layer.input(), offset, is_upper=function_name(layer) == "triu")


@lowers("diagonal")
def diagonal(layer: Layer, graph: Builder) -> Slot:
    """The operators on diagonals. `diag` takes the diagonal of a matrix, or makes a matrix from a vector."""
    name, x = function_name(layer), layer.input()
    offset = integer(layer, graph, "diagonal" if name == "diag" else "offset", 0)
    dims = integer(layer, graph, "dim1", 0), integer(layer, graph, "dim2", 1)
    if name == "diagonal_scatter":
        return diagonals.write_diagonal(graph, x, layer.input(1), offset, dims)
    embeds = name == "diag_embed" or (name == "diag" and x.rank == 1)
    return (diagonals.embed_diagonal if embeds else diagonals.diagonal)(graph, x, offset, dims)
