"""ONNX Runtime's layers that it runs only on a GPU, against the shapes and formulas of their schemas."""

import math

import numpy as np
import pytest
from ml_dtypes import float8_e4m3fn

import netloupe
from tests.convert.running import convert, run
from tests.onnx.single_layers import (
    BUFFER,
    KEYS,
    QUERY,
    TOTAL,
    Case,
    Stored,
    codes,
    int32,
    needs_recent_runtime,
    scales,
)

OFFSETS, ENDS = np.zeros((2, 5), np.int32), int32(0, 3, 7)
POOL = [30, 16, 2, 16]


@pytest.mark.parametrize(
    ("case", "shapes", "macs"),
    [
        (
            Case(
                "PagedAttention",
                [[7, 128], None, None, POOL, POOL, ENDS, ENDS[:2], OFFSETS],
                3,
                num_heads=4,
                kv_num_heads=2,
            ),
            [(7, 64), tuple(POOL), tuple(POOL)],
            7 * 5 * 16 * 128,
        ),
        (
            Case(
                "SparseAttention",
                [QUERY, KEYS, KEYS, BUFFER, BUFFER, OFFSETS, OFFSETS, TOTAL, ENDS[:2]],
                3,
                num_heads=4,
                kv_num_heads=2,
                sparse_block_size=16,
            ),
            [(2, 1, 64), (2, 2, 12, 16), (2, 2, 12, 16)],
            2 * 6 * 128,
        ),
        (Case("PackedAttention", [[7, 8], [8, 24], [24], OFFSETS, ENDS], num_heads=2), [(7, 8)], 7 * (8 * 24 + 5 * 16)),
        (
            Case("PackedMultiHeadAttention", [[7, 2, 3, 4], *[None] * 3, OFFSETS, ENDS], num_heads=2),
            [(7, 8)],
            7 * 5 * 16,
        ),
        (Case("MultiHeadAttention", [[2, 5, 2, 3, 4]], num_heads=2), [(2, 5, 8)], 2 * 25 * 16),
        (Case("MultiHeadAttention", [[2, 5, 8], [2, 7, 2, 2, 4]], num_heads=2), [(2, 5, 8)], 2 * 35 * 16),
        (
            Case(
                "DecoderMaskedSelfAttention",
                [KEYS, [32, 96], [96], None, [2, *BUFFER], None, ENDS[:1]],
                2,
                num_heads=2,
                past_present_share_buffer=1,
            ),
            [(2, 1, 32), (2, 2, 2, 12, 16)],
            2 * (32 * 96 + 12 * 64),
        ),
        (Case("RemovePadding", [[2, 5, 8], ENDS[:2]], 4), [(None, 8), (2, 5), (3,), (1,)], 0),
        (Case("RestorePadding", [[7, 8], OFFSETS]), [(2, 5, 8)], 0),
        (Case("BiasSplitGelu", [[2, 5, 8], [8]]), [(2, 5, 4)], 0),
        (Case("BiasAdd", [[2, 5, 8], [8], [2, 5, 8]]), [(2, 5, 8)], 0),
        (Case("SwiGLU", [[2, 8]], limit=7.0), [(2, 4)], 0),
        (Case("GemmFastGelu", [[2, 5, 8], [8, 3], [3]]), [(2, 5, 3)], 240),
        (Case("NhwcConv", [[1, 6, 6, 3], [4, 3, 2, 3]]), [(1, 4, 5, 4)], 80 * 18),
        (
            Case("SkipGroupNorm", [[2, 3, 3, 8], [8], [8], [2, 8], [8]], 2, groups=2, activation=1),
            [(2, 3, 3, 8)] * 2,
            0,
        ),
        (Case("RelativePositionBias", [[8, 2], *[Stored(values=np.array(5))] * 2], max_distance=9), [(1, 2, 5, 5)], 0),
        (Case("MatMulBlockQuantizedFp4Weight", [[2, 32], codes(5, 16), codes(5, 2), scales()]), [(2, 5)], 320),
        (
            Case(
                "MatMulNBitsMlp",
                [[2, 32], None, [32], *[codes(5, 1, 16), scales(5, 1), None] * 2],
                K=32,
                N=5,
                block_size=32,
                activation="silu",
            ),
            [(2, 5)],
            640,
        ),
        (
            Case(
                "MatMulNBitsQkv",
                [[2, 32], None, [32], codes(6, 1, 16), scales(6, 1), None, *[codes(2, 1, 16), scales(2, 1), None] * 2],
                3,
                K=32,
                Nq=6,
                Nkv=2,
                block_size=32,
            ),
            [(2, 6), (2, 2), (2, 2)],
            640,
        ),
    ],
    ids=lambda item: getattr(item, "op", ""),
)
def test_layers_without_a_cpu_kernel_have_the_shapes_of_their_schema(case, shapes, macs):
    opened = netloupe.load(case.proto, inputs=case.fixed_inputs)
    assert [value.shape for value in opened.graph.outputs] == shapes
    assert opened.macs == macs


