"""Single calls of quantised operators, against PyTorch's results."""

import numpy as np
import pytest

from tests.aten.calling import Program, Weight

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore")

_DTYPES = {torch.int8: "int8", torch.uint8: "uint8", torch.int32: "int32", torch.float32: "float32"}


def normal(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


def positive(*shape):
    return normal(*shape, seed=1).abs() / 50 + 0.01


def codes(*shape, high=127, dtype=torch.int8):
    low = 0 if dtype == torch.uint8 else -high
    return torch.randint(low, high, shape, dtype=dtype, generator=torch.Generator().manual_seed(2))


def quantized(*shape, seed=0, scale=0.03, zero=110):
    return torch.quantize_per_tensor(normal(*shape, seed=seed), scale, zero, torch.quint8)


def _argument(program, given, is_stored):
    if isinstance(given, list):
        return [_argument(program, item, is_stored) for item in given]
    if not isinstance(given, torch.Tensor):
        return _DTYPES.get(given, given)
    if given.is_quantized:
        return program.call(
            "quantize_per_tensor", given.dequantize().numpy(), given.q_scale(), given.q_zero_point(), 13
        )
    return Weight(given.numpy()) if is_stored else given.numpy()


def compare(op, arguments, is_stored=True):
    """A quantised result must have PyTorch's scale, and be within one step. The first argument is never stored."""
    namespace, _, name = op.rpartition("::")
    expected = getattr(getattr(torch.ops, namespace or "aten"), name)(*arguments)
    program = Program()
    results = program.call(op, *(_argument(program, each, is_stored and at > 0) for at, each in enumerate(arguments)))
    if isinstance(expected, tuple):
        program.finish(*results).check(*(each.numpy() for each in expected))
    elif expected.is_quantized:
        assert results.quantization.scale == pytest.approx((expected.q_scale(),))
        assert results.quantization.zero_point == (expected.q_zero_point(),)
        real = program.call("dequantize", results)
        program.finish(real).check(expected.dequantize().numpy(), atol=1.01 * expected.q_scale())
    else:
        program.finish(results).check(expected.numpy())


X, Y, OUT = quantized(2, 4, 5, 5), quantized(2, 4, 5, 5, seed=1, scale=0.02, zero=130), (0.04, 90)
AFFINE, STATISTICS = (normal(4, seed=2), normal(4, seed=3)), (normal(4, seed=4), positive(4) * 50)
ON_QUANTIZED = [
    *[(f"quantized::{op}", (X, Y, *OUT)) for op in ("add", "add_relu", "mul", "mul_relu", "matmul")],
    *[
        (f"quantized::{op}", (X, number))
        for op in ("add_scalar", "add_scalar_relu", "mul_scalar", "mul_scalar_relu", "add", "mul")
        for number in (0.5, 7.0, -6.0, 0.0)
    ],
    ("quantized::cat", ([X, Y], 1, *OUT)),
    ("quantized::cat", ([X, Y], 1, None, None)),
    ("quantized::cat_relu", ([X, Y], 0, *OUT)),
    ("quantized::batch_norm2d", (X, *AFFINE, *STATISTICS, 1e-3, *OUT)),
    ("quantized::batch_norm_relu", (X, *AFFINE, *STATISTICS, 1e-3, *OUT)),
    ("quantized::layer_norm", (X, [5], normal(5), None, 1e-5, *OUT)),
    ("quantized::group_norm", (X, 2, *AFFINE, 1e-5, *OUT)),
    ("quantized::instance_norm", (X, *AFFINE, 1e-5, *OUT)),
    ("quantized::hardswish", (X, *OUT)),
    ("quantized::sigmoid", (X, 0.004, 3)),
    ("quantized::softmax", (X, 1, 1 / 256, 0)),
    ("quantized::leaky_relu", (X, 0.2, False, *OUT)),
    ("quantized::elu", (X, *OUT, 0.7, 1.5)),
    ("quantized::celu", (X, *OUT, 0.7)),
    ("quantized::prelu", (X, quantized(4, seed=3), *OUT)),
    ("quantized::relu6", (X,)),
    ("quantized::clamp", (X, -0.5, 0.7)),
    ("quantized::threshold", (X, 0.1, 0.3)),
    ("quantized::dropout", (X, *OUT, 0.5, False)),
    ("quantized::max_pool2d", (X, [2, 2], [2, 2], [1, 1], [1, 1], False)),
    ("quantized_max_pool2d", (X, [2, 2])),
    *[(op, (X,)) for op in ("relu", "gelu", "sigmoid", "tanh", "hardsigmoid", "int_repr", "clone", "max", "mean")],
    ("leaky_relu", (X, 0.1)),
    ("hardtanh", (X, -0.3, 0.5)),
    ("threshold", (X, 0.1, 0.3)),
    ("avg_pool2d", (X, [2, 2])),
    ("adaptive_avg_pool2d", (X, [2, 2])),
    ("upsample_bilinear2d", (X, [8, 8], False)),
    ("constant_pad_nd", (X, [1, 1], 0.4)),
    ("cat", ([X, Y], 1)),
    ("channel_shuffle", (X, 2)),
    ("masked_fill", (X, normal(5) > 0, 0.3)),
    ("index_select", (X, 1, torch.tensor([3, 0]))),
    ("_make_per_tensor_quantized_tensor", (codes(6, dtype=torch.uint8), 0.1, 4)),
    ("fake_quantize_per_channel_affine", (normal(3, 4), positive(4), codes(4, dtype=torch.int32), 1, -128, 127)),
    ("_weight_int8pack_mm", (normal(2, 32), codes(4, 32), positive(4))),
]


@pytest.mark.parametrize(("op", "arguments"), ON_QUANTIZED, ids=[op for op, _ in ON_QUANTIZED])
def test_quantized_tensors(op, arguments):
    compare(op, arguments)


REAL, CODES, INT8, INDICES = normal(3, 8), codes(3, 8), (-128, 127, torch.int8), torch.tensor([[2, 0], [1, 1]])
BY_ROW = positive(3), codes(3, high=5, dtype=torch.int64)
BY_TOKEN = positive(3, 1), codes(3, 1, high=5, dtype=torch.int64)
BY_GROUP = positive(3, 2), codes(3, 2, high=5).float()
ON_CODES = [
    ("quantize_per_channel", (REAL, *BY_ROW, 0, -100, 100, torch.int8)),
    ("quantize_per_token", (REAL, *BY_TOKEN, *INT8)),
    ("quantize_per_channel_group", (REAL, *BY_GROUP, -8, 7, torch.int8, 4)),
    ("dequantize_per_channel", (CODES, BY_ROW[0], None, 0, *INT8)),
    ("dequantize_per_token", (CODES, *BY_TOKEN, *INT8, torch.float32)),
    ("dequantize_per_channel_group", (CODES, *BY_GROUP, *INT8, 4, torch.float32)),
    ("fake_quant_per_channel", (REAL, *BY_ROW, 0, -128, 127)),
    ("choose_qparams", (REAL, 0, 255, 1e-4, torch.uint8)),
    ("choose_qparams_symmetric", (REAL, -127, 127, 1e-4, torch.int8)),
    ("choose_qparams_per_token", (REAL, torch.int8)),
    ("choose_qparams_per_token_asymmetric", (REAL, torch.int8)),
    ("embedding_byte", (CODES, *BY_GROUP, -128, 127, INDICES)),
    ("embedding_byte", (CODES, BY_ROW[0], None, -128, 127, INDICES)),
]


@pytest.mark.parametrize("is_stored", [True, False])
@pytest.mark.parametrize(("op", "arguments"), ON_CODES, ids=[op for op, _ in ON_CODES])
def test_plain_codes(op, arguments, is_stored):
    pytest.importorskip("torch.ao.quantization.fx._decomposed")
    if op == "embedding_byte":
        pytest.importorskip("executorch.exir.passes._quant_patterns_and_replacements")
    compare(f"quantized_decomposed::{op}", arguments, is_stored)


@pytest.mark.parametrize("mapping", ["SYMMETRIC", "ASYMMETRIC"])
@pytest.mark.parametrize("blocks", [[3, 8], [1, 8], [3, 1], [1, 2]])
def test_torchao(blocks, mapping):
    pytest.importorskip("torchao.quantization.quant_primitives")
    choice = REAL, mapping, blocks, torch.int8, -8, 7, None, torch.float32, torch.int8
    scales = torch.ops.torchao.choose_qparams_affine(*choice)
    compare("torchao::choose_qparams_affine", choice)
    compare("torchao::quantize_affine", (REAL * 0.97, blocks, *scales, torch.int8, -8, 7))
    compare("torchao::dequantize_affine", (codes(3, 8, high=7), blocks, *scales, torch.int8, -8, 7))


def test_packed_table_is_read_as_executorch_reads_it():
    pytest.importorskip("executorch.exir.passes._quant_patterns_and_replacements")
    packed, scales = codes(3, 4, high=255, dtype=torch.uint8), positive(3, 2)
    for name, half in (("embedding_4bit", 8), ("embedding_2bit", 2)):
        expected = getattr(torch.ops.quantized_decomposed, name)(packed, scales, None, -half, half - 1, INDICES)
        program, stored = Program(), (Weight(packed.numpy()), Weight(scales.numpy()))
        rows = program.call(f"quantized_decomposed::{name}", *stored, None, -half, half - 1, np.asarray(INDICES))
        program.finish(rows).check(expected.numpy())
