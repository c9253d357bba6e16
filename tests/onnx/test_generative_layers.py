"""The layers of generative models, one at a time, against ONNX Runtime."""

import numpy as np
import pytest

import netloupe
from netloupe import ops
from netloupe.inference import lowering_of
from tests.convert.running import convert, op_types, run
from tests.onnx.builders import info
from tests.onnx.single_layers import (
    BUFFER,
    KEYS,
    PAST,
    QUERY,
    TOTAL,
    Case,
    Stored,
    codes,
    int32,
    needs_recent_runtime,
    scales,
)

PROMPT, CHUNK = (2, 4, 0), (1, 3, 5)
ANGLES = {7: Stored(20, 8), 8: Stored(values=Stored(21, 8).values[1:])}


def grouped(more=None, sizes=(2, 1, 5), outputs=3, **attributes):
    """4 heads of 16 features that share 2. `more` replaces inputs, by their index."""
    last = int32(*[sum(sizes[1:]) - 1] * sizes[0])
    inputs = {0: QUERY, 1: KEYS, 2: KEYS, 3: PAST, 4: PAST, 5: last, 6: TOTAL, **(more or {})}
    listed = [inputs.get(index) for index in range(max(inputs) + 1)]
    return Case("GroupQueryAttention", listed, outputs, sizes, num_heads=4, kv_num_heads=2, **attributes)


def multi_head(*more, outputs=1, sizes=CHUNK, op="MultiHeadAttention", **attributes):
    return Case(op, [KEYS, KEYS, KEYS, *more], outputs, sizes, num_heads=2, **attributes)


def projected(*more, outputs=1, **attributes):
    return Case("Attention", [KEYS, Stored(32, 96), Stored(96), *more], outputs, CHUNK, num_heads=2, **attributes)


def standard(op, inputs, outputs=1, sizes=CHUNK, **attributes):
    return Case(op, inputs, outputs, sizes, opset=24, domain="", **attributes)


def experts(inner=24, **attributes):
    weights = [Stored(4, inner * (1 + ("swiglu_fusion" in attributes)), 32), Stored(4, 32, inner)]
    biases = [Stored(*each.values.shape[:2]) for each in weights]
    return Case("MoE", [KEYS, ["b*s", 4], weights[0], biases[0], weights[1], biases[1]], 1, PROMPT, k=2, **attributes)


