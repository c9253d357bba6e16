"""The operands that conversion passes from layer to layer: computed values, and lazily loaded constants."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np
import onnx_ir as ir

from netloupe.convert.errors import NotConvertibleError
from netloupe.model import Dim, Fact, Quantization, Shape, Tensor
from netloupe.model.dtypes import numpy_dtype
from netloupe.model.shape import element_count
from netloupe.ops.shapes import spatial_indices

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

CODE_OPSETS = {"int8": 13, "uint8": 13, "int32": 13, "int16": 21, "uint16": 21, "int4": 21, "uint4": 21}
"""The types that DequantizeLinear accepts, each with the first opset that supports it."""


class Arrangement(NamedTuple):
    """How the axes of an ONNX value relate to those of the model's value that it stands for.

    ONNX's convolution and pooling need the batch first and the channels second. A value stays in that order until a
    node needs another, which avoids Transposes between the layers of a channels-last model.
    """

    order: tuple[int, ...] | None = None
    """The model's axis at each position; `None` if they are in the model's order."""
    batched: bool = False
    """Whether the ONNX value has an extra leading axis of size 1."""

    @staticmethod
    def of(order: Sequence[int], batched: bool = False) -> Arrangement:
        return Arrangement(None if list(order) == sorted(order) else tuple(order), batched)

    @staticmethod
    def channels_first(layout: str) -> Arrangement:
        order = [*(layout.index(letter) for letter in "nc" if letter in layout), *spatial_indices(layout)]
        return Arrangement.of(order, "n" not in layout)

    def axes(self, rank: int) -> Sequence[int]:
        return self.order or range(rank)

    def position(self, axis: int, rank: int) -> int:
        """The position of one of the model's axes in the ONNX value."""
        return self.batched + self.axes(rank).index(axis % rank)

    def placed(self, by_axis: Sequence[Dim], extra: Dim = 1) -> list[Dim]:
        """Reorder a list that has an item for each of the model's axes into the order of the ONNX value's axes."""
        return [extra] * self.batched + [by_axis[axis] for axis in self.axes(len(by_axis))]

    def without(self, dropped: Sequence[int], rank: int) -> Arrangement:
        kept = [axis for axis in range(rank) if axis not in dropped]
        return Arrangement.of([kept.index(axis) for axis in self.axes(rank) if axis in kept], self.batched)


PLAIN = Arrangement()


