"""Each built-in layer against Keras 3 and Keras 2 themselves. Install keras, tf_keras and tensorflow to run it."""

import importlib.util
import re

import numpy as np
import pytest

from tests.keras.comparing import assert_agrees, assert_implies_weights, build, results_of, saved_files
from tests.keras.function_cases import INPUTS, KERAS_2, KERAS_3
from tests.keras.layer_cases import CASES, SHAPES_ONLY

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("tensorflow"), reason="needs TensorFlow")


@pytest.mark.parametrize("package", ["keras", "tf_keras"])
@pytest.mark.parametrize("name", CASES)
def test_layer(package, name, tmp_path):
    keras = pytest.importorskip(package)
    specs, function = CASES[name]
    try:
        model, arrays = build(keras, specs, lambda *inputs: function(keras, *inputs))
        expected = results_of(model, arrays)
    except Exception as error:
        pytest.skip(f"{package} can't run it: {error!r:.100}")
    for path in saved_files(model, tmp_path):
        # TensorFlow looks the weights of a cubic resize up in a table.
        tolerance = 2e-3 if "bicubic" in name else 1e-4
        assert_agrees(path, model, arrays, expected, converts=name not in SHAPES_ONLY, tolerance=tolerance)
    assert_implies_weights(tmp_path, model)


@pytest.mark.parametrize(
    ("package", "expression"),
    [(package, each.strip()) for package, cases in (("keras", KERAS_3), ("tf_keras", KERAS_2)) for each in cases],
)
def test_function(package, expression, tmp_path):
    keras = pytest.importorskip(package)
    kernel = np.random.default_rng(1).normal(size=(2, 3, 4, 3)).astype("float32")
    names = [name for name in INPUTS if re.search(rf"(?<![\w'.]){name}\b(?!')", expression)]
    scope = {"keras": keras, "ops": getattr(keras, "ops", None), "tf": pytest.importorskip("tensorflow"), "np": np}

    def function(*inputs):
        return eval(expression, {**scope, "kernel": kernel, **dict(zip(names, inputs, strict=True))})

    try:
        model, arrays = build(keras, [INPUTS[name] for name in names], function)
        expected = results_of(model, arrays)
    except Exception as error:
        pytest.skip(f"{package} can't run it: {error!r:.100}")
    for path in saved_files(model, tmp_path):
        assert_agrees(path, model, arrays, expected)
