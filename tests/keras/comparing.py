"""Building a model with Keras itself, saving it, and holding netloupe to what Keras says of it."""

import contextlib
import warnings

import numpy as np
import pytest

import netloupe
from tests.convert.running import convert, run

BATCH = 2


def values_for(spec, rng):
    """A spec is one sample's shape, or (shape, dtype). Integers are below 5, and include zeros."""
    shape, dtype = spec if isinstance(spec[-1], str) else (spec, "float32")
    if dtype == "padded":  # with steps of zeros at the start, in the middle and at the end
        values = rng.normal(size=(BATCH, *shape)).astype("float32")
        values[0, :2] = values[1, 2] = values[1, -1] = 0
        return values
    if dtype == "float32":
        return rng.normal(size=(BATCH, *shape)).astype(dtype)
    values = rng.integers(0, 5, (BATCH, *shape))
    values.reshape(BATCH, -1)[0, 0], values.reshape(BATCH, -1)[:, 1:2] = 0, 3
    return values.astype(dtype)


def randomise(model, rng):
    for weight in model.weights:
        if "float" in str(weight.dtype):
            values = rng.normal(size=tuple(weight.shape)) * 0.5
            weight.assign(abs(values) + 0.5 if "variance" in weight.name else values)


def build(keras, specs, function):
    """The model, inputs for it, and its outputs."""
    rng = np.random.default_rng(0)
    arrays = [values_for(spec, rng) for spec in specs]
    inputs = [keras.Input(array.shape[1:], dtype=array.dtype.name) for array in arrays]
    outputs = function(*inputs)
    if isinstance(outputs, keras.Model):
        model = outputs
        model(arrays[0])
    else:
        model = keras.Model(inputs, list(outputs) if isinstance(outputs, list | tuple) else outputs)
    randomise(model, rng)
    return model, arrays


def results_of(model, arrays):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        results = model(arrays if len(arrays) > 1 else arrays[0], training=False)
    results = [results[key] for key in sorted(results)] if isinstance(results, dict) else results
    return [np.asarray(each) for each in (results if isinstance(results, list | tuple) else [results])]


def save(model, path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model.save(path)
    return path


def saved_files(model, folder):
    """Keras can't put every model into both formats."""
    paths = []
    for name in ("model.keras", "model.h5"):
        with contextlib.suppress(Exception):
            paths.append(save(model, folder / name))
    if not paths:
        pytest.skip("Keras can't save it")
    return paths


def assert_agrees(path, model, arrays, expected, *, converts=True, tolerance=1e-4, parameters=True):
    opened = netloupe.load(path)
    sized = opened.reread(inputs={value.name: x.shape for value, x in zip(opened.graph.inputs, arrays, strict=True)})
    assert [str(finding) for finding in netloupe.check(sized) if finding.severity != "info"] == []
    assert [value.shape for value in sized.graph.outputs] == [y.shape for y in expected]
    if parameters:
        assert sized.parameters == model.count_params()
    if not converts:
        with pytest.raises(netloupe.ModelError):
            convert(sized)
        return
    assert [value.dtype for value in sized.graph.outputs] == [y.dtype.name for y in expected]
    assert not sized.uncounted
    for got, wanted in zip(run(convert(opened), *arrays), expected, strict=False):
        wanted = wanted.astype("float64")
        scale = np.nanmax(abs(np.where(np.isinf(wanted), 0, wanted)), initial=1e-3)
        np.testing.assert_allclose(got.astype("float64"), wanted, rtol=0, atol=tolerance * scale)


def assert_implies_weights(folder, model):
    """The structure alone gives the number of parameters."""
    path = folder / "structure.json"
    path.write_text(model.to_json())
    assert netloupe.load(path).parameters == model.count_params()
