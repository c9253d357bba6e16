"""Functions of keras.ops and of TensorFlow that reshape, join, cut, pad and repeat."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.keras.catalog import OperatorExtra
from netloupe.formats.keras.lower.operands import (
    argument,
    argument_at,
    as_tensor,
    axes_of,
    first_of,
    invalid,
    operand,
    promoted,
    sizes,
    stated_dtype,
)
from netloupe.model import Dim
from netloupe.ops import (
    END,
    Builder,
    Concat,
    Expand,
    Flatten,
    Layer,
    Pad,
    Range,
    Reshape,
    ShapeOf,
    Slice,
    Slot,
    Span,
    Split,
    Squeeze,
    Tile,
    Transpose,
    UnknownShapeError,
    Unsqueeze,
    Where,
)
from netloupe.ops.compose import (
    cast,
    filled,
    flip,
    positions,
    select,
    split_at,
    split_evenly,
    stack,
    swap_axes,
    unstack,
)
from netloupe.ops.dims import difference, total
from netloupe.ops.shapes import axis_index, size_along
from netloupe.rules import Lowerings

lowers = Lowerings()


def _axis(layer: Layer, rank: int) -> int:
    """The axis to join or split along. For hstack, vsplit and similar functions, the name gives it."""
    fixed = {"h": min(1, rank - 1), "v": 0, "d": 2}.get(OperatorExtra.of(layer.operator).function)
    return layer.integer("axis") if fixed is None else fixed


@lowers("reshape_function")
def reshape_function(layer: Layer, graph: Builder) -> Slot:
    name = first_of(layer, "newshape", "shape")
    return graph.add(Reshape(sizes(layer, graph, name) if layer.defines(name) else (-1,)), operand(layer, graph))


@lowers("squeeze")
def squeeze(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Squeeze(axes_of(layer) or None), operand(layer, graph))


@lowers("expand_dims")
def expand_dims(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Unsqueeze(layer.integers("axis")), operand(layer, graph))


@lowers("transpose")
def transpose(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("conjugate")
    x = operand(layer, graph)
    if layer.defines("axis1"):
        return swap_axes(graph, x, layer.integer("axis1"), layer.integer("axis2"))
    if layer.defines("source"):
        sources, places = (
            [axis_index(axis, x.rank) for axis in layer.integers(name)] for name in ("source", "destination")
        )
        order = [axis for axis in range(x.rank) if axis not in sources]
        for place, source in sorted(zip(places, sources, strict=False)):
            order.insert(place, source)
        return graph.add(Transpose(tuple(order)), x)
    return graph.add(Transpose(axes_of(layer, "axes", "perm") or tuple(range(x.rank))[::-1]), x)


@lowers("join")
def join(layer: Layer, graph: Builder) -> Slot:
    given = [argument_at(layer, index) for index in range(len(layer.operator.inputs))]
    parts = promoted(graph, given[0] if len(given) == 1 and isinstance(given[0], list) and given[0] else given)
    if layer.kind == "stack":
        return stack(graph, parts, layer.integer("axis"))
    form = OperatorExtra.of(layer.operator).function
    if not form:
        if layer.raw("axis") is None:
            return graph.add(Concat(0), *(graph.add(Reshape((-1,)), part) for part in parts))
        return graph.add(Concat(layer.integer("axis")), *parts)
    added = {("v", 1): (0,), ("d", 1): (0, 2), ("d", 2): (2,)}
    parts = [graph.add(Unsqueeze(added[form, x.rank]), x) if (form, x.rank) in added else x for x in parts]
    return graph.add(Concat(_axis(layer, parts[0].rank)), *parts)


@lowers("split")
def split(layer: Layer, graph: Builder) -> Sequence[Slot]:
    layer.ignore("num")
    x, name = operand(layer, graph), first_of(layer, "indices_or_sections", "num_or_size_splits")
    axis, parts = _axis(layer, x.rank), argument(layer, name)
    size = size_along(x.shape, axis)
    if type(parts) is int:
        if parts != layer.output_count:
            raise invalid(name, f"is {parts:,}, but it has {layer.output_count:,} outputs")
        if layer.op == "ops.ArraySplit" and isinstance(size, int):
            return graph.add_all(Split(axis, tuple(size // parts + (i < size % parts) for i in range(parts))), x)
        return split_evenly(graph, x, axis, parts)
    listed = sizes(layer, graph, name)
    if name == "indices_or_sections":
        return split_at(
            graph, x, axis, [total((size, cut)) if isinstance(cut, int) and cut < 0 else cut for cut in listed]
        )
    rest = difference(size, total(each for each in listed if each != -1))
    return graph.add_all(Split(axis, tuple(rest if each == -1 else each for each in listed)), x)


@lowers("unstack")
def unstack_function(layer: Layer, graph: Builder) -> Sequence[Slot]:
    layer.ignore("num")
    x, axis = operand(layer, graph), layer.integer("axis")
    if size_along(x.shape, axis) == layer.output_count:
        return unstack(graph, x, axis, layer.output_count)
    # The file records only the outputs that are read.
    return [select(graph, x, axis, index) for index in range(layer.output_count)]


@lowers("pad")
def pad(layer: Layer, graph: Builder) -> Slot:
    x, name = operand(layer, graph), first_of(layer, "pad_width", "paddings")
    numbers = sizes(layer, graph, name)
    numbers *= {1: 2 * x.rank, 2: x.rank}.get(len(numbers), 1)
    modes = {"constant": Pad(()), "reflect": Pad((), "reflect"), "symmetric": Pad((), "symmetric")}
    form = modes.get(layer.text("mode").lower())
    if form is None or len(numbers) % 2:
        raise invalid("mode" if form is None else name, "is not known")
    amounts = tuple(zip(numbers[::2], numbers[1::2], strict=True))
    return graph.add(Pad(amounts, form.mode, layer.real("constant_values", 0.0)), x)


@lowers("tile")
def tile(layer: Layer, graph: Builder) -> Slot:
    x, repeats = operand(layer, graph), sizes(layer, graph, first_of(layer, "repeats", "multiples"))
    x = graph.add(Unsqueeze(tuple(range(len(repeats) - x.rank))), x) if len(repeats) > x.rank else x
    return graph.add(Tile((1,) * (x.rank - len(repeats)) + repeats), x)


@lowers("repeat")
def repeat(layer: Layer, graph: Builder) -> Slot:
    x, counts, stated = operand(layer, graph), sizes(layer, graph, "repeats"), layer.optional_integer("axis")
    x, axis = (graph.add(Reshape((-1,)), x), 0) if stated is None else (x, axis_index(stated, x.rank))
    if len(counts) != 1:
        raise UnknownShapeError("it repeats each element a different number of times")
    repeats: list[Dim] = [1] * (x.rank + 1)
    repeats[axis + 1] = counts[0]
    return graph.add(Flatten(axis, axis + 1), graph.add(Tile(tuple(repeats)), graph.add(Unsqueeze((axis + 1,)), x)))


@lowers("broadcast_to")
def broadcast_to(layer: Layer, graph: Builder) -> Slot:
    return graph.add(
        Expand(tuple(1 if size == -1 else size for size in sizes(layer, graph, "shape"))), operand(layer, graph)
    )


@lowers("flip")
def flip_function(layer: Layer, graph: Builder) -> Slot:
    x = operand(layer, graph)
    axes = axes_of(layer) if layer.defines("axis") else (_axis(layer, x.rank),)
    return flip(graph, x, range(x.rank) if axes is None else axes)


@lowers("roll")
def roll(layer: Layer, graph: Builder) -> Slot:
    given, axes, shifts = operand(layer, graph), axes_of(layer), layer.integers("shift")
    x = graph.add(Reshape((-1,)), given) if axes is None else given
    for axis, shift in zip(axes or (0,), shifts * (len(axes or ()) if len(shifts) == 1 and axes else 1), strict=False):
        size = size_along(x.shape, axis)
        if not isinstance(size, int):
            return graph.unknown(given, given.shape)
        if size and shift % size:
            x = graph.add(Concat(axis), *split_at(graph, x, axis, [-shift % size])[::-1])
    return graph.add(Reshape(given.known_shape), x) if axes is None else x


@lowers("differences")
def differences(layer: Layer, graph: Builder) -> Slot:
    x, axis = operand(layer, graph), layer.integer("axis")
    for _ in range(layer.integer("n")):
        later, earlier = (graph.add(Slice((Span(axis, *ends, is_inside=True),)), x) for ends in ((1, END), (0, -1)))
        x = graph.binary("sub", later, earlier)
    return x


@lowers("triangle")
def triangle(layer: Layer, graph: Builder) -> Slot:
    x = operand(layer, graph)
    rows, columns = (positions(graph, size_along(x.known_shape, axis)) for axis in (-2, -1))
    above = graph.binary("sub", columns, graph.add(Unsqueeze((1,)), rows))
    is_kept = graph.binary("less_equal" if layer.op == "ops.Tril" else "greater_equal", above, layer.integer("k"))
    return graph.add(Where(), is_kept, x, graph.scalar(0, x.dtype))


@lowers("shape")
def shape(layer: Layer, graph: Builder) -> Slot:
    return cast(graph, graph.add(ShapeOf(), operand(layer, graph)), stated_dtype(layer, "out_type") or "int32")


@lowers("fill")
def fill(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("optimize")
    dtype, form = stated_dtype(layer), OperatorExtra.of(layer.operator).function
    if layer.defines(name := first_of(layer, "shape", "dims")):
        wanted = sizes(layer, graph, name)
    else:
        like = operand(layer, graph)
        wanted, dtype = like.known_shape, dtype or like.dtype
    if form:
        return filled(graph, wanted, int(form == "ones"), dtype or "float32")
    value = as_tensor(graph, argument(layer, first_of(layer, "fill_value", "value")), dtype)
    return graph.add(Expand(wanted), cast(graph, value, dtype))


@lowers("range")
def range_function(layer: Layer, graph: Builder) -> Slot:
    start, limit, step = (argument(layer, each.name) for each in layer.operator.inputs)
    bounds = [0, start] if limit is None else [start, limit]
    return cast(
        graph, graph.add(Range(), *promoted(graph, [*bounds, 1 if step is None else step])), stated_dtype(layer)
    )
