"""TorchScript archives with packed weights, in the states that PyTorch's C++ classes pickle."""

import numpy as np

from tests.pytorch.pickling import filled, instance, quantized, tensor
from tests.pytorch.script_builders import example, scripted

CODES = np.random.default_rng(0).integers(-127, 128, (4, 2, 1, 3))
SCALE = 0.01
BIAS = np.linspace(-1, 1, 4)


def packed(name, *state):
    namespace = "xnnpack" if name.endswith("OpContext") else "rnn" if name.startswith("Cell") else "quantized"
    return instance(f"__torch__.torch.classes.{namespace}.{name}", state)


def convolution_state(version):
    """With the stride (1, 2) and the padding (0, 1)."""
    weight, bias, settings = quantized(CODES, SCALE, 0), filled(4), [2, 1, 2, 0, 1, 1, 1, 0, 0, 1, 0]
    if version == 1:
        by_axis = ([tensor([number], "int64") for number in settings[at : at + 2]] for at in (1, 3, 5))
        return weight, bias, *by_axis, tensor([1], "int64")
    return ("2", [tensor(settings, "int64"), weight], [bias]) if version == 2 else (3, settings, [None, weight, bias])


def convolution(state, call="ops.quantized.conv2d_relu(q, self.conv, 0.05, 0)", shape=(1, 2, 1, 6)):
    body = f"""
        q = torch.quantize_per_tensor(x, float(self.scale), int(self.zero_point), 13)
        if torch.__not__(ops.prim.is_quantized(q)):
          ops.prim.RaiseException("not quantised")
        else:
          pass
        return torch.dequantize({call})
    """
    buffers = {"scale": tensor([0.25], "float32"), "zero_point": tensor([128], "int64")}
    conv = packed("Conv2dPackedParamsBase", *state)
    return scripted(body, state={**buffers, "conv": conv}, examples=[example(*shape)])


def mobile():
    """As `optimize_for_mobile` leaves a convolution with ReLU6, a transposed one and a dense layer."""
    body = """
        _0 = ops.prepacked.conv2d_clamp_run(x, CONSTANTS.c0)
        _1 = ops.prepacked.conv2d_transpose_clamp_run(_0, CONSTANTS.c1)
        return ops.prepacked.linear_clamp_run(torch.flatten(_1, 1), CONSTANTS.c2)
    """
    constants = (
        packed("Conv2dOpContext", filled(4, 2, 1, 1), filled(4), [1, 1], [0, 0], [1, 1], 1, 0.0, 6.0),
        packed("TransposeConv2dOpContext", filled(4, 1, 1, 1), None, [2, 2], [0, 0], [1, 1], [1, 1], 1, None, None),
        packed("LinearOpContext", filled(3, 4), filled(3), 0, None),
    )
    return scripted(body, constants=constants, examples=[example(1, 2, 1, 1)])


RECURRENT_CODES = CODES.reshape(8, 3), CODES.reshape(12, 2)[:8]


def recurrent(kind="quantized_dynamic"):
    """An LSTM with 3 inputs and 2 hidden units."""
    if kind == "quantized":
        tensors = [*(tensor(codes, "int8") for codes in RECURRENT_CODES), filled(8), filled(8), filled(8), filled(8)]
        cell = packed("CellParamsBase", kind, tensors, [SCALE, SCALE], [0, 0], [])
    else:
        layers = [packed("LinearPackedParamsBase", quantized(codes, SCALE, 0), filled(8)) for codes in RECURRENT_CODES]
        cell = packed("CellParamsBase", kind, [filled(8), filled(8)], [], [1], layers)
    body = """
        zeros = torch.zeros([1, 1, 2])
        y, h, c = torch.quantized_lstm(x, [zeros, zeros], [self.cell], True, 1, 0., False, False, False, dtype=12)
        return y
    """
    return scripted(body, state={"cell": cell}, examples=[example(1, 1, 3)])


def samples():
    return {
        "packed-convolution": {"net.pt": convolution(convolution_state(2))},
        "packed-mobile": {"net.pt": mobile()},
        "packed-recurrent": {"net.pt": recurrent()},
    }
