"""The diagonals, bands and factors of matrices."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.dialects.tensorflow.lower.indexing import diagonal_matrix, set_diagonal
from netloupe.dialects.tensorflow.operands import listed, single_number
from netloupe.formats.tensorflow.lower.settings import all_inputs
from netloupe.formats.tensorflow.lower.shapes_only import gives
from netloupe.model import Fact, Shape
from netloupe.ops import Binary, Builder, Flatten, Gather, Layer, Slot, Unary, UnknownShapeError, Unsqueeze, Where
from netloupe.ops.compose import cast, positions, reshape
from netloupe.ops.dims import equals, product, total
from netloupe.ops.op import like
from netloupe.ops.shapes import broadcast, size_along
from netloupe.rules import Lowerings

lowers = Lowerings()


_OTHER_DIAGONALS = "it works on other diagonals than the main one"


def _is_main(layer: Layer, index: int) -> bool:
    """Whether the input that numbers the diagonals, if there is one, names only the main one."""
    layer.ignore("align")  # only affects diagonals that differ in length
    numbers = layer.optional_input(index)
    return numbers is None or set(listed(numbers) or [None]) == {0}


@lowers("diag")
def diag(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    return reshape(graph, diagonal_matrix(graph, graph.add(Flatten(), x)), x.known_shape * 2)


def _main_diagonal(graph: Builder, x: Slot) -> Slot:
    rows, columns = size_along(x.known_shape, -2), size_along(x.known_shape, -1)
    if not (isinstance(rows, int) and isinstance(columns, int)) and not equals(rows, columns):
        return graph.opaque(
            "it is not known which side of its matrices is shorter", [x], Fact((*x.known_shape[:-2], None), x.dtype)
        )[0]
    count = min(rows, columns) if isinstance(rows, int) and isinstance(columns, int) else rows
    places = graph.binary("mul", positions(graph, count), graph.scalar(total((columns, 1)), "int64"))
    return graph.add(Gather(-1), graph.add(Flatten(-2, -1), x), places)


@lowers("diag_part")
def diag_part(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    half = x.known_shape[: x.rank // 2]
    return reshape(graph, _main_diagonal(graph, reshape(graph, x, (product(half),) * 2)), half)


@lowers("matrix_diag")
def matrix_diag(layer: Layer, graph: Builder) -> Slot:
    """MatrixDiag. Later versions also take the diagonals' numbers, the result's size and a padding value."""
    x, settings = layer.input(0), all_inputs(layer, 2)
    if not _is_main(layer, 1) or list(map(single_number, settings)) not in ([], [-1, -1, 0]):
        raise UnknownShapeError(f"{_OTHER_DIAGONALS}, or pads it")
    return diagonal_matrix(graph, x)


@lowers("matrix_diag_part")
def matrix_diag_part(layer: Layer, graph: Builder) -> Slot:
    layer.optional_input(2)  # pads the shorter of several diagonals
    if not _is_main(layer, 1):
        raise UnknownShapeError(_OTHER_DIAGONALS)
    return _main_diagonal(graph, layer.input(0))


@lowers("matrix_set_diag")
def matrix_set_diag(layer: Layer, graph: Builder) -> Slot:
    x, diagonal = layer.input(0), layer.input(1)
    if not _is_main(layer, 2):
        return graph.opaque(_OTHER_DIAGONALS, [x, diagonal], like(x.fact))[0]
    return set_diagonal(graph, x, diagonal)


@lowers("band")
def band(layer: Layer, graph: Builder) -> Slot:
    """MatrixBandPart, in which a negative bound keeps the whole triangle on that side."""
    x = layer.input(0)
    rows, columns = (positions(graph, size_along(x.known_shape, axis)) for axis in (-2, -1))
    below = graph.binary("sub", graph.add(Unsqueeze((1,)), rows), columns)
    sides = []
    for index, distance in ((1, below), (2, graph.add(Unary("neg"), below))):
        bound = cast(graph, layer.input(index), "int64")
        sides.append(graph.binary("or", graph.binary("less", bound, 0), graph.binary("less_equal", distance, bound)))
    return graph.add(Where(), graph.add(Binary("and"), *sides), x, graph.scalar(0, x.dtype))


@lowers("factorization")
def factorization(layer: Layer, graph: Builder) -> Sequence[Slot]:
    shape = layer.input(0).known_shape
    batch, rows, columns = shape[:-2], size_along(shape, -2), size_along(shape, -1)
    short = (
        min(rows, columns)
        if isinstance(rows, int) and isinstance(columns, int)
        else rows
        if equals(rows, columns)
        else None
    )
    left, right = (rows, columns) if layer.flag("full_matrices") else (short, short)
    shapes: list[Shape | None] = [batch]
    if layer.op == "MatrixTriangularSolve":
        sides = layer.input(1).known_shape
        shapes = [(*(broadcast([batch, sides[:-2]]) or ()), *sides[-2:])]
    elif layer.op == "Qr":
        shapes = [(*batch, rows, left), (*batch, left, columns)]
    elif layer.op == "Svd":
        vectors = [(*batch, rows, left), (*batch, columns, right)] if layer.flag("compute_uv") else [None]
        shapes = [(*batch, short), *vectors]
    elif layer.op == "SelfAdjointEigV2":
        shapes = [shape[:-1], shape if layer.flag("compute_v") else None]
    return gives(layer, graph, "it factors matrices", *shapes)
