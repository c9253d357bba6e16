"""A table that one model resizes while it runs, against the result that a converter has stored."""

import numpy as np
import onnxruntime
import pytest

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
def test_it_is_the_same_as_onnx_runtimes_result_and_as_that_of_no_other_settings(size):
    table, zeros = noise(1, 4, *size), {"x": np.zeros(IMAGE, np.float32)}
    models = [resizing(table, settings) for settings in SETTINGS]
    results = [onnxruntime.InferenceSession(model).run(None, zeros)[0] for model in models]
    for model, own in zip(models, results, strict=True):
        verdicts = [diff(model, net(("Add", "x", result))).verdict for result in results]
        assert verdicts == ["same" if np.allclose(own, result, atol=1e-5) else "different" for result in results]
