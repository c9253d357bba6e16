"""The sizes and values of ggml's types. Block layouts are those of ggml-common.h."""

import struct

import gguf
import numpy as np
import pytest

import netloupe
from tests.weights_only.builders import described, gguf_files, raw_gguf

# The package gives Q8_1 the size that it had before its scales became float16, and may lack the newest types.
SIZES = {int(type): (type.name, *size) for type, size in gguf.GGML_QUANT_SIZES.items()} | {
    9: ("Q8_1", 32, 36),
    31: ("Q4_0_4_4", 32, 18),
    39: ("MXFP4", 32, 17),
    40: ("NVFP4", 64, 36),
    41: ("Q1_0", 128, 18),
    42: ("Q2_0", 64, 18),
}
NUMBERS = {name: number for number, (name, _, _) in SIZES.items()}


def load_blocks(name, data):
    _, length, size = SIZES[NUMBERS[name]]
    tensor = described("w", (length, len(data) // size), NUMBERS[name])
    return netloupe.load(raw_gguf([tensor], data=data + bytes(-len(data) % 32)))


@pytest.mark.parametrize("name", NUMBERS)
def test_a_size_is_known_without_the_values(name):
    _, length, size = SIZES[NUMBERS[name]]
    model = netloupe.load(raw_gguf([described("w", (2 * length, 3), NUMBERS[name])], data=bytes(6 * size - 1)))
    assert [(tensor.has_data, tensor.nbytes) for tensor in model.graph.weights] == [(False, 6 * size)]
    assert [finding.code for finding in netloupe.check(model) if finding.severity == "error"] == ["weight-file-short"]


def test_big_endian_blocks_have_a_size_and_can_be_cut_short():
    blocks, types = {"w": np.zeros((16, 34), np.uint8)}, {"w": gguf.GGMLQuantizationType.Q8_0}
    (content,) = gguf_files(blocks, types, endianess=gguf.GGUFEndian.BIG).values()
    assert [(tensor.has_data, tensor.nbytes) for tensor in netloupe.load(content).graph.weights] == [(False, 544)]
    assert "weight-file-short" in [finding.code for finding in netloupe.load(content[:-1]).findings]


IN_PACKAGE = [type for type in gguf.GGMLQuantizationType if hasattr(gguf.quants, type.name) and type.name != "BF16"]


@pytest.mark.parametrize("type", IN_PACKAGE, ids=lambda type: type.name)
def test_blocks_read_in_chunks_equal_the_whole(type):
    blocks = np.random.default_rng(3).integers(0, 255, (200, 2 * gguf.GGML_QUANT_SIZES[type][1]), np.uint8)
    (tensor,) = netloupe.load(gguf_files({"w": blocks}, {"w": type})["m.gguf"]).graph.weights
    with np.errstate(all="ignore"):
        expected = gguf.dequantize(blocks, type)
    assert (tensor.dtype, tensor.shape, tensor.nbytes) == (type.name, expected.shape, blocks.size)
    np.testing.assert_array_equal(np.concatenate(list(tensor.chunks(real=True, length=1000))), expected.ravel())


HALF, NAN, INFINITE = (struct.pack("<e", number) for number in (0.5, np.nan, np.inf))
BLOCKS = {
    "Q1_0": (HALF + b"\x03" * 16, [0.5, 0.5, *[-0.5] * 6] * 16),
    "Q2_0": (HALF + bytes([0b11_10_01_00]) * 16, [-0.5, 0, 0.5, 1] * 16),
    "Q8_1": (2 * HALF + b"\x04\xfe" * 16, [2, -1] * 16),
    "Q8_K": (struct.pack("<f", 0.5) + b"\x04\xfe" * 128 + b"\x07" * 32, [2, -1] * 128),
    "MXFP4": (b"\x80" + b"\xf1" * 16, [1] * 16 + [-12] * 16),
    "NVFP4": (b"\x38\x44\x7f\x01" + b"\xa2" * 32, np.repeat([1, -1, 3, -3, 0, 0, 2**-9, -(2**-9)], 8).tolist()),
}


@pytest.mark.parametrize("name", BLOCKS)
def test_types_that_the_package_may_lack_are_decoded_without_it(name, monkeypatch):
    monkeypatch.delattr(gguf, "dequantize")
    block, values = BLOCKS[name]
    assert load_blocks(name, 2 * block).graph.weights[0].dequantized().tolist() == [values, values]


@pytest.mark.parametrize("name", [name for name, length, _ in SIZES.values() if length > 1])
def test_a_block_whose_scale_is_nan_is_an_error(name):
    """All bits set is a NaN in float16, float32 and E8M0, wherever a block keeps its scale."""
    _, length, size = SIZES[NUMBERS[name]]
    errors = [str(f) for f in netloupe.check(load_blocks(name, bytes(size) + b"\xff" * size)) if f.severity == "error"]
    if name in ("NVFP4", "Q4_0_4_4"):  # the first has no NaN, and the second can't be read
        assert not errors
    else:
        assert len(errors) == 1
        assert f"has {length} NaN values in {2 * length}" in errors[0]


@pytest.mark.parametrize(("scale", "words"), [(NAN, "32 NaN"), (INFINITE, "32 infinite")])
def test_q8_0_with_a_bad_scale(scale, words):
    (finding,) = netloupe.check(load_blocks("Q8_0", HALF + b"\1" * 32 + scale + b"\1" * 32))
    assert (finding.severity, finding.code, words in finding.message) == ("error", "non-finite-weights", True)


def test_blocks_get_no_advice_about_float16():
    assert netloupe.check(load_blocks("Q8_0", struct.pack("<e", 6e4) + b"\x7f" * 32)) == []