def gelu(x):
    return x * (1 + np.vectorize(math.erf)(x / 2**0.5)) / 2


def swish(x):
    return x / (1 + np.exp(-x))


def standardized(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)


def real_matrix(rows):
    packed = codes(rows, 1, 16).values
    return ((np.stack([packed & 15, packed >> 4], -1).reshape(rows, 32) - 8.0) * scales(rows, 1).values).T


def rms_normalized(x):
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5)


PACKED = [each for rows in (6, 2, 2) for each in (codes(rows, 1, 16), scales(rows, 1), None)]
BLOCKS = {"K": 32, "block_size": 32, "epsilon": 1e-5}
FORMULAS = [
    (Case("BiasAdd", [[2, 5, 8], [8], [2, 5, 8]]), lambda x, bias, skip: x + bias + skip),
    (Case("BiasSplitGelu", [[2, 5, 8], [8]]), lambda x, bias: (x + bias)[..., :4] * gelu((x + bias)[..., 4:])),
    (
        Case("SwiGLU", [[2, 8], [2, 8]], limit=0.5, activation_beta=1.0),
        lambda gate, up: swish(np.minimum(gate, 0.5)) * (up.clip(-0.5, 0.5) + 1),
    ),
    (Case("GemmFastGelu", [[2, 8], [8, 3], [3]]), lambda x, matrix, bias: gelu(x @ matrix + bias)),
    (
        Case("NhwcConv", [[1, 3, 2, 5], [4, 3, 2, 5]]),
        lambda x, kernel: np.einsum("nhwi,ohwi->no", x, kernel)[None, None],
    ),
    (
        Case("SkipGroupNorm", [[2, 3, 3, 4], [4], [4], [2, 4], [4]], groups=1, activation=1),
        lambda x, scale, shift, skip, bias: swish(
            standardized(x + skip[:, None, None] + bias, (1, 2, 3)) * scale + shift
        ),
    ),
    (
        Case("MatMulNBitsMlp", [[2, 32], [2, 32], [32], *PACKED[3:]], N=2, activation="silu", **BLOCKS),
        lambda x, skip, scale: swish(y := rms_normalized(x + skip) * scale @ real_matrix(2)) * y,
    ),
    (
        Case("MatMulNBitsQkv", [[2, 32], None, [32], *PACKED], 3, Nq=6, Nkv=2, **BLOCKS),
        lambda x, scale: rms_normalized(x) * scale @ real_matrix(6),
    ),
    (
        Case(
            "MatMulBlockQuantizedFp8Weight",
            [np.eye(2, 32, 15, np.float16), Stored(values=np.full((5, 32), 1.5, float8_e4m3fn)), scales(5, 2)],
            block_size=16,
        ),
        lambda x: x @ (1.5 * scales(5, 2).values.repeat(16, 1)).T,
    ),
]


@needs_recent_runtime
@pytest.mark.parametrize(("case", "formula"), FORMULAS, ids=[case.op for case, _ in FORMULAS])
def test_layers_without_a_cpu_kernel_compute_the_formula_of_their_schema(case, formula):
    converted = convert(netloupe.load(case.proto), opset=22)
    np.testing.assert_allclose(run(converted, *case.feed)[0], formula(*case.feed), atol=2e-3)
