"""Quantisers' packings in safetensors. Each layer has 64 inputs and 32 outputs."""

import json

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

import netloupe
from netloupe.analysis.cost import totals_of
from tests.weights_only.builders import gptq, packed


def codes(bits, shape=(32, 64)):
    return np.random.default_rng(bits).integers(0, 2**bits, shape)


def ones(*shape, dtype=np.float16):
    return np.ones(shape, dtype)


def awq_words(values):
    return packed(values.reshape(-1, 8)[:, [0, 2, 4, 6, 1, 3, 5, 7]].reshape(values.shape), 4)


def without(tensors, *names):
    return {name: array for name, array in tensors.items() if name not in names}


def compressed(values, bits):
    shape = np.array(values.shape, np.int64)
    return {"fc.weight_packed": packed(values, bits), "fc.weight_scale": ones(32, 2), "fc.weight_shape": shape}


def mlx(bits):
    return {"fc.weight": packed(codes(bits), bits, "<u4"), "fc.scales": ones(32, 2), "fc.biases": ones(32, 2)}


FOUR = codes(4)
BYTES = packed(FOUR, 4, "u1")
FP4 = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6])[FOUR]
FP8_SCALES = ones(32, 4, dtype=ml_dtypes.float8_e4m3fn)
EXPONENTS = np.full((32, 2), 127, np.uint8)
LAYOUTS = {
    **{f"GPTQ {bits}": (gptq(codes(bits).T, bits), codes(bits).T) for bits in (2, 3, 4, 8)},
    "GPTQ without g_idx": (without(gptq(FOUR.T, 4), "fc.g_idx"), FOUR.T),
    "GPTQ without qzeros": (without(gptq(FOUR.T, 4), "fc.qzeros"), FOUR.T),
    "AWQ GEMM": (
        {"fc.qweight": awq_words(FOUR.T), "fc.qzeros": awq_words(FOUR.T[:2]), "fc.scales": ones(2, 32)},
        FOUR.T,
    ),
    "AWQ GEMV": (
        {"fc.qweight": packed(FOUR, 4), "fc.qzeros": ones(32, 4, dtype="i4"), "fc.scales": ones(32, 32)},
        FOUR,
    ),
    "compressed 8": (compressed(codes(8), 8), codes(8)),
    "compressed with padding": (compressed(FOUR[:, :61], 4), FOUR[:, :61]),
    "compressed NVFP4": ({"fc.weight_packed": BYTES, "fc.weight_scale": FP8_SCALES}, FP4),
    "ModelOpt NVFP4": ({"fc.weight": BYTES, "fc.weight_scale": FP8_SCALES, "fc.weight_scale_2": ones(1)}, FP4),
    "MXFP4": ({"fc.up_blocks": BYTES.reshape(32, 2, 16), "fc.up_scales": EXPONENTS}, FP4.reshape(32, 2, 32)),
    "bitsandbytes": (
        {
            "fc.weight": (FOUR[:, ::2] << 4 | FOUR[:, 1::2]).astype(np.uint8).reshape(-1, 1),
            "fc.weight.absmax": ones(32),
            "fc.weight.quant_map": ones(16),
            "fc.weight.quant_state.bitsandbytes__nf4": ones(70, dtype="u1"),
        },
        FOUR.ravel(),
    ),
}


def learned(model):
    return totals_of(model).parameters_by_class["learned"]


def assert_codes(model, tensors, expected):
    (node,) = model.graph.nodes
    weight = node.weights[0]
    assert (learned(model), weight.nbytes, netloupe.check(model)) == (expected.size, tensors[weight.name].nbytes, [])
    np.testing.assert_array_equal(weight.numpy().astype(float), expected.astype(float), strict=True)
    np.testing.assert_array_equal(np.concatenate(list(weight.chunks(length=77))).astype(float), expected.ravel())


@pytest.mark.parametrize("layout", LAYOUTS)
def test_packed_weights_count_and_read_by_the_code(layout):
    tensors, expected = LAYOUTS[layout]
    assert_codes(netloupe.load(safetensors.numpy.save(tensors)), tensors, expected)


