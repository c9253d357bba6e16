"""TorchScript with packed weights. Expected values are NumPy's, from the layers' definitions."""

import numpy as np
import pytest

import netloupe
from tests.convert import running
from tests.pytorch import packed_builders as built
from tests.pytorch.pickling import filled, quantized
from tests.pytorch.script_builders import example, scripted

ROW = np.array([[-8, 3, 0, 5, 1, -2], [4, 4, -1, 7, -6, 2]], "float32") / 4


def run(model, x):
    assert not netloupe.check(model)
    return running.run(running.convert(model), np.asarray(x, "float32"))[0]


def line(*shape):
    """The values of `filled`."""
    return np.linspace(-1, 1, np.prod(shape)).reshape(shape)


def convolved_row():
    padded = np.pad(ROW, ((0, 0), (1, 1)))
    sums = [np.einsum("oik,ik->o", built.CODES[:, :, 0] * built.SCALE, padded[:, at : at + 3]) for at in (0, 2, 4)]
    return np.maximum(np.stack(sums, 1) + built.BIAS[:, None], 0)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_each_version_of_a_packed_convolution(version):
    model = netloupe.load(built.convolution(built.convolution_state(version)))
    quantize, conv, _ = model.graph.nodes
    assert (quantize.outputs[0].quantization.scale, conv.outputs[0].quantization.scale) == ((0.25,), (0.05,))
    assert (conv.get("stride"), conv.get("padding"), conv.activation, conv.macs) == ([1, 2], [0, 1], "relu", 72)
    assert {tensor.name for tensor in model.graph.weights} == {"scale", "zero_point", "conv.weight", "conv.bias"}
    np.testing.assert_allclose(run(model, ROW[None, :, None])[0, :, 0], convolved_row(), atol=0.0251)


@pytest.mark.parametrize(
    ("call", "shape"),
    [
        ("ops.quantized.conv1d_relu(q, self.conv, 0.05, 0)", (1, 2, 6)),
        ("ops._quantized.conv2d_relu(q, self.conv, 0.05, 0)", (1, 2, 1, 6)),
        ("ops.quantized.conv2d_relu(q, self.conv, [1, 2], [0, 1], [1, 1], 1, 0.05, 0)", (1, 2, 1, 6)),
        (
            "ops.quantized.conv2d_relu(q, ops.quantized.conv2d_prepack((self.conv).weight(), "
            "(ops.quantized.conv2d_unpack(self.conv))[1], (self.conv).stride(), [0, 1], [1, 1], 1), 0.05, 0)",
            (1, 2, 1, 6),
        ),
    ],
)
def test_other_calls_of_a_packed_convolution(call, shape):
    model = netloupe.load(built.convolution(built.convolution_state(2), call, shape))
    np.testing.assert_allclose(run(model, ROW.reshape(shape)).reshape(4, 3), convolved_row(), atol=0.0251)


@pytest.mark.parametrize("change", [lambda s: (4, *s[1:]), lambda s: (3, s[1][:-1], s[2]), lambda s: (3, [], s[2])])
def test_state_of_an_unknown_form_shows_its_weights_and_is_not_counted(change):
    model = netloupe.load(built.convolution(change(built.convolution_state(3))))
    (conv,) = model.uncounted
    assert [tensor.shape for tensor in conv.weights] == [(4, 2, 1, 3), (4,)]


def test_mobile_layers():
    model, x = netloupe.load(built.mobile()), np.array([-9.0, 2.0])
    layers = [(node.kind, node.activation) for node in model.graph.nodes]
    assert layers == [("convolution", "relu6"), ("deconvolution", None), ("flatten", None), ("dense", "relu")]
    spread = [np.clip(line(4, 2) @ x + line(4), 0, 6) @ line(4), 0, 0, 0]
    expected = np.maximum(line(3, 4) @ spread + line(3), 0)
    np.testing.assert_allclose(run(model, x.reshape(1, 2, 1, 1))[0], expected, atol=1e-5)


@pytest.mark.parametrize("kind", ["quantized_dynamic", "quantized"])
def test_lstm(kind):
    model, x = netloupe.load(built.recurrent(kind)), np.array([0.5, -1.0, 0.25])
    i, _, g, o = (built.RECURRENT_CODES[0] * built.SCALE @ x + 2 * line(8)).reshape(4, 2)
    expected = np.tanh(np.tanh(g) / (1 + np.exp(-i))) / (1 + np.exp(-o))
    np.testing.assert_allclose(run(model, x.reshape(1, 1, 3)).ravel(), expected, atol=1e-5)
    assert (model.macs, model.parameters) == (40, 56)


def test_half_precision_layer_differs_from_its_original_only_by_rounding():
    def dense(call, weight):
        return netloupe.load(scripted(f"return {call}", constants=[weight], examples=[example(2, 7)]))

    halved = built.packed("LinearPackedParamsBase", built.tensor(line(5, 7).astype("float16"), "float32"), None)
    original = dense("torch.linear(x, CONSTANTS.c0)", filled(5, 7))
    assert (
        netloupe.diff(original, dense("ops.quantized.linear_dynamic_fp16(x, CONSTANTS.c0)", halved)).verdict == "same"
    )


def test_embedding():
    table = built.packed("EmbeddingPackedParamsBase", 1, [quantized(built.CODES.reshape(6, 4), 0.5, 3)], [], [8, 1])
    body, examples = "return ops.quantized.embedding_byte(CONSTANTS.c0, x)", [example(2, dtype="int64")]
    converted = running.convert(netloupe.load(scripted(body, constants=[table], examples=examples)))
    np.testing.assert_array_equal(
        running.run(converted, np.array([5, 1]))[0], (built.CODES.reshape(6, 4)[[5, 1]] - 3) / 2
    )


def test_each_convolution_keeps_its_own_settings():
    def state(step):
        return 3, [2, step, step, 0, 0, 1, step + 1, 0, 0, 1, 0], [None, quantized(np.ones((1, 1, 1, 1)), 0.5, 0), None]

    steps = range(1, 7)
    calls = "".join(f"x = ops.quantized.conv2d(x, CONSTANTS.c{step - 1}, 0.1, 0)\n" for step in steps)
    constants = [built.packed("Conv2dPackedParamsBase", *state(step)) for step in steps]
    nodes = netloupe.load(scripted(f"{calls}return x", constants=constants)).graph.nodes
    assert [(node.get("stride"), node.get("dilation")) for node in nodes] == [([n, n], [1, n + 1]) for n in steps]


@pytest.mark.parametrize(
    ("otherwise", "dtype", "factor"), [("q", "uint8", 1), ("ops.quantized.add(q, q, 0.5, 9)", "float32", 2)]
)
def test_branches_pass_on_a_scale_that_they_share(otherwise, dtype, factor):
    body = f"""
        q = torch.quantize_per_tensor(x, 0.25, 100, 13)
        if bool(torch.gt(torch.sum(x), 0)):
          y = torch.relu(q)
        else:
          y = {otherwise}
        return torch.dequantize(y)
    """
    model = netloupe.load(scripted(body, examples=[example(2)]))
    assert model.graph.nodes[-1].inputs[0].dtype == dtype
    assert run(model, [-0.3, 0.8]).tolist() == [0, 0.75]
    assert run(model, [0.3, -0.8]).tolist() == [0.25 * factor, -0.75 * factor]
