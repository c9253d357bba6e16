"""ATen's arithmetic, reductions and indexing against PyTorch itself, over combinations of arguments."""

import itertools

import numpy as np
import pytest

from tests.aten.calling import call
from tests.aten.test_tensors import CASES, MASK, X

torch = pytest.importorskip("torch")


def _as_torch(argument):
    if isinstance(argument, list):
        return [_as_torch(item) for item in argument]
    return torch.from_numpy(argument.copy()) if isinstance(argument, np.ndarray) else argument


def agrees(op, *arguments, **keywords):
    results = getattr(torch.ops.aten, op)(*map(_as_torch, arguments), **keywords)
    count = len(results) if isinstance(results, list) else None
    expected = results if isinstance(results, list | tuple) else [results]
    call(op, *arguments, count=count, **keywords).check(*expected)


OPERANDS = [
    *(np.array([1, 0, 1], dtype) for dtype in ("bool", "int32", "int64", "float32", "float64")),
    *(np.array(2, dtype) for dtype in ("int32", "int64", "float32", "float64")),
    *(True, 2, 2.5),
]


@pytest.mark.parametrize("op", ["add", "mul", "div", "lt", "where"])
def test_types_are_promoted_alike(op):
    condition = [np.array([True, False, True])] if op == "where" else []
    for left, right in itertools.product(OPERANDS[:-3], OPERANDS):
        agrees(op, *condition, left, right)


@pytest.mark.parametrize("op", ["sum", "mean", "amax", "any", "logsumexp", "var", "std_mean", "frobenius_norm"])
def test_reductions_take_the_same_axes(op):
    for dims, keepdim in itertools.product(([0], [-1], [0, 2]), (False, True)):
        agrees(op, X, dims, keepdim=keepdim)


def test_tensors_of_indices_place_their_axes_alike():
    choices = None, np.array([1, 0]), np.array([[0], [1]])
    x = np.arange(48, dtype="float32").reshape(2, 3, 4, 2)
    masks = [MASK[..., 0]], [None, MASK[0]], [np.array([True, False]), None, np.array([3, 1])]
    for indices in (*map(list, itertools.product(choices, repeat=3)), *masks):
        if any(index is not None for index in indices):
            agrees("index", x, indices)
            picked = torch.ops.aten.index(_as_torch(x), _as_torch(indices)).numpy()
            agrees("index_put", x, indices, -picked[0], True)


def test_slices_take_the_same_elements():
    for start, end, step in itertools.product((None, -9, -3, 1), (None, -1, 0, 3, 9), (1, 2)):
        agrees("slice", X, 2, start, end, step)
        agrees("slice_scatter", X, -X[..., start:end:step], 2, start, end, step)


_SPELLED_AS_IN_FILES = ("to", "_to_copy", "_cast_Long", "tensor", "scatter_reduce", "size")
"""Their cases pass arguments as a file does, and not as Python must."""
_CALLABLE = [case for case in CASES if case.id not in _SPELLED_AS_IN_FILES and "dtype" not in case.values[2]]


@pytest.mark.parametrize(("op", "arguments", "keywords", "expected"), _CALLABLE)
def test_the_cases_for_numpy_hold_in_torch(op, arguments, keywords, expected):
    agrees(op, *arguments, **keywords)