class Codes(NamedTuple):
    """The quantisation of an operand: how its stored integers, the codes, map to the real numbers of its fact."""

    dtype: str
    scale: Array
    zero_point: Array
    axis: int | None = None
    block_size: int = 0

    def equals(self, other: Codes) -> bool:
        if (self.dtype, self.axis, self.block_size) != (other.dtype, other.axis, other.block_size):
            return False
        return np.array_equal(self.scale, other.scale) and np.array_equal(self.zero_point, other.zero_point)

    @staticmethod
    def of(quantization: Quantization, dtype: str | None, shape: Shape | None) -> Codes | None:
        """Convert a `Quantization`; `None` if DequantizeLinear can't express it."""
        if quantization.table is not None or dtype not in CODE_OPSETS:
            return None
        try:
            scale, zero = np.broadcast_arrays(np.asarray(quantization.scale), np.asarray(quantization.zero_point))
        except ValueError:
            return None
        with np.errstate(all="ignore"):
            scale, codes = scale.astype(np.float32), zero.astype(np.int64).astype(numpy_dtype(dtype))
        if not scale.size or not np.array_equal(codes.astype(np.int64), zero) or (dtype == "int32" and zero.any()):
            return None
        if scale.size == 1:
            return Codes(dtype, scale.reshape(()), codes.reshape(()))
        if not shape or quantization.axis is None or not -len(shape) <= quantization.axis < len(shape):
            return None
        axis, block = quantization.axis % len(shape), quantization.block_size or 0
        sizes = list(shape) if block else [shape[axis]]
        if block and isinstance(length := shape[axis], int):
            sizes[axis] = -(-length // block)
        if element_count(sizes) != scale.size:
            return None
        return Codes(
            dtype, scale.reshape(cast("list[int]", sizes)), codes.reshape(cast("list[int]", sizes)), axis, block
        )


@dataclasses.dataclass(eq=False)
class Operand:
    fact: Fact
    codes: Codes | None = dataclasses.field(default=None, kw_only=True)

    @property
    def shape(self) -> Shape:
        if self.fact.shape is None:
            raise NotConvertibleError("the shape of its input is not known")
        return self.fact.shape

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> str:
        if self.fact.dtype is None:
            raise NotConvertibleError("the element type of its input is not known")
        return self.fact.dtype


@dataclasses.dataclass(eq=False)
class Computed(Operand):
    value: ir.Value
    arrangement: Arrangement = PLAIN
    unflattened: Computed | None = None
    """The image that this value is the flattening of. A dense layer can read that, and reorder its weights instead."""
    deferred_names: tuple[str, str] | None = None
    """The layer and value names for a pending Transpose, which is written only if it turns out to be needed."""

    def with_codes(self, codes: Codes | None, dtype: str | None) -> Computed:
        """The same ONNX value, interpreted with another quantisation and element type."""
        image = self.unflattened and self.unflattened.with_codes(codes, dtype)
        return dataclasses.replace(self, fact=Fact(self.fact.shape, dtype), codes=codes, unflattened=image)


@dataclasses.dataclass(eq=False)
class Const(Operand):
    """A constant whose elements, or codes, `load` reads. They are not cached, so memory holds one weight at a time."""

    load: Callable[[], Array]
    name: str = ""
    cost: int = 1
    """How many operations `load` runs."""
    derived: dict[Hashable, Const] = dataclasses.field(default_factory=dict)
    """The constants derived from this one, cached so that a shared weight stays shared."""

    @staticmethod
    def of(values: object, dtype: str, shape: Sequence[int] | None = None) -> Const:
        with np.errstate(all="ignore"):
            array = np.asarray(values).astype(numpy_dtype(dtype))
        array = array if shape is None else array.reshape(shape)
        return Const(Fact(array.shape, dtype), lambda: array)

    @staticmethod
    def zeros(fact: Fact) -> Const:
        sizes = cast("tuple[int, ...]", fact.shape)
        return Const(Fact(sizes, fact.dtype), lambda: np.zeros(sizes, numpy_dtype(fact.dtype or "float32")))

    @staticmethod
    def of_tensor(tensor: Tensor, name: str, dtype: str | None, is_real: bool) -> Const:
        """A weight as a constant: its real numbers with `is_real`, and otherwise its elements as they are stored."""
        if tensor.data is None or tensor.size is None:
            raise NotConvertibleError(f"its {tensor.label} has no values")
        fact, quantization = Fact(tensor.shape, dtype or tensor.dtype), tensor.quantization
        if is_real and quantization and tensor.data.is_coded_on_loading:
            return Const._coded(tensor, quantization, name, fact)
        if is_real and quantization and tensor.size and tensor.data.follows_quantization:
            codes = Codes.of(quantization, tensor.dtype, tensor.shape)
            if codes and fact.dtype == "float32":
                return Const(fact, tensor.numpy, name, codes=codes)
        read, wanted = tensor.dequantized if is_real else tensor.numpy, numpy_dtype(fact.dtype or "float32")

        def load() -> Array:
            with np.errstate(over="ignore"):  # a float64 weight that is too large for float32, which `check` warns of
                return read().astype(wanted, copy=False)

        return Const(fact, load, name)

    @staticmethod
    def _coded(tensor: Tensor, quantization: Quantization, name: str, fact: Fact) -> Const:
        """A weight that is stored as real numbers, quantised as its runtime does on loading."""
        dtype = f"{'' if quantization.signed else 'u'}int{quantization.bits}"
        # Codes that DequantizeLinear does not accept, such as a 64-bit bias, are turned back into real numbers.
        codes = Codes.of(quantization, dtype if dtype in CODE_OPSETS else "int32", tensor.shape)
        if codes is None or not (codes.scale > 0).all():
            raise NotConvertibleError(f"ONNX can't express how its {tensor.label} is quantised")
        along = [-1 if axis == codes.axis else 1 for axis in range(len(tensor.shape or ()))]
        scale, zero = codes.scale.reshape(along), codes.zero_point.reshape(along)

        def rounded() -> Array:
            with np.errstate(all="ignore"):
                steps = np.nan_to_num(np.rint(tensor.numpy().astype(np.float32) / scale)).astype(np.float64)
            low, high = map(float, quantization.code_range)
            clipped: Array = np.clip(steps + zero, low, high)
            return clipped

        if codes.dtype == dtype and fact.dtype == "float32":
            return Const(fact, lambda: rounded().astype(numpy_dtype(dtype)), name, codes=codes)
        return Const(fact, lambda: ((rounded() - zero) * scale).astype(numpy_dtype(fact.dtype or "float32")), name)

    @property
    def sizes(self) -> tuple[int, ...]:
        return cast("tuple[int, ...]", self.fact.shape)

    def _derive(
        self, key: Hashable, sizes: tuple[int, ...], change: Callable[[Array], Array], codes: Codes | None
    ) -> Const:
        if key not in self.derived:
            fact = Fact(sizes, self.fact.dtype)
            self.derived[key] = Const(fact, lambda: change(self.load()), self.name, self.cost + 1, codes=codes)
        return self.derived[key]

    def unsigned(self) -> Const:
        """The same real numbers, with int8 codes shifted to uint8."""
        if self.codes is None or self.codes.dtype != "int8":
            return self

        def shifted(codes: Array) -> Array:
            return (codes.astype(np.int16) + 128).astype(np.uint8)

        zero_point = np.asarray(shifted(self.codes.zero_point))
        codes = self.codes._replace(dtype="uint8", scale=self.codes.scale.copy(), zero_point=zero_point)
        return self._derive("unsigned", self.sizes, shifted, codes)

    def transposed(self, order: Sequence[int]) -> Const:
        if list(order) == sorted(order):
            return self
        codes = self.codes
        if codes and codes.axis is not None:
            scale, zero = (part.transpose(order) if codes.block_size else part for part in codes[1:3])
            codes = codes._replace(scale=scale, zero_point=zero, axis=list(order).index(codes.axis))
        sizes = tuple(self.sizes[axis] for axis in order)
        return self._derive(("order", *order), sizes, lambda array: array.transpose(order), codes)

    def reshaped(self, sizes: tuple[int, ...]) -> Const | None:
        """The constant in another shape; `None` if its scales would no longer lie along one axis."""
        if sizes == self.sizes:
            return self
        codes = self.codes
        if codes and codes.axis is not None:
            before, length = math.prod(self.sizes[: codes.axis]), self.sizes[codes.axis]
            # The new axis may also span axes after the old one, or before it: each scale is then repeated.
            fitting = (
                (axis, before // outer, size * outer // (before * length))
                for axis, size in enumerate(sizes)
                if (outer := math.prod(sizes[:axis])) and before % outer == 0 and size * outer % (before * length) == 0
            )
            if codes.block_size or (found := next(fitting, None)) is None:
                return None
            axis, tiles, repeats = found
            scale, zero = (np.tile(np.repeat(part, repeats), tiles) for part in codes[1:3])
            codes = codes._replace(scale=scale, zero_point=zero, axis=axis)
        return self._derive(("shape", *sizes), sizes, lambda array: array.reshape(sizes), codes)


def onnx_type(dtype: str | None) -> ir.DataType:
    try:
        return ir.DataType.STRING if dtype == "string" else ir.DataType.from_numpy(numpy_dtype(dtype or "?type"))
    except (AttributeError, TypeError):
        raise NotConvertibleError(f"ONNX has no element type for {dtype or 'its values'}") from None
