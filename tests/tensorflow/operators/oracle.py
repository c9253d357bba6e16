"""Running a graph in TensorFlow, and holding our shapes, types and conversion against that."""

import inspect
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest

import netloupe
from netloupe.model.shape import conflicts
from tests.convert.running import convert, run

tf = pytest.importorskip("tensorflow")
raw = tf.raw_ops
_RANDOM = np.random.default_rng(0)


def floats(*shape, low=-2.0, high=2.0, dtype="float32"):
    return np.asarray(_RANDOM.uniform(low, high, shape), dtype)


def integers(*shape, low=0, high=5, dtype="int32"):
    return np.asarray(_RANDOM.integers(low, high, shape), dtype)


def flags(*shape):
    return np.asarray(_RANDOM.random(shape) < 0.5)


class Case(NamedTuple):
    name: str
    build: Callable
    """From a tensor for each of `arrays` to the results."""
    arrays: tuple
    reference: Callable | None = None
    """Another way to the same results, where TensorFlow has no kernel for the processor."""
    free: tuple = ()
    """The axes of each array that a second try leaves open."""
    tolerance: float = 2e-5
    macs: int | None = None


def case(name, build, *arrays, **options):
    return Case(name, build, tuple(map(np.asarray, arrays)), **options)


def op(name, *arrays, free=(0,), tolerance=2e-5, macs=None, **settings):
    """One operator. The arrays feed those of its inputs that `settings` do not name, in order."""
    parameters = inspect.signature(getattr(raw, name).__wrapped__).parameters
    ports = [port for port in parameters if port not in settings][: len(arrays)]

    def build(*tensors):
        return getattr(raw, name)(**dict(zip(ports, tensors, strict=True)), **settings)

    shown = [f"{key}={value}" for key, value in settings.items() if not isinstance(value, np.ndarray)]
    label = " ".join([name, *(f"{np.asarray(x).dtype}{list(np.shape(x))}" for x in arrays), *shown])
    return case(label, build, *arrays, free=free, tolerance=tolerance, macs=macs)


def _traced(build, arrays, free=()):
    with tf.Graph().as_default() as graph:
        shapes = [[None if axis in free else size for axis, size in enumerate(x.shape)] for x in arrays]
        inputs = [
            tf.compat.v1.placeholder(tf.as_dtype(x.dtype), shape, f"in{index}")
            for index, (x, shape) in enumerate(zip(arrays, shapes, strict=True))
        ]
        outputs = [tf.identity(x, f"out{index}") for index, x in enumerate(tf.nest.flatten(build(*inputs)))]
    return graph, inputs, outputs


def _expected(case):
    graph, inputs, outputs = _traced(case.reference or case.build, case.arrays)
    config = tf.compat.v1.ConfigProto(inter_op_parallelism_threads=1, intra_op_parallelism_threads=1)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with tf.compat.v1.Session(graph=graph, config=config) as session:
        results = session.run(outputs, dict(zip(inputs, case.arrays, strict=True)))
    return [np.asarray(x) for x in results]


def _loaded(case, expected, free=()):
    """The model, once its shapes and types have been found right, and at least as telling as TensorFlow's own."""
    graph, _, outputs = _traced(case.build, case.arrays, free)
    model = netloupe.load(graph.as_graph_def().SerializeToString())
    assert [finding.message for finding in netloupe.check(model) if finding.severity == "error"] == []
    nodes = {node.name: node for node in model.graph.nodes}
    for output, array in zip(outputs, expected, strict=True):
        value = nodes[output.op.name].outputs[0]
        assert not conflicts(value.shape, array.shape)
        assert value.dtype == ("string" if output.dtype == tf.string else str(array.dtype))
        if not free and output.shape.is_fully_defined():
            assert value.shape == array.shape, value.unknown
    return model


def _ends(expected):
    return [f"out{index}" for index in range(len(expected))]


def assert_converts(case):
    expected = _expected(case)
    for free in dict.fromkeys([(), case.free]):
        model = _loaded(case, expected, free)
        assert free or case.macs in (None, model.macs)
        converted = convert(model, end=_ends(expected))
        arrays = [case.arrays[int(value.name[2:])] for value in converted.graph.input]
        for ours, theirs in zip(run(converted, *arrays), expected, strict=True):
            assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
            np.testing.assert_allclose(ours, theirs, rtol=case.tolerance, atol=case.tolerance)


def assert_has_shapes_only(case):
    expected = _expected(case)
    model = _loaded(case, expected)
    assert case.macs in (None, model.macs)
    with pytest.raises(netloupe.ModelError, match="can't be converted exactly"):
        convert(model, end=_ends(expected))
