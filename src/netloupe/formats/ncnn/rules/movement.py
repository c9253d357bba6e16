"""Layers that join, cut, pad, repeat, resize or reduce."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.ncnn.expressions import evaluate_sizes, float32
from netloupe.formats.ncnn.rules.blobs import AXES, axes_of, seen_as, size_of
from netloupe.formats.ncnn.settings import UNSET
from netloupe.model import Dim, Node, Shape, format_shape
from netloupe.rules import Outcome, Rule, ShapeError, UnknownShapeError
from netloupe.rules.dims import axis_index, input_shape, input_shapes, product, quotient, replace_dim, total
from netloupe.rules.movement import concat, reduce, split_at, tile

# What Reduction's parameter 1 meant until October 2019: the axes of [c, h, w] that go.
_REDUCED_BY_CODE = {0: (0, 1, 2), 1: (1, 2), 2: (2,), -1: (0, 1), -2: (0,)}


def _concat(node: Node) -> Outcome:
    return Outcome([concat(input_shapes(node), node.get("axis"))])


def _slice(node: Node) -> Outcome:
    shape, count = input_shape(node), len(node.outputs)
    cuts, sizes = node.get("indices"), node.get("slices")
    if (len(cuts) + 1 if cuts else len(sizes)) < count:
        raise ShapeError(f"has {count} outputs, but sizes for fewer", "port-count")
    if shape is None:
        return Outcome([None] * count)
    axis = axis_index(node.get("axis"), len(shape))
    length = left = size if isinstance(size := shape[axis], int) else None
    if cuts and length is None and min(cuts) < 0:
        return Outcome([replace_dim(shape, axis, None)] * count)
    if cuts:
        return Outcome(split_at(shape, axis, [cut + (length or 0) if cut < 0 else cut for cut in cuts[: count - 1]]))
    parts = []
    for index, part in enumerate(sizes[:count]):
        if part == UNSET:
            part = None if left is None else left // (count - index)
        if left is not None and (left := left - part) < 0:
            raise ShapeError(f"can't cut parts of {sizes[:8]} from axis {axis} of {format_shape(shape)}")
        parts.append(replace_dim(shape, axis, part))
    return Outcome(parts)


def _crop(node: Node) -> Outcome:
    shape = input_shape(node)
    if shape is None:
        return Outcome([None])
    if node.get("starts_expr") and node.get("ends_expr"):
        lists = [evaluate_sizes(node.get(f"{name}_expr"), input_shapes(node)) for name in ("starts", "ends", "axes")]
        cropped = _crop_to_ranges(shape, *lists)
    elif node.get("starts") and node.get("ends"):
        cropped = _crop_to_ranges(shape, node.get("starts"), node.get("ends"), node.get("axes"))
    elif len(node.inputs) > 1:
        return _crop_to_reference(node, shape)
    else:
        cropped = tuple(_crop_by_offsets(node, axis, size) for axis, size in zip(axes_of(shape), shape, strict=True))
    if any(isinstance(size, int) and size < 1 for size in cropped):
        raise ShapeError(f"crops all of {format_shape(shape)} away")
    return Outcome([cropped])


def _crop_to_ranges(
    shape: Shape, starts: Sequence[int | None], ends: Sequence[int | None], axes: Sequence[int | None]
) -> Shape:
    sizes = list(shape)
    for axis, start, end in zip(axes or range(len(shape)), starts, ends, strict=False):
        if axis is None:
            return (None,) * len(shape)
        size = shape[axis_index(axis, len(shape))]
        if start is None or end is None:
            sizes[axis] = None
        elif isinstance(size, int):
            first = 0 if start == UNSET else start + size if start < 0 else start
            sizes[axis] = min(size, size if end == UNSET else end + size if end <= 0 else end) - first
        elif start not in (0, UNSET) or end not in (0, UNSET, 2**31 - 1):
            sizes[axis] = None
    return tuple(sizes)


def _crop_to_reference(node: Node, shape: Shape) -> Outcome:
    if node.get("woffset") == UNSET:
        raise UnknownShapeError("the values of its second input decide the size")
    reference = input_shape(node, 1)
    keeps_channels = reference is not None and len(reference) != len(shape)
    sizes, problem = [], None
    for axis, size in zip(axes_of(shape), shape, strict=True):
        wanted = size if axis == "c" and keeps_channels else size_of(reference, axis)
        if isinstance(wanted, int) and isinstance(size, int) and wanted > size:
            problem = ShapeError(f"can't crop {format_shape(shape)} to the larger {format_shape(reference)}")
        sizes.append(wanted)
    return Outcome([tuple(sizes)], problem=problem)


def _crop_by_offsets(node: Node, axis: str, size: Dim) -> Dim:
    left, most = total((size, -node.get(f"{axis}offset") - node.get(f"{axis}offset2"))), node.get(f"out{axis}")
    if most == UNSET:
        return left
    return min(left, most) if isinstance(left, int) else None


def _padding(node: Node) -> Outcome:
    shape = input_shape(node)
    if shape is None:
        return Outcome([None])
    sides = {"w": ("left", "right"), "h": ("top", "bottom"), "d" if len(shape) == 4 else "c": ("front", "behind")}
    if len(node.inputs) > 1:
        raise UnknownShapeError("the values of its second input decide the size")
    amounts = [sum(map(node.get, sides.get(axis, ()))) for axis in axes_of(shape)]
    return Outcome([tuple(map(total, zip(shape, amounts, strict=True)))])


def _tile(node: Node) -> Outcome:
    shape, repeats = input_shape(node), node.get("repeats")
    if shape is None:
        return Outcome([None])
    if not repeats:
        axis = axis_index(node.get("axis"), len(shape))
        return Outcome([replace_dim(shape, axis, product((shape[axis], node.get("tiles"))))])
    if len(repeats) not in AXES:
        raise ShapeError(f"repeats {len(repeats)} axes, but a blob has at most 4", "invalid-attribute")
    return Outcome([tile(seen_as(shape, max(len(shape), len(repeats))), repeats)])


def _interp(node: Node) -> Outcome:
    shape = input_shape(node)
    if shape is None:
        return Outcome([None])
    channels, height, width = (shape[0], 1, 1) if len(shape) == 1 else seen_as(shape, 3)
    sizes: Shape
    if expression := node.get("size_expr"):
        sizes = (*evaluate_sizes(expression, input_shapes(node)), height)[1::-1]
    elif node.get("dynamic_target_size"):
        sizes = size_of(input_shape(node, 1), "h"), size_of(input_shape(node, 1), "w")
    elif node.get("output_height") and node.get("output_width"):
        sizes = node.get("output_height"), node.get("output_width")
    else:
        sizes = _scaled(height, node.get("height_scale")), _scaled(width, node.get("width_scale"))
    return Outcome([(height, sizes[1]) if len(shape) == 2 else (channels, *sizes)], axes="chw")


def _scaled(size: Dim, scale: float) -> Dim:
    return int(float32(size * float32(scale))) if isinstance(size, int) else size if scale == 1 else None


def _reduction(node: Node) -> Outcome:
    shape, axes, keeps = input_shape(node), node.get("axes"), bool(node.get("keepdims"))
    code = node.attributes.get("dim", None if node.get("reduce_all") in (0, 1) else node.get("reduce_all"))
    if code is not None:
        if code not in _REDUCED_BY_CODE:
            raise ShapeError(f"its dim is {code}, which stands for no axes", "invalid-attribute")
        return Outcome([reduce(seen_as(shape, 3), _REDUCED_BY_CODE[code], keep_dims=False) or (1,)])
    if node.get("reduce_all") or (shape and len(shape) == 1):
        axes = None
    elif not axes:
        raise UnknownShapeError("it names no axes, which runtimes before and since October 2019 take differently")
    elif not node.get("fixbug0"):
        axes = [axis - 1 if axis > 0 else axis for axis in axes]
    reduced = reduce(shape, axes, keeps)
    return Outcome([(1,) if reduced == () else reduced])


def _glu(node: Node) -> Outcome:
    shape = input_shape(node)
    if shape is None:
        return Outcome([None])
    axis = axis_index(node.get("axis"), len(shape))
    return Outcome([replace_dim(shape, axis, quotient(shape[axis], 2))])


RULES: dict[str, Rule] = {
    "concat": _concat,
    "slice": _slice,
    "crop": _crop,
    "padding": _padding,
    "tile": _tile,
    "interp": _interp,
    "reduction": _reduction,
    "glu": _glu,
}
