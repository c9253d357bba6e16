"""A table that one model works out while it runs, against the result that a converter has stored."""

import numpy as np
import onnxruntime
import pytest

from tests.diff.test_decompositions import across_formats
from tests.diff.test_verdicts import IMAGE, diff, net
from tests.tflite.builders import noise

SETTINGS = [
    {"mode": mode, "coordinate_transformation_mode": coordinates}
    for mode in ("nearest", "linear", "cubic")
    for coordinates in ("half_pixel", "asymmetric", "align_corners")
] + [{"mode": "cubic", "cubic_coeff_a": -0.5, "exclude_outside": 1}]


def resizing(table, settings):
    return net(("Resize", table, "", "", list(IMAGE), settings), ("Add", "x", 0))


@pytest.mark.parametrize("size", [(4, 3), (11, 9)])
def test_a_resized_table_is_onnx_runtimes_result_and_that_of_no_other_settings(size):
    table, zeros = noise(1, 4, *size), {"x": np.zeros(IMAGE, np.float32)}
    models = [resizing(table, settings) for settings in SETTINGS]
    results = [onnxruntime.InferenceSession(model).run(None, zeros)[0] for model in models]
    for model, own in zip(models, results, strict=True):
        verdicts = [diff(model, net(("Add", "x", result))).verdict for result in results]
        assert verdicts == ["same" if np.allclose(own, result, atol=1e-5) else "different" for result in results]


TABLE, MATRIX = noise(6, 64), noise(64, 6)


def multiplying(matrix):
    return net(("Cast", matrix, {"to": 1}), ("MatMul", TABLE, 0), ("Add", "x", 1))


@pytest.mark.parametrize(("edit", "verdict"), [(0, "same"), (0.01, "different")])
def test_a_product_of_constants_is_its_result(edit, verdict):
    edited = MATRIX.copy()
    edited[5, 2] += edit
    pair = multiplying(MATRIX), net(("Add", "x", TABLE @ edited))
    assert [across_formats(*each).verdict for each in (pair, pair[::-1])] == [verdict] * 2


def test_a_product_of_rounded_constants_is_not_checked():
    assert (
        across_formats(multiplying(MATRIX.astype(np.float16)), net(("Add", "x", TABLE @ MATRIX))).verdict == "unchecked"
    )
