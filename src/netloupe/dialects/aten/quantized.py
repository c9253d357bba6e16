"""PyTorch's quantisation of plain tensors: from real numbers to integer codes and back, by groups of elements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from netloupe.model import Details, Dim, Shape, format_shape
from netloupe.model.dtypes import integer_range, is_integer
from netloupe.ops import Builder, ChooseScale, Clip, Dequantize, Gather, Quantize, ShapeError, Slot, Unary
from netloupe.ops.compose import align, cast, positions, reshape
from netloupe.ops.dims import ceil_quotient, differs, product
from netloupe.ops.shapes import axis_index

_CODE_TYPES = ("int8", "uint8", "int16", "uint16")
"""The element types that `Quantize` can produce."""
_LEAST_DYNAMIC_SCALE = 6.1e-5


class Groups(NamedTuple):
    """Which elements share a scale, as in `Quantization`. By default they all do."""

    axis: int | None = None
    block_size: int = 0

    def scale_shape(self, shape: Shape) -> Shape:
        if self.axis is None:
            return ()
        axis = axis_index(self.axis, len(shape))
        if not self.block_size:
            return (shape[axis],)
        return (*shape[:axis], ceil_quotient(shape[axis], self.block_size), *shape[axis + 1 :])


def groups_of_blocks(shape: Shape, blocks: Sequence[Dim]) -> Groups | None:
    """The groups for blocks of these sizes along each axis; `None` for tiles, which span parts of several axes."""
    if len(blocks) != len(shape):
        return None
    cut = [axis for axis, block in enumerate(blocks) if block != shape[axis]]
    wide = [axis for axis, block in enumerate(blocks) if block != 1]
    if not cut:
        return Groups()
    if len(cut) == 1 and blocks[cut[0]] == 1:
        return Groups(cut[0])
    axis = wide[0] if wide else len(shape) - 1
    block = blocks[axis]
    return Groups(axis, block) if len(wide) <= 1 and isinstance(block, int) and block > 0 else None


def groups_along_rows(shape: Shape, size: Dim = None) -> Groups | None:
    """The groups for runs of `size` elements along the last axis, or for whole rows."""
    if not shape:
        return Groups()
    length = shape[-1]
    is_whole = size is None or (isinstance(size, int) and isinstance(length, int) and size > length)
    return groups_of_blocks(shape, [*[1] * (len(shape) - 1), length if is_whole else size])


def groups_of_table(shape: Shape, scales: Shape) -> Groups | None:
    """The groups of a matrix whose scales are a vector with one per row, or a matrix with several per row."""
    count = scales[1] if len(scales) == 2 else 1
    if len(shape) != 2 or not isinstance(count, int) or count < 1:
        return None
    return groups_along_rows(shape, ceil_quotient(shape[1], count))


class Scales(NamedTuple):
    scale: Slot
    zero_point: Slot | None
    groups: Groups = Groups()

    def fitted(self, graph: Builder, x: Slot) -> Scales:
        """These scales as float32, in the shapes that `Quantize` takes. PyTorch checks only their number
        of elements.
        """
        shape = () if self.groups.axis is None else self.groups.scale_shape(x.known_shape)

        def fit(part: Slot, name: str) -> Slot:
            if part.shape is not None and differs(product(part.shape), product(shape)):
                details: Details = {"tensor": name, "shape": part.shape, "expected_shape": shape}
                message = f"its {name} is {format_shape(part.shape)}, but its input needs {format_shape(shape)}"
                raise ShapeError(message, "weight-shape", details=details)
            return part if part.shape == shape or (not shape and part.shape == (1,)) else reshape(graph, part, shape)

        scale = cast(graph, fit(self.scale, "scale"), "float32")
        return Scales(scale, self.zero_point and fit(self.zero_point, "zero point"), self.groups)

    def spread(self, graph: Builder, part: Slot, x: Slot) -> Slot:
        """The scale or the zero point as float32, in a shape that broadcasts against `x`."""
        part, (axis, block_size) = cast(graph, part, "float32"), self.groups
        if axis is None or (block_size and part.known_shape[axis] == 1):
            return part if axis is not None or part.shape == () else reshape(graph, part, ())
        if not block_size:
            return align(graph, part, x.rank, axis)
        return graph.add(Gather(axis), part, graph.binary("div", positions(graph, x.known_shape[axis]), block_size))

    def suit(self, dtype: str | None) -> bool:
        """Whether ONNX's operators accept these scales and zero points, for codes of this type."""
        zero = self.zero_point
        if zero is None:
            return dtype in (*_CODE_TYPES, "int32")
        if zero.fact.contents is None:
            return dtype in _CODE_TYPES and is_integer(zero.dtype)
        low, high = integer_range(dtype) if dtype and dtype in _CODE_TYPES else (0, 0)
        fit = (isinstance(code, int | float) and low <= code <= high and code % 1 == 0 for code in zero.fact.contents)
        return dtype in (*_CODE_TYPES, "int32") and all(fit)


