"""Compressed weights: the layers that turn a constant into real numbers, and the scales that they apply."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from netloupe.catalog import Operator
from netloupe.formats.lazy_numbers import LazyNumbers
from netloupe.formats.openvino.element_types import DTYPES, bits_of
from netloupe.model import Node, Quantization, Tensor, Value
from netloupe.model.dtypes import is_float
from netloupe.model.shape import element_count, fixed_shape

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

Sizes = tuple[int, ...]
_WIDEST_CODES = 16
_TINY_STEP = 2.0**-30


class Decompressor:
    """Finds decompressed weights, and passes each to its consumers as `Value.constant`."""

    def __init__(self) -> None:
        self.codes: set[Tensor] = set()
        """The tensors that stand for real numbers, even where their scales are in a file that is missing."""
        self._decoders: dict[str, Operator] = {}

    def follow(self, nodes: Sequence[Node], results: Collection[Value]) -> None:
        converts = [node for node in nodes if node.kind == "cast" and _widens(node) and node.outputs[0] not in results]
        for node in converts:
            if node.inputs[0].constant and node.inputs[0].producer is None:
                _forward(node, node.inputs[0].constant)
        for node in converts:
            codes = node.inputs[0]
            if (
                codes.producer is None
                and len(codes.consumers) == 1
                and (tensor := codes.constant)
                and _is_codes(tensor)
            ):
                self._follow_scaling(node, tensor, results)
        for node in nodes:
            if node.kind == "fake_quantize" and len(node.inputs) == 5 and len(node.outputs) == 1:
                self._follow_ranges(node, results)

    def _follow_scaling(self, convert: Node, tensor: Tensor, results: Collection[Value]) -> None:
        """Follow a decompression chain: Convert, perhaps Subtract, Multiply, and perhaps Reshape and Convert."""
        chain, shape = [convert], fixed_shape(tensor.shape) or ()

        def take(kind: str) -> Node | None:
            value = chain[-1].outputs[0]
            node = value.consumers[0] if len(value.consumers) == 1 else None
            if not (node and node.kind == kind and len(node.outputs) == 1 and node.outputs[0] not in results):
                return None
            if node.inputs[0] is not value or not _keeps_weight(node, shape):
                return None
            chain.append(node)
            return node

        subtract, multiply = take("sub"), take("mul")
        scale, zero = (node.inputs[1].constant if node else None for node in (multiply, subtract))
        if scale is None:
            return
        take("reshape"), take("cast")
        self.codes.add(tensor)
        _name_part(scale, "scale")
        _name_part(zero, "zero_point")
        for node in chain:
            _forward(node, tensor)
        zeros = (lambda: _numbers(zero)) if zero else None
        tensor.quantization = _quantization(tensor, [scale, zero or scale], lambda: _numbers(scale), zeros)
        last = chain[-1]
        if tensor.quantization and last.operator:
            decoder = self._decoders.get(last.operator.name) or replace(last.operator, rule="decompressed")
            last.operator = self._decoders[decoder.name] = decoder

    def _follow_ranges(self, node: Node, results: Collection[Value]) -> None:
        """Follow a FakeQuantize on a weight. In IR 10 it maps codes to real numbers."""
        tensor, *ranges = (value.constant for value in node.inputs)
        bounds, shape = list(filter(None, ranges)), fixed_shape(node.inputs[0].stored_shape)
        if not (tensor and len(bounds) == 4) or node.outputs[0] in results or node.outputs[0].stored_shape != shape:
            return
        _forward(node, tensor)
        levels = node.attributes.get("levels")
        if not _is_codes(tensor) or tensor in self.codes or not all(_fits(each, shape or ()) for each in bounds):
            return
        self.codes.add(tensor)
        ends = [each.data.numbers(1)[0] for each in bounds[:2] if each.data and each.size == 1]
        if len(ends) < 2 or not isinstance(levels, int) or levels < 2 or ends[1] - ends[0] != levels - 1:
            return

        def steps() -> Array:
            import numpy as np

            low, high = _numbers(bounds[2]), _numbers(bounds[3])
            # A constant channel has no step, so it gets one too small to change any digit.
            return np.where(high == low, np.where(low == 0, 1, low) * _TINY_STEP, (high - low) / (levels - 1))

        tensor.quantization = _quantization(tensor, bounds[2:], steps, lambda: ends[0] - _numbers(bounds[2]) / steps())


def _widens(convert: Node) -> bool:
    """Whether a Convert gives the same numbers as floats."""
    if len(convert.inputs) != 1 or len(convert.outputs) != 1 or not is_float(after := convert.outputs[0].stored_dtype):
        return False
    if DTYPES.get(str(convert.attributes.get("destination_type"))) != after:
        return False
    tensor = convert.inputs[0].constant
    return (bits_of(tensor.dtype if tensor else convert.inputs[0].stored_dtype) or 64) <= (bits_of(after) or 0)


def _is_codes(tensor: Tensor) -> bool:
    widest = 8 if is_float(tensor.dtype) else _WIDEST_CODES
    return tensor.dtype != "bool" and (bits_of(tensor.dtype) or 64) <= widest and (tensor.size or 0) > 1


def _forward(node: Node, tensor: Tensor) -> None:
    node.outputs[0].constant, node.auxiliary = tensor, True


def _name_part(tensor: Tensor | None, label: str) -> None:
    if tensor:
        tensor.label, tensor.role = label, "quantization"


def _aligned(tensor: Tensor, rank: int) -> Sizes:
    sizes = fixed_shape(tensor.shape) or ()
    return (1,) * (rank - len(sizes)) + sizes


def _fits(part: Tensor, shape: Sizes) -> bool:
    sizes = _aligned(part, len(shape))
    return len(sizes) == len(shape) and all(own in (1, size) for own, size in zip(sizes, shape, strict=True))


def _keeps_weight(node: Node, shape: Sizes) -> bool:
    """Whether a layer after the codes is only a step of their decompression."""
    if node.kind == "cast":
        return _widens(node)
    other = node.inputs[1] if len(node.inputs) == 2 else None
    if other is None or other.constant is None:
        return False
    if node.kind == "reshape":
        new_shape = fixed_shape(node.outputs[0].stored_shape)
        return element_count(new_shape) == element_count(shape) and _lists(other.constant, new_shape or ())
    is_plain = other.producer is None or (other.producer.kind == "cast" and other.producer.inputs[0].producer is None)
    return is_plain and _fits(other.constant, shape) and node.get("auto_broadcast") == "numpy"


def _lists(target: Tensor, shape: Sizes) -> bool:
    """Whether a Reshape's constant asks for the shape that its port states, as far as we can tell."""
    if target.size != len(shape) or target.dtype not in ("int32", "int64"):
        return False
    sizes = target.data.numbers(len(shape)) if target.data else shape
    return sizes.count(-1) <= 1 and all(asked in (-1, size) for asked, size in zip(sizes, shape, strict=True))


