import numpy as np
import pytest

from netloupe import ModelError, Quantization, Tensor
from netloupe.model import RawData
from netloupe.model.text import format_bytes, format_count
from netloupe.storage import BytesSource


def tensor_of(codes, quantization=None):
    data = RawData(BytesSource("t", codes.tobytes()), codes.dtype.name)
    return Tensor("t", codes.shape, codes.dtype.name, data, quantization=quantization)


CODES = np.arange(-12, 12, dtype=np.int8).reshape(2, 4, 3)


def test_scales_by_axis_apply_across_chunk_borders():
    scale, zero = np.array([1, 2, 3, 4]), np.array([0, 1, 0, -1])
    tensor = tensor_of(CODES, Quantization(scale.tolist(), zero.tolist(), axis=1))
    expected = (CODES - zero[:, None]) * scale[:, None]
    assert np.array_equal(tensor.dequantized(), expected)
    assert np.array_equal(np.concatenate(list(tensor.chunks(real=True, length=5))), expected.ravel())


def test_scales_by_block():
    scale = np.arange(1, 13).reshape(2, 2, 3)
    tensor = tensor_of(CODES, Quantization(scale.ravel().tolist(), axis=1, block_size=2))
    assert np.array_equal(tensor.dequantized(), CODES * scale.repeat(2, axis=1))


def test_scales_that_do_not_fit_give_an_error():
    with pytest.raises(ModelError, match="3 scales where its shape needs 4"):
        tensor_of(CODES, Quantization([1, 2, 3], axis=1)).dequantized()


def test_four_bit_values_are_unpacked_low_bits_first_with_their_sign():
    tensor = Tensor("t", (3,), "int4", RawData(BytesSource("t", b"\xf1\x08"), "int4"))
    assert tensor.numpy().astype(int).tolist() == [1, -1, -8]
    assert tensor.read(1, 2).astype(int).tolist() == [-1, -8]


def test_a_tensor_without_a_file_says_so():
    with pytest.raises(ModelError, match="has no values"):
        Tensor("t", (2,)).numpy()


def test_figures_keep_three_digits():
    counts = [format_count(count) for count in (None, 999, 1000, 999_499, 999_500, 60_965_224)]
    assert counts == ["?", "999", "1.00 k", "999 k", "1.00 M", "61.0 M"]
    assert format_bytes(1536) == "1.50 KiB"
