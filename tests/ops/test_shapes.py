"""The operations' shapes and MACs, against NumPy."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from netloupe import ops
from netloupe.dialects.tensorflow.slicing import strided_slice
from netloupe.model import Fact
from netloupe.ops import Builder, ShapeError, Slot, Window
from netloupe.ops.shapes import broadcast

shapes = arrays.array_shapes(min_dims=0, max_dims=4, max_side=3)


def infer(op, *shapes):
    return op.infer(*map(Fact, shapes))


def shape_of(op, *shapes):
    return infer(op, *shapes).outputs[0].shape


def agree(ours, numpys):
    try:
        expected = np.shape(numpys())
    except (ValueError, IndexError):
        with pytest.raises(ShapeError):
            ours()
    else:
        assert ours() == expected


@given(shapes, shapes)
def test_broadcast(a, b):
    agree(lambda: broadcast([a, b]), lambda: np.empty(a, bool) | np.empty(b, bool))


@given(shapes, shapes)
def test_matmul(a, b):
    agree(lambda: shape_of(ops.MatMul(), a, b), lambda: np.ones(a) @ np.ones(b))


@given(shapes, shapes)
def test_macs_are_the_sum_of_a_product_of_ones(a, b):
    a, b = (*a, 2, 3), (3, math.prod(b))
    assert (
        infer(ops.MatMul(), a, b).macs
        == infer(ops.Einsum("...ij,jk->...ik"), a, b).macs
        == (np.ones(a) @ np.ones(b)).sum()
    )


@given(shapes, st.lists(st.sampled_from([-1, 1, 2, 3, 6]), max_size=3))
def test_reshape(shape, target):
    agree(lambda: shape_of(ops.Reshape(tuple(target)), shape), lambda: np.empty(shape).reshape(target))


@given(shapes, shapes, st.integers(-3, 3))
def test_concat(a, b, axis):
    agree(lambda: shape_of(ops.Concat(axis), a, b), lambda: np.concatenate([np.empty(a), np.empty(b)], axis))


@given(st.integers(0, 9), st.integers(-12, 12), st.integers(-12, 12), st.sampled_from([-2, -1, 1, 3]))
def test_strided_slice(size, begin, end, step):
    ranges = [(0, 0, 1), (0, 0, 1), (1, 2, 1), (begin, end, step)]
    ours = strided_slice(
        Builder(1), Slot("input", 0, Fact((5, 2, size))), ranges, new_axis_mask=1, ellipsis_mask=2, shrink_mask=4
    )
    assert ours.shape == np.empty((5, 2, size))[None, ..., 1, begin:end:step].shape


@given(st.integers(1, 20), st.integers(1, 5), st.integers(1, 4), st.integers(1, 3), st.integers(0, 2))
def test_window_output(size, kernel, stride, dilation, pad):
    window = Window(kernel, stride, dilation, pad, pad)
    view = np.lib.stride_tricks.sliding_window_view
    agree(lambda: (window.output_size(size),), lambda: view(np.empty(size + 2 * pad), window.reach)[::stride, 0])


@given(st.integers(1, 20), st.integers(1, 5), st.integers(1, 4))
def test_same_padding_in_numbers_gives_the_same_output(size, kernel, stride):
    window = Window(kernel, stride, same="upper").with_explicit_padding(size)
    assert window.output_size(size) == math.ceil(size / stride)
    assert window.pad_after - window.pad_before in (0, 1)


def test_symbols_survive_where_they_are_certain():
    assert shape_of(ops.Reshape(("n", -1)), ("n", 4, 6)) == ("n", 24)
    assert shape_of(ops.Reshape((-1, 24)), ("n", 4, 6)) == ("n", 24)
    assert shape_of(ops.Reshape((-1, 6)), ("n", 4, 6)) == ("4*n", 6)
    assert shape_of(ops.Reshape((0, -1), copies_zeros=True), (None, 4, 6)) == (None, 24)
    assert broadcast([("n", 1), (3,)]) == ("n", 3)
    assert broadcast([("n",), ("m",)]) == (None,)
    assert shape_of(ops.Concat(0), ("N", 3), ("N", 3)) == ("2*N", 3)
