"""PyTorch's operators on the diagonals and triangles of matrices."""

from __future__ import annotations

from netloupe.dialects.aten.arithmetic import as_tensor, where
from netloupe.dialects.aten.movement import move_axes, pad
from netloupe.dialects.aten.scattering import write_along
from netloupe.dialects.aten.sizes import Size, as_scalar, count_up_to, length_of
from netloupe.model.dtypes import is_integer
from netloupe.ops import Builder, Flatten, Gather, OnnxOp, Slot, Unsqueeze
from netloupe.ops.compose import cast, reshape
from netloupe.ops.op import like
from netloupe.ops.shapes import size_along

_LAST_TWO = -2, -1


def triangle(graph: Builder, x: Slot, diagonal: Size, is_upper: bool) -> Slot:
    """`triu` or `tril`."""
    size_along(x.shape, -2)
    # ONNX Runtime supports Trilu for only a few types.
    wide = cast(graph, x, "int64" if is_integer(x.dtype) else "float32" if x.dtype in ("bool", "bfloat16") else None)
    op = OnnxOp("Trilu", (like(wide.fact),), (("upper", int(is_upper)),), since=14)
    return cast(graph, graph.add(op, wide, as_scalar(graph, diagonal)), x.dtype)


def diagonal_mask(graph: Builder, rows: Size, columns: Size, offset: int = 0) -> Slot:
    on_diagonal = graph.binary("add", graph.add(Unsqueeze((1,)), count_up_to(graph, rows)), offset)
    return graph.binary("equal", on_diagonal, count_up_to(graph, columns))


def _places(graph: Builder, matrices: Slot, offset: int) -> Slot:
    """The indices of a diagonal's elements, after the last two axes are flattened."""
    rows, columns = (length_of(graph, matrices, axis) for axis in _LAST_TWO)
    row, column = max(-offset, 0), max(offset, 0)
    count = graph.binary("min", graph.binary("sub", rows, row), graph.binary("sub", columns, column))
    first = graph.binary("add", graph.binary("mul", columns, row), column)
    return graph.binary("add", graph.binary("mul", count_up_to(graph, count), graph.binary("add", columns, 1)), first)


def diagonal(graph: Builder, x: Slot, offset: int, dims: tuple[int, int]) -> Slot:
    matrices = move_axes(graph, x, dims, _LAST_TWO)
    return graph.add(Gather(-1), graph.add(Flatten(-2, -1), matrices), _places(graph, matrices, offset))


def write_diagonal(graph: Builder, x: Slot, source: Slot, offset: int, dims: tuple[int, int]) -> Slot:
    matrices = move_axes(graph, x, dims, _LAST_TWO)
    written = write_along(graph, graph.add(Flatten(-2, -1), matrices), -1, _places(graph, matrices, offset), source)
    return move_axes(graph, reshape(graph, written, matrices.known_shape), _LAST_TWO, dims)


def embed_diagonal(graph: Builder, x: Slot, offset: int, dims: tuple[int, int]) -> Slot:
    """Square matrices of zeros, with the last axis of `x` on a diagonal."""
    padded = pad(graph, x, (0, abs(offset)))
    side = length_of(graph, padded, -1)
    spread = graph.add(Unsqueeze((-1 if offset >= 0 else -2,)), padded)
    matrices = where(graph, diagonal_mask(graph, side, side, offset), spread, as_tensor(graph, 0, x.dtype))
    return move_axes(graph, matrices, _LAST_TWO, dims)
