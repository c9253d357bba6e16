"""Random chains of operations against NumPy. Transposes among them leave the axes in every order."""

import random

import numpy as np
import pytest

from netloupe import ops
from tests.convert.running import convert, op_types, run
from tests.ops.nets import applying, chain, weight


def _regrouped(rng, shape):
    """The same elements, with neighbouring axes merged or split, or an axis of one added."""
    sizes, axis = list(shape), rng.randrange(len(shape))
    if axis + 1 < len(sizes) and rng.random() < 0.4:
        sizes[axis : axis + 2] = [sizes[axis] * sizes[axis + 1]]
    elif len(sizes) < 5:
        factor = rng.choice([each for each in (1, 2, 3) if sizes[axis] % each == 0])
        sizes[axis : axis + 1] = [factor, sizes[axis] // factor]
    return tuple(sizes)


def _softmax(x, axis):
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def _standardized(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 0.1)


def _shuffled(x, axis, groups):
    return x.reshape(*x.shape[:axis], groups, -1, *x.shape[axis + 1 :]).swapaxes(axis, axis + 1).reshape(x.shape)


def _random_layer(rng, x):
    """A lowering, and what NumPy makes of x."""
    axis, order = rng.randrange(x.ndim), tuple(rng.sample(range(x.ndim), x.ndim))
    size, target = x.shape[axis], _regrouped(rng, x.shape)
    numbers = np.random.default_rng(rng.randrange(2**32))
    vector, matrix = numbers.random(size, np.float32) + 1, numbers.random((3, x.shape[-1]), np.float32) - 0.5
    along = vector.reshape(-1, *[1] * (x.ndim - 1 - axis))
    operand = numbers.random(x.shape[axis:], np.float32)
    pads = tuple((rng.randint(0, 1), rng.randint(0, 1)) for _ in x.shape)
    mode, keeps = rng.choice(["constant", "symmetric", "edge", "wrap"]), x.ndim == 1 or rng.random() < 0.5
    groups = rng.choice([each for each in (1, 2, 3) if size % each == 0])
    axes = tuple(range(axis, x.ndim))

    def with_constants(op, *arrays):
        def lowering(layer, graph):
            constants = (graph.constant(a.ravel().tolist(), str(a.dtype), a.shape) for a in arrays)
            return graph.add(op, layer.input(), *constants)

        return lowering

    choices = [
        *[lambda: (applying(ops.Transpose(order)), x.transpose(order))] * 4,
        *[lambda: (applying(ops.Reshape(target)), x.reshape(target))] * 3,
        lambda: (applying(ops.Flatten(axis)), x.reshape(*x.shape[:axis], -1)),
        lambda: (applying(ops.Softmax(axis)), _softmax(x, axis)),
        lambda: (applying(ops.Reduce("max", (axis,), keeps)), x.max(axis, keepdims=keeps)),
        lambda: (applying(ops.Slice((ops.Span(axis, -1, -ops.END, -2),))), np.take(x, range(size)[::-2], axis)),
        lambda: (applying(ops.Pad(pads, mode)), np.pad(x, pads, mode)),
        lambda: (applying(ops.CumSum(axis)), x.cumsum(axis)),
        lambda: (applying(ops.LayerNorm(axes, 0.1)), _standardized(x, axes)),
        lambda: (applying(ops.ChannelShuffle(groups, axis)), _shuffled(x, axis, groups)),
        lambda: (applying(ops.Resize("nearest", (axis,), scales=(2,), coordinates="asymmetric")), x.repeat(2, axis)),
        lambda: (with_constants(ops.Binary("sub"), operand), x - operand),
        lambda: (with_constants(ops.Dense(), matrix), x @ matrix.T),
        lambda: (with_constants(ops.PRelu(axis), vector), np.where(x < 0, x * along, x)),
        lambda: (
            with_constants(ops.BatchNorm(axis, 0.1), *[vector] * 4),
            (x - along) / np.sqrt(along + 0.1) * along + along,
        ),
        lambda: (with_constants(ops.Gather(axis), np.array([size - 1, 0])), np.take(x, [size - 1, 0], axis)),
        lambda: (lambda layer, graph: graph.add(ops.Concat(axis), *[layer.input()] * 2), np.concatenate([x, x], axis)),
    ]
    return rng.choice(choices)()


@pytest.mark.parametrize("seed", range(150))
def test_a_random_chain_computes_what_numpy_does(seed):
    rng = random.Random(seed)
    x = expected = np.random.default_rng(seed).standard_normal(
        [rng.choice([1, 2, 3, 4, 6]) for _ in range(4)], np.float32
    )
    # A channels-last layer, here one that changes nothing, makes the converter put off all Transposes.
    lowerings = [applying(ops.Pool("max", (ops.Window(1),) * 2, "nhwc"))]
    while len(lowerings) < 7 and expected.size < 4000:
        lowering, expected = _random_layer(rng, expected)
        lowerings.append(lowering)
    has_batch = seed % 2 == 0
    model = chain(x.shape, *lowerings, has_batch=has_batch)
    assert model.graph.outputs[0].shape == expected.shape
    (got,) = run(convert(model, opset=rng.choice([13, 17, 21])), x if has_batch else x[None])
    np.testing.assert_allclose(got, expected if has_batch else expected[None], rtol=1e-3, atol=1e-4)
    assert got.shape == (1,) * (not has_batch) + expected.shape


def test_a_dense_layer_after_a_channels_last_image_gets_its_weights_reordered():
    numbers = np.random.default_rng(0)
    x, matrix = numbers.random((2, 4, 6, 3), np.float32), numbers.random((5, 18), np.float32)
    pool = applying(ops.Pool("max", (ops.Window(2, 2),) * 2, "nhwc"))
    model = chain(
        ("N", 4, 6, 3), pool, applying(ops.Flatten(1)), applying(ops.Dense(), "w"), weights=[weight("w", matrix)]
    )
    converted = convert(model)
    assert op_types(converted) == ["Transpose", "MaxPool", "Flatten", "Gemm"]
    assert [node.name for node in converted.graph.node[1:]] == ["layer1", "layer2", "layer3"]
    pooled = x.reshape(2, 2, 2, 3, 2, 3).max((2, 4))
    np.testing.assert_allclose(run(converted, x)[0], pooled.reshape(2, -1) @ matrix.T, rtol=1e-5)


def test_the_transposes_of_a_network_that_was_imported_channels_first_cancel():
    pool = applying(ops.Pool("max", (ops.Window(2),) * 2, "nhwc"))
    model = chain((1, 3, 4, 6), applying(ops.Transpose((0, 2, 3, 1))), pool, applying(ops.Transpose((0, 3, 1, 2))))
    assert op_types(convert(model)) == ["MaxPool"]
