"""The elements of small values, against NumPy."""

import numpy as np
import pytest

from netloupe import ops
from netloupe.model import Fact
from netloupe.ops import Builder, Slot

X = np.arange(-11, 13).reshape(2, 3, 4)
ROW = np.array([3, -2, 5, 7])


def folded(op, *arrays):
    graph = Builder(0)
    slots = [graph.constant(array.ravel().tolist(), str(array.dtype), array.shape) for array in map(np.asarray, arrays)]
    return [np.array(slot.fact.contents).reshape(slot.shape) for slot in graph.add_all(op, *slots)]


@pytest.mark.parametrize(
    ("op", "inputs", "expected"),
    [
        (ops.Binary("sub"), (X, ROW), [X - ROW]),
        (ops.Binary("div"), (X, ROW), [np.trunc(X / ROW)]),
        (ops.Binary("floor_div"), (X, ROW), [X // ROW]),
        (ops.Binary("mod"), (X, ROW), [X % ROW]),
        (ops.Binary("fmod"), (X, ROW), [np.fmod(X, ROW)]),
        (ops.Binary("max"), (X, ROW, 4), [np.maximum(np.maximum(X, ROW), 4)]),
        (ops.Binary("mul"), (np.float32(0.7), np.float32(10)), [np.float32(0.7) * np.float32(10)]),
        (ops.Where(), (X > 0, X, ROW), [np.where(X > 0, X, ROW)]),
        (ops.Cast("int32"), (X / 4,), [(X / 4).astype(np.int32)]),
        (ops.Unary("round"), (X / 2,), [np.round(X / 2)]),
        (ops.Transpose((2, 0, 1)), (X,), [X.transpose(2, 0, 1)]),
        (ops.Concat(-2), (X, X[:, :1]), [np.concatenate([X, X[:, :1]], 1)]),
        (ops.Split(-1, (1, 3)), (X,), np.split(X, [1], -1)),
        (ops.Slice((ops.Span(2, -1, 0, -2), ops.Span(1, 1))), (X,), [X[:, 1:, -1:0:-2]]),
        (ops.Gather(1), (X, [[2, -3]]), [X[:, [[2, -3]]]]),
        (ops.Tile((1, 2, 3)), (X,), [np.tile(X, (1, 2, 3))]),
        (ops.Expand((2, 1)), (ROW,), [np.broadcast_to(ROW, (2, 4))]),
        (ops.Pad(((0, 0), (1, 0), (0, 2)), value=9), (X,), [np.pad(X, ((0, 0), (1, 0), (0, 2)), constant_values=9)]),
        (ops.Reduce("prod", (0, -1)), (X,), [X.prod((0, -1))]),
        (ops.Range(), (7, -4, -3), [np.arange(7, -4, -3)]),
    ],
    ids=lambda value: type(value).__name__ if isinstance(value, ops.Op) else "",
)
def test_elements(op, inputs, expected):
    for ours, theirs in zip(folded(op, *inputs), expected, strict=True):
        assert (ours.shape, ours.tolist()) == (np.shape(theirs), np.asarray(theirs).tolist())


def test_arithmetic_on_a_shape_keeps_its_symbols():
    graph = Builder(1)
    shape = graph.add(ops.ShapeOf(), Slot("input", 0, Fact(("N", 6, None))))
    assert graph.binary("add", shape, shape).fact.contents == ("2*N", 12, None)
    assert graph.binary("div", shape, 2).fact.contents == ("N//2", 3, None)
    assert graph.binary("equal", shape, -1).fact.contents == (False, False, None)
    assert graph.binary("equal", shape, 6).fact.contents == (None, True, None)


@pytest.mark.parametrize(("function", "number"), [("div", 0), ("mul", 2**62), ("pow", 63)])
def test_what_the_type_can_not_hold_is_unknown(function, number):
    graph = Builder(0)
    assert graph.binary(function, graph.scalar(5, "int64"), number).fact.contents is None


def test_whole_numbers_of_a_float_type_divide_as_floats():
    graph = Builder(0)
    assert graph.binary("div", graph.scalar(3, "float32"), 4).fact.contents == (0.75,)
