"""A weight, or something computed from weights alone. Its values are read only when they are compared."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

from msgspec import Struct
from msgspec.structs import replace

from netloupe import ops
from netloupe.analysis.diff.elements.moves import MOVES, RESHAPES, Sizes, known_sizes
from netloupe.analysis.diff.result import IncomparableError
from netloupe.model import Fact, Shape, Tensor
from netloupe.model.shape import element_count
from netloupe.ops.pointwise import BinaryFunction
from netloupe.ops.shapes import broadcast

if TYPE_CHECKING:
    from netloupe.analysis.diff.numbers.distance import Distance
    from netloupe.analysis.diff.numbers.storage import Numbers

NO_VALUES = "there are no values on one side or both. Is a weight file missing?"
MISFIT = "their values do not fit their layers"
MAX_LOADED_ELEMENTS = 2**28
"""Most elements of a constant that must be reordered or folded. One that is compared as stored may have any size."""
_MAX_COST = 256
_MAX_MACS = 2**29
_MAX_CALCULATED = 2**14
_MAX_GROWTH = 2**22
"""Most elements by which a constant may be larger than its operands, since a few bytes can ask for any size."""
_COMPUTABLE = (
    *MOVES,
    *(ops.Concat, ops.Pad, ops.Gather, ops.Cast, ops.Quantize, ops.Dequantize, ops.Where, ops.Range),
    *(ops.Binary, ops.Unary, ops.Activation, ops.Clip, ops.Reduce),
    *(ops.GatherElements, ops.GatherND, ops.CumSum),
)


class Constant(Struct, eq=False):
    """A lazy constant: a stored `tensor`, an output of `op` on other constants, or precomputed `numbers`."""

    shape: Shape | None
    tensor: Tensor | None = None
    is_real: bool = True
    """Whether a quantised tensor is dequantised when it is read."""
    op: ops.Op | None = None
    operands: Sequence[Constant | None] = ()
    output: int = 0
    cost: int = 1
    """The number of operations needed to compute the values."""
    compared: tuple[Constant, Distance] | None = None
    """Caches the last comparison and its result, since many layers may share one weight."""
    numbers: Numbers | None = None
    """The precomputed values, which replace a long chain of operations."""
    precision: float = 0.0
    """The relative error that `op` may add to the errors of its operands."""
    is_mask: bool = False
    """Whether this is an attention mask that is added to the scores, so that reports can call it a mask."""

    @property
    def size(self) -> int | None:
        return element_count(self.shape)

    @property
    def has_values(self) -> bool:
        if self.numbers:
            return True
        if self.op is None:
            return self.tensor is not None and self.tensor.data is not None and self.tensor.size is not None
        return all(operand is None or operand.has_values for operand in self.operands)

    @property
    def main_tensor(self) -> Tensor | None:
        """The largest stored tensor that the constant is computed from."""
        is_indexed = isinstance(self.op, ops.Gather | ops.GatherElements | ops.GatherND)
        parts = self.operands[:1] if is_indexed else self.operands
        tensors = [self.tensor, *(part.main_tensor for part in parts if part)]
        return max(filter(None, tensors), key=lambda tensor: tensor.size or 0, default=None)

    def load(self) -> Numbers:
        from netloupe.analysis.diff.numbers.arrays import load

        if not self.has_values:
            raise IncomparableError(NO_VALUES)
        return load(self)

    def scalar(self) -> float | None:
        """The value of a one-element constant. `None` for other sizes, or if the value is unknown."""
        if self.size != 1:
            return None
        try:
            return float(self.op.values[0] if isinstance(self.op, ops.Constant) else self.load().array.item())  # type: ignore[arg-type]
        except (IncomparableError, TypeError, ValueError):
            return None

    def only_value(self) -> float | None:
        """The value that all elements share. `None` if they differ or are unknown."""
        if self.size == 1 or not self.size:
            return self.scalar()
        if isinstance(self.op, MOVES) and (source := self.operands[0]):
            return source.only_value()
        try:
            array = self.load().array
            return float(array.flat[0]) if (array == array.flat[0]).all() else None
        except (IncomparableError, TypeError, ValueError):
            return None

    @property
    def sizes(self) -> Sizes:
        if self.size is None:
            raise IncomparableError(NO_VALUES)
        return cast("Sizes", self.shape)

    def reshaped(self, shape: Sequence[int]) -> Constant:
        shape = tuple(shape)
        if shape == self.shape:
            return self
        if math.prod(shape) != self.size:
            raise IncomparableError("their sizes do not fit their layers" if self.size else NO_VALUES)
        if self.op is None or isinstance(self.op, RESHAPES):
            return replace(self, shape=shape, compared=None)
        return self.moved(ops.Reshape(shape), shape)

    def transposed(self, order: Sequence[int]) -> Constant:
        sizes = self.sizes
        long_axes = [axis for axis in order if sizes[axis] != 1]
        shape = tuple(sizes[axis] for axis in order)
        return (
            self.reshaped(shape) if long_axes == sorted(long_axes) else self.moved(ops.Transpose(tuple(order)), shape)
        )

    def expanded(self, shape: Sequence[int]) -> Constant:
        return self if tuple(shape) == self.shape else self.moved(ops.Expand(tuple(shape)), tuple(shape))

    def moved(self, op: ops.Op, shape: Sizes) -> Constant:
        return Constant(shape, None, True, op, (self,), 0, self.cost + 1)

    def along(self, axis: int, rank: int) -> Constant:
        """Reshapes a vector so that it broadcasts along `axis` of a tensor of this rank."""
        return self.reshaped([math.prod(self.sizes) if each == axis % rank else 1 for each in range(rank)])


def number(value: float, dtype: str = "float64") -> Constant:
    return Constant((), op=ops.Constant((value,), (), dtype))


def arithmetic(function: BinaryFunction, left: Constant, right: Constant) -> Constant:
    try:
        shape = broadcast([left.sizes, right.sizes])
    except ops.ShapeError:
        raise IncomparableError("their sizes do not fit together") from None
    return Constant(shape, None, True, ops.Binary(function), (left, right), 0, left.cost + right.cost + 1)


def concatenated(parts: Sequence[Constant], axis: int) -> Constant:
    shape = list(parts[0].sizes)
    shape[axis] = sum(part.sizes[axis] for part in parts)
    return Constant(tuple(shape), None, True, ops.Concat(axis), parts, 0, 1 + sum(part.cost for part in parts))


def matrix_product(left: Constant, right: Constant) -> Constant | None:
    """The lazy product of two constant matrices. `None` if computing it would cost too much."""
    inferred, cost = ops.MatMul().infer(Fact(left.sizes), Fact(right.sizes)), left.cost + right.cost + 1
    product = Constant(inferred.outputs[0].shape, None, True, ops.MatMul(), (left, right), 0, cost)
    is_small = isinstance(inferred.macs, int) and inferred.macs <= _MAX_MACS and (product.size or 0) <= _MAX_GROWTH
    return product if is_small and cost <= _MAX_COST else None


def computed(op: ops.Op, operands: Sequence[Constant | None], shapes: Sequence[Shape | None]) -> list[Constant] | None:
    """Folds an operation on constants into lazy constants. `None` if it must stay an operation in the graph."""
    if isinstance(op, ops.Constant):
        return [Constant(op.shape, op=op)] if all(isinstance(item, int | float) for item in op.values) else None
    given = [operand for operand in operands if operand]
    cost = 1 + sum(operand.cost for operand in given)
    if not _is_computable(op) or cost > _MAX_COST:
        return None
    if all(operand.has_values for operand in given):
        sizes = [known_sizes(shape) for shape in (*shapes, *(operand.shape for operand in given))]
        allowed = _MAX_GROWTH + sum(operand.size or 0 for operand in given)
        if None in sizes or sum(element_count(shape) or 0 for shape in shapes) > allowed:
            return None
        if isinstance(op, RESHAPES):
            return [given[0].reshaped(sizes[0] or ())]
    results = [Constant(shape, None, True, op, operands, output, cost) for output, shape in enumerate(shapes)]
    return list(map(_calculated, results)) if cost > _MAX_COST // 4 else results


def _is_computable(op: ops.Op) -> bool:
    if isinstance(op, ops.OnnxOp):
        return op.name in ("Trilu", "ScatterND") and dict(op.attributes).get("reduction", "none") == "none"
    if isinstance(op, ops.Resize):
        return not op.antialias
    if isinstance(op, ops.Pad):
        return op.mode == "constant"
    return isinstance(op, _COMPUTABLE) and not getattr(op, "batch_axes", 0)


def _calculated(constant: Constant) -> Constant:
    """Evaluates a small constant now, so that a mask built in many steps stays within the cost limit for folding."""
    if constant.size is None or constant.size > _MAX_CALCULATED:
        return constant
    try:
        return Constant(constant.shape, numbers=constant.load())
    except IncomparableError:
        return constant