def _numbers(tensor: Tensor) -> Array:
    import numpy as np

    return tensor.numpy().astype(np.float64)


def _quantization(
    tensor: Tensor, parts: Sequence[Tensor], scales: Callable[[], Array], zeros: Callable[[], Array] | None
) -> Quantization | None:
    """The codes' quantisation. `parts` are the sources of the scales and zero points, broadcast against the codes."""
    shape = fixed_shape(tensor.shape) or ()
    if not all(each.has_data for each in (tensor, *parts)):
        return None
    sizes = tuple(map(max, zip(*(_aligned(part, len(shape)) for part in parts), strict=True)))
    varying = [axis for axis, size in enumerate(sizes) if size > 1]
    axis, block_size, spread = (varying[0] if varying else None), None, sizes
    if len(varying) > 1:
        shared = [axis for axis in range(len(shape)) if axis not in varying]
        axis = max(shared, key=shape.__getitem__, default=len(shape) - 1)
        block_size = shape[axis] if shared else 1
        spread = (*shape[:axis], sizes[axis], *shape[axis + 1 :])

    def numbers(read: Callable[[], Array]) -> LazyNumbers:
        return LazyNumbers(element_count(spread) or 0, functools.partial(_spread, read, spread))

    is_signed = not (tensor.dtype or "").startswith("u")
    zero_point = numbers(zeros) if zeros else (0,)
    return Quantization(numbers(scales), zero_point, axis, block_size, bits_of(tensor.dtype) or 8, is_signed)


def _spread(read: Callable[[], Array], shape: Sizes) -> Array:
    import numpy as np

    with np.errstate(all="ignore"):
        return np.broadcast_to(read(), shape).astype(np.float32)
