"""Opening a network, and comparing its shapes and its converted results with expected arrays."""

import numpy as np

import netloupe
from tests.convert.running import convert, run
from tests.coreml.builders import layer, network


def assert_computes(data, arrays, expected, tolerance=1e-5, **options):
    """Returns the model."""
    model = netloupe.load(data, **options)
    assert [str(finding) for finding in netloupe.check(model) if finding.code != "int8-crushed"] == []
    results = run(convert(model), *arrays)
    for value, result, wanted in zip(model.graph.outputs, results, expected, strict=True):
        assert result.shape == np.shape(wanted)
        assert all(size in (None, real) for size, real in zip(value.shape, result.shape, strict=True))
        if result.dtype == object:
            assert result.tolist() == wanted
        else:
            np.testing.assert_allclose(result, wanted, rtol=tolerance, atol=tolerance)
    return model


def assert_layer(op, inputs, expected, **stated):
    """`expected` is an array, or a tuple of them. Returns the layer."""
    expected = expected if isinstance(expected, tuple) else (expected,)
    inputs = [np.asarray(each, np.float32) for each in inputs]
    names, outputs = [f"x{i}" for i in range(len(inputs))], [f"y{i}" for i in range(len(expected))]
    shapes = {name: each.shape for name, each in zip(names, inputs, strict=True)}
    model = assert_computes(network([layer(op, names, outputs, **stated)], shapes, outputs), inputs, expected)
    return model.graph.nodes[0]
