"""The StableHLO operators that the interpreter can't run, against their definitions in NumPy."""

import numpy as np
import pytest

from tests.convert.running import convert, run
from tests.tflite.builders import File, noise

X, Y = noise(2, 3, 4), noise(4, 2, 5)
ONE, NINE = np.int32(1), np.int32(9)


def updated():
    result = X.copy()
    result[1:, 1:3, 2:] = X[:1, :2, :2]
    return result


def convolved():
    """Batch, width, channels; with a kernel of width, output, input that is reversed, over an input with gaps."""
    spread = np.zeros((2, 7, 4), np.float32)
    spread[:, 2::2] = X
    return np.stack([np.einsum("nwc,woc->on", spread[:, i : i + 3], KERNEL[::-1]) for i in (0, 2, 4)], axis=-1)


KERNEL = noise(3, 5, 4)
CONVOLUTION = {
    "input_feature_dimension": 2,
    "input_spatial_dimensions": [1],
    "kernel_input_feature_dimension": 2,
    "kernel_output_feature_dimension": 1,
    "kernel_spatial_dimensions": [0],
    "output_batch_dimension": 1,
    "output_spatial_dimensions": [2],
    "window_strides": [2],
    "padding": [2, 0],
    "lhs_dilation": [2],
    "window_reversal": [True],
}
DOT = {"lhs_batching_dimensions": [0], "rhs_batching_dimensions": [1]}
DOT |= {"lhs_contracting_dimensions": [2], "rhs_contracting_dimensions": [0]}
SLICE = {"start_indices": [0, 1, 0], "limit_indices": [2, 3, 4], "strides": [1, 1, 3]}
CASES = {
    "CONVOLUTION": ([X, KERNEL], CONVOLUTION, convolved()),
    "DOT_GENERAL": ([X, Y], DOT, np.einsum("bik,kbj->bij", X, Y)),
    "SLICE": ([X], SLICE, X[:, 1:, ::3]),
    "DYNAMIC_SLICE": ([X, ONE, -ONE, NINE], {"slice_sizes": [1, 2, 2]}, X[1:, :2, 2:]),
    "DYNAMIC_UPDATE_SLICE": ([X, X[:1, :2, :2], ONE, ONE, NINE], {}, updated()),
    "TRANSPOSE": ([X], {"permutation": [2, 0, 1]}, X.transpose(2, 0, 1)),
    "RESHAPE": ([X], {}, X.reshape(6, 4)),
    "BROADCAST_IN_DIM": ([X[0]], {"broadcast_dimensions": [2, 0]}, np.stack([X[0].T] * 2, axis=1)),
    "IOTA": ([], {"iota_dimension": 1}, np.indices((2, 3, 4), np.float32)[1]),
    "CONCATENATE": ([X, -X], {"dimension": 1}, np.hstack([X, -X])),
    "REDUCE": ([X, np.float32(0.5)], {"dimensions": [0, 2], "body_subgraph_index": 1}, X.max((0, 2), initial=0.5)),
    "CLAMP": ([np.float32(-0.5), X, np.float32(0.25)], {}, X.clip(-0.5, 0.25)),
    "COMPARE": ([X, -X], {"comparison_direction": 3}, X > -X),
    "SELECT": ([X > 0, X, 2 * X], {}, np.where(X > 0, X, 2 * X)),
    "REMAINDER": ([X, X[::-1]], {}, np.fmod(X, X[::-1])),
    "CBRT": ([X], {}, np.cbrt(X)),
    "CONVERT": ([3 * X], {}, (3 * X).astype(np.int32)),
    "OR": ([np.int32([5, -8]), np.int32([3, 1])], {}, np.int32([7, -7])),
}


@pytest.mark.parametrize("name", CASES)
def test_an_operator(name):
    (arrays, options, expected), file = CASES[name], File()
    net, body = file.main, file.subgraph("body")
    body.returns(body.op("STABLEHLO_MAXIMUM", [body.input("a", ()), body.input("b", ())]))
    inputs = [net.input(f"x{index}", array.shape, array.dtype.name) for index, array in enumerate(arrays)]
    is_stated = name in ("RESHAPE", "BROADCAST_IN_DIM", "IOTA")
    output = net.tensor("y", expected.shape if is_stated else None, expected.dtype.name)
    table = "Stablehlo" + name.title().replace("_", "") if options else None
    model = net.returns(net.op(f"STABLEHLO_{name}", inputs, output, table, **options)).load()
    assert model.graph.outputs[0].shape == expected.shape
    np.testing.assert_allclose(run(convert(model), *map(np.array, arrays))[0], expected, rtol=1e-4, atol=1e-5)