def quantize(graph: Builder, x: Slot, scales: Scales, dtype: str, low: float, high: float) -> Slot:
    """Quantise `x` to codes of `dtype`, clipped to the range from `low` to `high`."""
    x, scales = cast(graph, x, "float32"), scales.fitted(graph, x)
    scale, zero, (axis, block_size) = scales
    if dtype in _CODE_TYPES and scales.suit(dtype):
        op = Quantize(dtype, 1 if axis is None else axis, block_size)
        codes = graph.add(op, x, scale, zero and cast(graph, zero, dtype))
        if (low, high) == integer_range(dtype):
            return codes
        wide = cast(graph, codes, "int32" if dtype.endswith("16") else dtype)  # runtimes can't clip 16-bit integers
        return cast(graph, graph.add(Clip(low, high), wide), dtype)
    steps = graph.binary("div", x, scales.spread(graph, scale, x))
    steps = graph.binary("add", steps, scales.spread(graph, zero, x)) if zero else steps
    # In float32, the greatest int32 would round up to a number that overflows.
    steps = cast(graph, graph.add(Unary("round"), steps), "float64" if high > 2**24 else None)
    return cast(graph, graph.add(Clip(low, high), steps), dtype)


def dequantize(graph: Builder, codes: Slot, scales: Scales) -> Slot:
    """Dequantise codes to float32."""
    scales = scales.fitted(graph, codes)
    scale, zero, (axis, block_size) = scales
    if scales.suit(codes.dtype):
        op = Dequantize(1 if axis is None else axis, block_size)
        return graph.add(op, codes, scale, zero and cast(graph, zero, codes.dtype))
    steps = cast(graph, codes, "float32")
    steps = graph.binary("sub", steps, scales.spread(graph, zero, codes)) if zero else steps
    return graph.binary("mul", steps, scales.spread(graph, scale, codes))


def fake_quantize(graph: Builder, x: Slot, scales: Scales, low: int, high: int) -> Slot:
    ranges = ((dtype, *integer_range(dtype)) for dtype in _CODE_TYPES)
    dtype = next((dtype for dtype, least, most in ranges if least <= low and high <= most), "int32")
    return cast(graph, dequantize(graph, quantize(graph, x, scales, dtype, low, high), scales), x.dtype)


def round_by_range(graph: Builder, x: Slot, reduce_range: bool, dtype: str = "uint8") -> Slot:
    """Round a layer's input as dynamic quantisation does. With `reduce_range`, only 7 bits are used."""
    low, high = (code // 2 if reduce_range else code for code in integer_range(dtype))
    scale, zero = graph.add_all(ChooseScale(None, low, high, _LEAST_DYNAMIC_SCALE), x)
    scales = Scales(scale, zero)
    return dequantize(graph, quantize(graph, x, scales, dtype, *integer_range(dtype)), scales)


def in_half_precision(graph: Builder, weight: Slot) -> Slot:
    """A float32 weight, rounded as it is when it is packed as float16."""
    return cast(graph, cast(graph, weight, "float16"), "float32")