def quantized_experts(bits, block=0, has_zeros=False, has_shares=False):
    """4 experts, 2 of them active, with 32 features outside and 64 inside."""
    inputs, zeros = [KEYS, ["b*s", 4]], []
    for rows, length in ((128, 32), (32, 64)):
        blocks = (rows, length // block) if block else (rows,)
        inputs += [codes(4, rows, length * bits // 8), scales(4, *blocks), Stored(4, rows)]
        zeros.append(codes(4, *blocks[:-1], -(-blocks[-1] * bits // 8)))
    settings = {"activation_type": "swiglu", "swiglu_fusion": 1, "normalize_routing_weights": 1}
    inputs += [None] * 3 + (zeros if has_zeros else [None] * 2) + [None, scales(8, 4)] * has_shares
    return Case("QMoE", inputs, 1, PROMPT, k=2, expert_weight_bits=bits, block_size=block or None, **settings)


TOKENS = int32([1, 0, 6], [2, 2, 5])
EMBEDDING = [TOKENS, TOKENS % 2, Stored(7, 8), Stored(9, 8), Stored(2, 8), Stored(8), scales(8)]
PLACES = np.array([[5, 9, 2]])
BY_HEAD = ["b", 2, "s", 16]
EXACT = {
    "grouped, one token": grouped(),
    "grouped, prompt": grouped(sizes=PROMPT),
    "grouped, chunk": grouped(sizes=CHUNK, scale=0.3, softcap=1.5),
    "grouped, no past": grouped({3: None, 4: None}, PROMPT),
    "grouped, packed": grouped({0: ["b", "s", 128], 1: None, 2: None, **ANGLES}, CHUNK, do_rotary=1),
    "grouped, interleaved": grouped(ANGLES, PROMPT, do_rotary=1, rotary_interleaved=1),
    "grouped, given positions": grouped({**ANGLES, 9: PLACES}, CHUNK, do_rotary=1),
    "grouped, positions of a prompt": grouped({**ANGLES, 9: PLACES}, (1, 3, 0), do_rotary=1),
    "grouped, window": grouped(sizes=CHUNK, local_window_size=3),
    "grouped, bias and sinks": grouped({10: ["b", 1, "s", "t"], 11: Stored(4)}, CHUNK),
    "grouped, smooth": grouped(smooth_softmax=1),
    "grouped, both ways": grouped(sizes=CHUNK, causal=0),
    "grouped, total as an input": grouped({6: np.array(6, np.int32)}),
    "grouped, another layer's cache": grouped(
        {1: ["b", 0, 32], 2: ["b", 0, 32], 3: ["b", 2, "t", 16], 4: ["b", 2, "t", 16], **ANGLES}, CHUNK, do_rotary=1
    ),
    "multi-head, past": multi_head(Stored(96), None, [1, 2, "s", "t"], PAST, PAST, outputs=3, unidirectional=1),
    "multi-head, mask": multi_head(None, int32([1, 0, 1, 1, 0, 1, 1, 1]), None, PAST, PAST, outputs=3),
    "multi-head, lengths": Case("MultiHeadAttention", [*[[2, "s", 32]] * 3, None, int32(2, 4)], 1, PROMPT, num_heads=2),
    "multi-head, keys by head": Case("MultiHeadAttention", [KEYS, PAST, PAST], num_heads=2),
    "projected, past": projected(None, [2, *PAST], outputs=2, unidirectional=1),
    "projected, with defaults stated": projected(past_present_share_buffer=0, do_rotary=0, rotary_embedding_dim=0),
    "projected, first present": projected(int32([1, 1, 0]), outputs=2),
    "rotary": Case("RotaryEmbedding", [QUERY, PLACES, *ANGLES.values()], 1, CHUNK),
    "rotary, from an offset": Case("RotaryEmbedding", [BY_HEAD, PLACES[0, :1], *ANGLES.values()], 1, PROMPT),
    "rotary, in part": Case(
        "RotaryEmbedding", [QUERY, PLACES, *ANGLES.values()], 1, CHUNK, num_heads=2, rotary_embedding_dim=16
    ),
    "ONNX's rotary": standard("RotaryEmbedding", [QUERY, *ANGLES.values(), PLACES], num_heads=4, interleaved=1),
    "ONNX's attention, past": standard(
        "Attention", [QUERY, KEYS, KEYS, ["s", "t"], PAST, PAST], 3, q_num_heads=4, kv_num_heads=2, is_causal=1
    ),
    "ONNX's attention, buffer": standard(
        "Attention", [BY_HEAD, PAST, PAST, None, None, None, np.array([3, 5])], sizes=(2, 2, 5), is_causal=1
    ),
    "ONNX's scatter": standard("TensorScatter", [PAST, BY_HEAD, np.array([3, 0])], sizes=(2, 2, 5)),
    "ONNX's ring": standard("TensorScatter", [PAST, BY_HEAD, np.array([4, 7])], sizes=(2, 2, 5), mode="circular"),
    **{f"experts, {name}": experts(activation_type=name) for name in ("relu", "gelu", "silu", "identity")},
    "experts, clipped SwiGLU": experts(
        activation_type="swiglu",
        swiglu_fusion=1,
        swiglu_limit=2.0,
        activation_alpha=1.7,
        activation_beta=1.0,
        normalize_routing_weights=1,
    ),
    "experts, with the axes of older files": Case(
        "MoE", [KEYS, ["b*s", 4], Stored(4, 32, 24), None, Stored(4, 24, 32)]
    ),
    "experts, with given shares": quantized_experts(8, has_shares=True),
    "experts of 4 bits": quantized_experts(4),
    "experts of 8 bits, with zero points": quantized_experts(8, has_zeros=True),
    "experts of 4 bits, with zero points": quantized_experts(4, has_zeros=True),
    "experts of 4 bits in blocks": quantized_experts(4, 16, has_zeros=True),
    "experts of 2 bits in blocks": quantized_experts(2, 16),
    "embedding": Case("EmbedLayerNormalization", [*EMBEDDING, int32([1, 1, 0], [1, 0, 0])], 3),
    "embedding, given positions": Case("EmbedLayerNormalization", [*EMBEDDING, None, TOKENS[:1]], 2),
    "causal convolution": Case(
        "CausalConvWithState", [["b", 6, "s"], Stored(6, 1, 3), Stored(6), ["b", 6, 4]], 2, CHUNK, dilation=2
    ),
    "first causal convolution": Case("CausalConvWithState", [["b", 6, "s"], Stored(6, 1, 4)], 2, activation="silu"),
    "gated sum": Case("GatedAdd", [KEYS, KEYS, ["b", "s", 1]]),
    "gated norm": Case("GatedRMSNorm", [KEYS, Stored(8), KEYS]),
    "decay": Case("LinearAttentionGate", [KEYS, Stored(32), scales(32), KEYS], 2),
    "transposed product": Case("TransposeMatMul", [KEYS, Stored(5, 32)], transB=1, alpha=0.5),
}
INEXACT = {
    "grouped, scores": (grouped(outputs=4, qk_output=1), "b*s*t*128"),
    "grouped, ring": (
        grouped({3: BUFFER, 4: BUFFER}, (1, 1, 20), local_window_size=4, sliding_window_cache=1),
        "21*128",
    ),
    **{
        f"grouped, cache of {bits} bits": (
            grouped(
                {**dict.fromkeys((3, 4), np.ones((2, 2, 5, 2 * bits), dtype)), 12: scales(1), 13: scales(1)},
                k_quant_type="PER_TENSOR",
                v_quant_type="PER_TENSOR",
                kv_cache_bit_width=bits,
            ),
            "b*s*t*128",
        )
        for bits, dtype in ((8, np.int8), (4, np.uint8))
    },
    "multi-head, scores": (multi_head(None, None, None, PAST, PAST, outputs=4), "b*s*t*64"),
    "one masked token": (
        multi_head(
            *(None, None, BUFFER, BUFFER, Stored(values=int32(5))),
            outputs=3,
            sizes=(2, 1, 5),
            op="DecoderMaskedMultiHeadAttention",
            past_present_share_buffer=1,
        ),
        "b*s*t*64",
    ),
    "table of 4 bits": (
        Case("MatMulBnb4", [KEYS, codes(80), scales(10)], K=32, N=5, block_size=16, quant_type=1),
        "b*160",
    ),
    "linear attention": (
        Case(
            "LinearAttention",
            [QUERY, KEYS, ["b", "s", 10], None, None, ["b", "s", 2]],
            2,
            CHUNK,
            q_num_heads=4,
            kv_num_heads=2,
            update_rule="delta",
        ),
        "b*s*16*5*(4 + 2*2)",
    ),
    "gated delta net": (
        Case(
            "GatedDeltaNet",
            [*[["b", "s", 2, 16]] * 2, ["b", "s", 4, 8], None, *[["b", "s", 4]] * 2, ["b", 4, 8, 16]],
            2,
            CHUNK,
        ),
        "b*s*16*8*(4 + 2*4)",
    ),
}


def checked_layer(case):
    """Its lowering for free sizes, once those and the fixed sizes have given the runtime's shapes and types."""
    expected = run(case.proto, *case.feed)
    free, fixed = netloupe.load(case.proto), netloupe.load(case.proto, inputs=case.fixed_inputs)
    for opened in (free, fixed):
        found = [(tuple(map(case.bound, value.shape)), value.dtype) for value in opened.graph.outputs]
        assert found == [(array.shape, array.dtype.name) for array in expected]
        assert [finding for finding in netloupe.check(opened) if finding.severity == "error"] == []
    lowered = lowering_of(free.graph.nodes[-1])
    assert fixed.macs == case.bound(lowered.macs) is not None
    return lowered, expected


@needs_recent_runtime
@pytest.mark.parametrize("name", EXACT)
def test_the_operations_compute_what_the_runtime_does(name):
    case = EXACT[name]
    lowered, expected = checked_layer(case)
    assert lowered.inexact == ""
    converted = convert(netloupe.load(case.proto), opset=22)
    assert case.op not in op_types(converted)
    for result, wanted in zip(run(converted, *case.feed), expected, strict=True):
        np.testing.assert_allclose(result, wanted, rtol=1e-4, atol=1e-4 * np.abs(wanted).max(initial=1))


@needs_recent_runtime
@pytest.mark.parametrize("name", INEXACT)
def test_inexact_layers_say_so_and_have_shapes_and_macs(name):
    case, macs = INEXACT[name]
    lowered, _ = checked_layer(case)
    assert lowered.inexact
    assert case.bound(lowered.macs) == case.bound(macs)


@needs_recent_runtime
def test_a_shared_buffer_keeps_its_length_and_each_sample_is_written_at_its_own_end():
    case = grouped({3: BUFFER, 4: BUFFER, 5: int32(2, 5), **ANGLES}, do_rotary=1)
    expected, opened = run(case.proto, *case.feed), netloupe.load(case.proto, inputs=case.fixed_inputs)
    assert [value.shape for value in opened.graph.outputs] == [array.shape for array in expected]
    assert opened.macs == 2 * 6 * 128
    y, keys, _ = run(convert(opened, opset=20), *case.feed)
    np.testing.assert_allclose(y, expected[0], atol=1e-4)
    for sample, end in enumerate((3, 6)):
        np.testing.assert_allclose(keys[sample, :, :end], expected[1][sample, :, :end], atol=1e-4)


def test_a_cache_to_which_the_file_gives_the_length_of_the_past_is_a_buffer():
    proto = grouped({3: BUFFER, 4: BUFFER, 6: np.array(6, np.int32)}).proto
    proto.graph.output[1].CopyFrom(info("y1", BUFFER))
    lowered = lowering_of(netloupe.load(proto).graph.nodes[0])
    assert (lowered.outputs[2].shape, lowered.macs) == (("b", 2, 12, 16), f"{12 * 128}*b*s")


@needs_recent_runtime
def test_a_padded_chunk_is_placed_by_its_number_of_tokens():
    case = grouped({3: BUFFER, 4: BUFFER, 5: int32(6), 16: int32(2), **ANGLES}, CHUNK, do_rotary=1)
    y = run(convert(netloupe.load(case.proto, inputs=case.fixed_inputs), opset=20), *case.feed)[0]
    np.testing.assert_allclose(y[:, :2], run(case.proto, *case.feed)[0][:, :2], atol=1e-4)


def test_a_table_of_4_bits_counts_by_the_element_and_has_its_first_code_in_the_high_bits():
    matrix, scale = netloupe.load(INEXACT["table of 4 bits"][0].proto).graph.nodes[0].weights
    assert (matrix.shape, matrix.role, matrix.nbytes, scale.role) == ((5, 32), "weight", 80, "quantization")
    found, stored = matrix.numpy().astype(int).reshape(-1, 2), codes(80).values
    np.testing.assert_array_equal(found @ [16, 1], stored)


@pytest.mark.parametrize(("bits", "block"), [(2, 16), (3, 32), (4, 0), (8, 0)])
def test_packed_experts_count_by_the_element_and_only_active_ones_for_macs(bits, block):
    case = quantized_experts(bits, block)
    opened = netloupe.load(case.proto, inputs=case.fixed_inputs)
    layer, matrices = opened.graph.nodes[0], 128 * 32 + 32 * 64
    counts = {role: sum(w.size for w in layer.weights if w.role == role) for role in ("weight", "bias", "quantization")}
    assert counts == {
        "weight": 4 * matrices,
        "bias": 4 * 160,
        "quantization": 4 * (matrices // block if block else 160),
    }
    assert opened.macs == 2 * 4 * 2 * matrices
    steps = [step for _, step in lowering_of(layer).steps_of(ops.ExpertDense)]
    assert [(step.inputs[1].shape, step.inputs[3].shape) for step in steps] == [
        ((4, 128, 32), (8, 2)),
        ((4, 32, 64), (8, 2)),
    ]
    weight, stored = layer.weights[0], codes(4, 128, 4 * bits).values
    digits = np.unpackbits(stored, bitorder="little").reshape(4, 128, 32, bits)
    np.testing.assert_array_equal(weight.numpy().astype(int), digits @ 2 ** np.arange(bits))


@pytest.mark.parametrize(
    ("case", "words"),
    [
        (grouped({3: ["b", 3, "p", 16]}), "into a cache of"),
        (grouped({4: ["b", 2, "p", 8]}), "into a cache of"),
        (grouped({0: ["b", "s", 100], 1: None, 2: None}), "do not divide"),
        (grouped(do_rotary=1), "needs cos_cache"),
        (grouped({7: Stored(20, 16), 8: Stored(20, 16)}, do_rotary=1), "angles for 32 features"),
        (Case("MoE", [[3, 8], [3, 2], [2, 4, 8], None, [2, 8, 4]], k=3), "3 of 2 experts"),
        (Case("MoE", [[3, 8], [4, 2], [2, 4, 8], None, [2, 8, 4]]), "chosen for 4 rows"),
    ],
)
@needs_recent_runtime
def test_what_the_runtime_refuses_is_an_error(case, words):
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        run(case.proto, *case.feed)
    assert any(
        words in finding.message for finding in netloupe.check(netloupe.load(case.proto)) if finding.severity == "error"
    )