@pytest.mark.parametrize("bits", [2, 3, 4, 5, 6, 8])
@pytest.mark.parametrize("is_overridden", [False, True])
def test_mlx_states_its_bits_in_its_configuration(tmp_path, bits, is_overridden):
    own = {"bits": bits, "group_size": 32}
    settings = {"bits": 4, "group_size": 64, "fc": own} if is_overridden else own
    (tmp_path / "config.json").write_text(json.dumps({"quantization": settings}))
    safetensors.numpy.save_file(mlx(bits), tmp_path / "m.safetensors")
    assert_codes(netloupe.load(tmp_path / "m.safetensors"), mlx(bits), codes(bits))


@pytest.mark.parametrize(
    "tensors",
    [mlx(4), {"fc.qweight": packed(FOUR, 4)}, gptq(FOUR.T, 4) | {"fc.scales": ones(2, 7)}, {"fc.W_q": BYTES}],
    ids=["MLX without its configuration", "no scales", "scales that do not fit", "HQQ"],
)
def test_an_unknown_packing_makes_the_total_a_lower_bound(tensors):
    model = netloupe.load(safetensors.numpy.save(tensors))
    assert (model.parameters, [node.name for node in model.uncounted]) == (None, ["packed weights"])
    assert [finding.severity for finding in netloupe.check(model)] == ["info"]
    for tensor in model.graph.weights:
        np.testing.assert_array_equal(tensor.numpy(), tensors[tensor.name], strict=True)


def test_a_configuration_that_does_not_parse_is_named(tmp_path):
    (tmp_path / "config.json").write_text('{"quantization": {"bits": 4,}}')
    safetensors.numpy.save_file(mlx(4), tmp_path / "m.safetensors")
    model = netloupe.load(tmp_path / "m.safetensors")
    assert model.parameters is None
    assert "config.json: line 1" in netloupe.check(model)[0].message


def test_plain_integers_are_left_alone():
    tensors = {"a.weight": BYTES, "a.weight_scale": ones(32, 1), "b.qweight": ones(4, 4, dtype="i1"), "blocks": BYTES}
    assert learned(netloupe.load(safetensors.numpy.save(tensors))) == 2 * BYTES.size + 16


def test_scales_may_lie_in_another_shard(tmp_path):
    tensors = gptq(FOUR.T, 4)
    for name, array in tensors.items():
        safetensors.numpy.save_file({name: array}, tmp_path / f"{name}.safetensors")
    (tmp_path / "index.json").write_text(json.dumps({"weight_map": {name: f"{name}.safetensors" for name in tensors}}))
    assert_codes(netloupe.load(tmp_path / "index.json"), tensors, FOUR.T)


def test_a_cut_file_keeps_its_count_and_size():
    tensors = gptq(codes(3).T, 3)
    content = safetensors.numpy.save(tensors)
    size = sum(array.nbytes for array in tensors.values())
    model = netloupe.load(content[:-size])
    assert (learned(model), totals_of(model).weight_bytes.value) == (2048, size)


FP8 = {"fc.weight": ones(2, 2, dtype=ml_dtypes.float8_e4m3fn)}


@pytest.mark.parametrize(
    "tensors",
    [
        *(gptq(FOUR.T, 4) | {"fc.scales": ones(2, 32) * bad} for bad in (np.nan, np.inf)),
        *(FP8 | {"fc.weight_scale_inv": ones(1) * bad} for bad in (np.nan, np.inf)),
        LAYOUTS["MXFP4"][0] | {"fc.up_scales": EXPONENTS | 255},
        LAYOUTS["bitsandbytes"][0] | {"fc.weight.absmax": ones(32) * np.inf},
    ],
)
def test_a_scale_that_spoils_the_real_values_is_an_error(tensors):
    findings = netloupe.check(netloupe.load(safetensors.numpy.save(tensors)))
    assert [(finding.severity, finding.code) for finding in findings] == [("error", "non-finite-weights")]
