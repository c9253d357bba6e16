"""Converted models against NumPy. test_with_mnn.py sweeps all settings against MNN itself."""

import numpy as np
import pytest

import netloupe
from tests.convert.running import convert, run
from tests.mnn import builders
from tests.mnn.builders import codes
from tests.mnn.layers import CASES
from tests.mnn.writing import Net, floats, noise, parameters


def results(net):
    return run(convert(net.load()), *net.arrays)


def correlate(x, weight, pads):
    padded = np.pad(x.astype(np.float64), ((0, 0), (0, 0), *pads))
    return np.einsum("nchwij,ocij->nohw", np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3)), weight)


def by_channel(numbers):
    return np.asarray(numbers)[:, None, None]


@pytest.mark.parametrize("sign", [1, -1])
def test_branches(sign):
    net = builders.branches(sign)
    np.testing.assert_allclose(results(net)[0], -net.arrays[0] if sign > 0 else net.arrays[0] ** 2)


def test_loops():
    net, steps = builders.counted_loop(), [noise(2, 3)]
    for _ in range(3):
        steps.append(np.tanh(steps[-1] @ noise(3, 3)) + steps[0])
    last, each = results(net)
    np.testing.assert_allclose([*each, last], [*steps[1:], steps[-1]], atol=1e-5)
    np.testing.assert_allclose(results(builders.conditional_loop())[0], 8 * noise(2, 3))


def test_a_static_model():
    net = builders.static()
    np.testing.assert_allclose(results(net)[0], net.arrays[0].transpose(0, 2, 1) @ net.arrays[1], atol=1e-5)
    assert net.load().macs == 2 * 3 * 4 * 5


def test_old_int8_layers():
    net = builders.old_int8()
    x = np.rint(net.arrays[0] * by_channel([30, 20, 25])).clip(-128, 127)
    sums = correlate(x, codes((4, 3, 3, 3)), ((0, 0), (1, 1))) + by_channel([100, -2000, 0, 500])
    wanted = np.rint(sums * by_channel([0.002, 0.001, 0.003, 0.002])).clip(0, 127)
    np.testing.assert_allclose(results(net)[0] / by_channel([0.1, 0.2, 0.1, 0.3]), wanted, atol=1e-3)


def test_values_with_scales():
    def rounded(x, scale, zero):
        return ((np.rint(x / scale) + zero).clip(-127, 127) - zero) * scale

    net = builders.scaled_values()
    x = rounded(net.arrays[0], 0.03, 0)
    for seed, scale, zero in ((0, 0.02, 5), (1, 0.04, -3)):
        weight = codes((4, 4, 3, 3), seed=seed) * by_channel([0.002, 0.001, 0.003, 0.002])[:, None]
        x = rounded(correlate(x, weight, ((1, 1), (1, 1))) + by_channel(noise(4)), scale, zero)
    np.testing.assert_allclose(results(net)[0], x, atol=1e-4)


def test_same_padding_centres_windows_that_leave_pixels_unread():
    net, x = Net(), noise(1, 1, 8, 8)
    net.conv(net.given(x, "NC4HW4"), np.ones((1, 1, 1, 1)), padMode="SAME", strideY=4, strideX=2)
    np.testing.assert_array_equal(results(net)[0], x[..., 1::4, ::2])


def test_a_tie_rounds_away_from_zero():
    net = Net()
    net.op("UnaryOp", net.given(np.float32([-2.5, -0.5, 0.49999997, 0.5, 2.5, 8388609])), opType="ROUND")
    assert results(net)[0].tolist() == [-3, -1, 0, 1, 3, 8388609]


def test_a_packed_tensor_is_reshaped_in_the_order_of_tensorflow():
    net, x = Net("NHWC"), noise(1, 4, 2, 3)
    net.op("Reshape", net.given(x, "NC4HW4"), [1, 3, 4, 2], dimType="NHWC")
    np.testing.assert_array_equal(results(net)[0], x.transpose(0, 2, 3, 1).reshape(1, 3, 4, 2).transpose(0, 3, 1, 2))


def test_fused_dense_layers_after_a_normalisation():
    net, x, residual = Net("NC4HW4"), noise(3, 8, 1, 1), noise(3, 8, 1, 1, seed=1)
    norm = {"ln__gamma": noise(8), "ln__beta": np.zeros(8), "ln__epsilon": 0.01, "ln__useRMSNorm": True}
    number, main = parameters("FusedLinear", {"act_silu_mul": True, "has_ln": True, **norm})
    common = parameters("Convolution", {"outputCount": 4, "inputCount": 8})[1]
    main[0] = [common | {1: floats(noise(4, 8, seed=seed))} for seed in (0, 1)]
    net.raw("FusedLinear", [net.given(x), net.given(residual)], number, main, 2)
    summed = (x + residual)[..., 0, 0]
    normed = summed / np.sqrt((summed**2).mean(1, keepdims=True) + 0.01) * noise(8)
    gate, up = (normed @ noise(4, 8, seed=seed).T for seed in (0, 1))
    gated, carried = results(net)
    np.testing.assert_allclose(gated[..., 0, 0], gate / (1 + np.exp(-gate)) * up, atol=1e-4)
    np.testing.assert_allclose(carried[..., 0, 0], summed)


@pytest.mark.parametrize(
    ("op", "shapes", "settings", "cause"),
    [
        ("Interp", [(1, 2, 4, 4)], {"resizeType": 3, "ctm": 2, "outputWidth": 8, "outputHeight": 8}, "cubic"),
        ("Attention", [(1, 3, 2, 4)] * 3, {}, "earlier runs"),
        ("Attention", [(1, 3, 2, 4)] * 3, {"kv_cache": False, "attnScale": 2.0}, "scale"),
        ("Pooling3D", [(1, 2, 3, 3)], {"isGlobal": True}, "as NC4HW4"),
        ("ConvertTensor", [(1, 2, 3, 4, 5)], {"dest": "NHWC"}, "4 axes"),
        ("SpaceToBatchND", [(1, 2, 3, 4)], {"blockShape": (2, 2), "padding": (1, 0, 0, 0)}, "misplaces"),
    ],
)
def test_what_mnn_computes_otherwise_is_refused(op, shapes, settings, cause):
    net = Net()
    net.op(op, *map(net.input, shapes), **settings)
    with pytest.raises(netloupe.ModelError, match=cause):
        convert(net.load())


def test_a_single_number_that_lends_its_layout_to_a_packed_tensor_is_refused():
    net = Net()
    net.op("BinaryOp", noise(1, 1, 1, 1), net.input((1, 4, 3, 2), "NC4HW4"))
    with pytest.raises(netloupe.ModelError, match="without converting"):
        convert(net.load())


def test_every_swept_layer_is_sound_and_has_a_shape():
    for name, build in CASES.items():
        model = build().load()
        assert not model.graph.analyse().findings, name
        assert all(value.shape is not None for value in model.graph.outputs), name
