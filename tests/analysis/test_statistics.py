import math
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from netloupe.analysis.statistics import statistics_of, summary_of
from netloupe.analysis.statistics.arithmetic import CHUNK
from netloupe.analysis.statistics.channels import Channels
from netloupe.analysis.tensor_names import NamedTensor
from netloupe.cli.weight_report import measure
from netloupe.formats.lazy_numbers import LazyNumbers
from netloupe.model import DecodedData, Quantization, RawData, Tensor, TensorData
from netloupe.storage import BytesSource


def tensor_of(array, **options):
    data = DecodedData(lambda: array, array.nbytes, array.nbytes, "test")
    return Tensor("w", array.shape, str(array.dtype), data, **options)


def int8_decibels(values, peak):
    scale = peak / 127
    return 10 * np.log10((values**2).sum() / ((values - np.round(values / scale) * scale) ** 2).sum())


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.float64, ml_dtypes.bfloat16])
@pytest.mark.parametrize(("shape", "axes"), [((7, 5, 3), "oih"), ((3, 700, 101), "io."), ((40_001, 5), "io")])
def test_floats_agree_with_numpy(dtype, shape, axes):
    array = np.random.default_rng(0).normal(0.3, 2, shape).astype(dtype)
    array.flat[:3] = 0
    values = array.astype(np.float64)
    others = tuple(axis for axis, letter in enumerate(axes) if letter != "o")
    found = statistics_of(tensor_of(array, axes=axes))
    summary = found.summary
    assert (summary.count, summary.zeros) == (values.size, (values == 0).sum())
    assert (summary.min, summary.max) == (values.min(), values.max())
    assert (summary.mean, summary.deviation) == pytest.approx((values.mean(), values.std()))
    assert summary.channels.low.tolist() == values.min(others).tolist()
    assert summary.channels.high.tolist() == values.max(others).tolist()
    assert found.histogram.counts == np.histogram(values, 64)[0].tolist()
    assert found.int8.per_tensor == pytest.approx(int8_decibels(values, abs(values).max()))
    assert found.int8.per_channel == pytest.approx(int8_decibels(values, abs(values).max(others, keepdims=True)))


@given(st.integers(1, 4), st.integers(1, 5), st.integers(1, 6), st.data())
def test_blocks_give_each_element_its_channel(outer, length, inner, data):
    channel = np.indices((outer, length, inner))[1].ravel()
    start = data.draw(st.integers(0, channel.size))
    run = channel[start : data.draw(st.integers(start, channel.size))]
    blocks = list(Channels(1, length, inner).blocks(run, start))
    assert sum(block.size for _, block in blocks) == run.size
    assert all((block == np.arange(length)[span, None]).all() for span, block in blocks)


def test_groups_multiply_the_channels():
    summary = summary_of(tensor_of(np.arange(12.0).reshape(2, 3, 2), axes="goi"))
    assert summary.channels.high.tolist() == [1, 3, 5, 7, 9, 11]


def test_non_finite_values_are_counted_and_left_out():
    array = np.array([[np.nan, np.inf, -np.inf], [1, np.nan, 3]], np.float32)
    found = statistics_of(tensor_of(array, axes="oi"))
    summary = found.summary
    assert (summary.nans, summary.infinities, summary.min, summary.max, summary.mean) == (2, 2, 1, 3, 2)
    assert summary.channels.peaks.tolist() == [0, 3]
    assert sum(found.histogram.counts) == 2
    assert found.int8.per_tensor == pytest.approx(int8_decibels(np.array([1.0, 3.0]), 3))


@pytest.mark.parametrize("array", [np.zeros((0, 3)), np.full(4, np.nan)])
def test_no_finite_value_gives_no_figures(array):
    found = statistics_of(tensor_of(array, axes="oi"))
    assert (found.summary.count, found.summary.min, found.histogram) == (array.size, None, None)


def test_constants_and_extremes():
    assert statistics_of(tensor_of(np.zeros(5))).histogram.counts == [5]
    assert statistics_of(tensor_of(np.full((), 0.1))).int8.per_tensor == math.inf
    huge = statistics_of(tensor_of(np.array([-1.7e308, 1.7e308])))
    assert (huge.summary.deviation, huge.histogram.counts[0], huge.histogram.counts[-1]) == (None, 1, 1)
    assert statistics_of(tensor_of(np.array([2**63 - 1]))).histogram.counts == [1]


def test_a_large_offset_does_not_swallow_the_deviation():
    array = 1e9 + np.random.default_rng(1).normal(size=200_000)
    assert summary_of(tensor_of(array)).deviation == pytest.approx(array.std())


def test_what_is_not_real_numbers_has_no_statistics():
    assert statistics_of(Tensor("w", (2, 2), "float32")) is None
    assert summary_of(tensor_of(np.ones(2, np.complex64))) is None


def test_integers_get_whole_bins():
    assert statistics_of(tensor_of(np.array([True, False, True]))).histogram.counts == [1, 2]
    assert statistics_of(tensor_of(np.arange(255, dtype=np.uint8))).histogram.counts == [4] * 63 + [3]


@given(st.sampled_from([f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]), st.data())
def test_integer_bins_run_from_the_least_value_to_the_greatest(dtype, data):
    limits = np.iinfo(dtype)
    values = data.draw(st.lists(st.integers(max(limits.min, -(2**51)), min(limits.max, 2**51)), min_size=1))
    histogram = statistics_of(tensor_of(np.array(values, dtype))).histogram
    assert (histogram.low, histogram.high) == (min(values), max(values))
    spans = [histogram.span(index, index) for index in range(len(histogram.counts))]
    assert all(end.is_integer() for span in spans for end in span)
    assert histogram.counts == [sum(first <= value <= last for value in values) for first, last in spans]


@pytest.mark.parametrize(("stored", "scale"), [(True, 1), (False, 0.1)])
def test_the_histogram_of_int8_codes_stays_within_them(stored, scale):
    tensor = tensor_of(np.arange(-127, 128, dtype=np.int8), quantization=Quantization((0.1,)))
    histogram = statistics_of(tensor, stored=stored).histogram
    assert (histogram.low, histogram.high) == pytest.approx((-127 * scale, 127 * scale))
    assert histogram.counts == [4] * 63 + [3]
    assert histogram.span(0, 0) == pytest.approx((-127 * scale, -124 * scale))


def test_packed_four_bit_codes():
    data = RawData(BytesSource("w", bytes([0x78, 0x0F])), "int4")  # -8, 7, -1, 0
    tensor = Tensor("w", (2, 2), "int4", data, quantization=Quantization((0.5, 2.0), axis=0, bits=4))
    found = statistics_of(tensor)
    assert (found.summary.channels.low.tolist(), found.summary.channels.high.tolist()) == ([-4, -2], [3.5, 0])
    assert (found.codes.used_share, found.codes.saturated, found.int8) == (0.25, 0.5, None)
    assert statistics_of(tensor, stored=True).summary.min == -8


def test_symmetric_int8_saturates_at_minus_127():
    tensor = tensor_of(np.array([-127, 0, 5, 127], np.int8), quantization=Quantization((0.1,)))
    assert statistics_of(tensor).codes.saturated == 0.5


def assert_agrees_with_numpy(found, values, others, has_int8=True):
    """`values` are float64, and `others` the axes that are not the channels'."""
    is_finite = np.isfinite(values)
    finite, masked, zeroed = values[is_finite], np.ma.masked_invalid(values), np.where(is_finite, values, 0)
    summary = found.summary
    counts = (values == 0).sum(), np.isnan(values).sum(), np.isinf(values).sum()
    assert (summary.zeros, summary.nans, summary.infinities) == counts
    assert (summary.min, summary.max) == (finite.min(), finite.max())
    assert (summary.mean, summary.deviation) == pytest.approx((finite.mean(), finite.std()), rel=1e-10, abs=0)
    assert summary.channels.low.tolist() == masked.min(others).filled(0).tolist()
    assert summary.channels.high.tolist() == masked.max(others).filled(0).tolist()
    assert found.histogram.counts == np.histogram(finite, 64)[0].tolist()
    if has_int8:
        peaks = abs(zeroed).max(others, keepdims=True)
        assert found.int8.per_tensor == pytest.approx(int8_decibels(zeroed, peaks.max()))
        assert found.int8.per_channel == pytest.approx(int8_decibels(zeroed, np.where(peaks, peaks, 1)))


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.float64, ml_dtypes.bfloat16, ml_dtypes.float8_e5m2])
@pytest.mark.parametrize("offset", [0, 1, -300])
@pytest.mark.parametrize(("axes", "others"), [("oi", 1), ("io", 0)])
def test_several_chunks_with_faults_and_offsets_agree_with_numpy(dtype, offset, axes, others):
    array = np.random.default_rng(2).normal(offset, 1 if dtype is not ml_dtypes.float8_e5m2 else 90, (601, 503))
    assert array.size > 2 * CHUNK
    array[7], array[9], array[:, 11] = 0, np.nan, -0.0
    array[600, :3] = np.inf, -np.inf, np.nan
    array = array.astype(dtype)
    assert_agrees_with_numpy(statistics_of(tensor_of(array, axes=axes)), array.astype(np.float64), others)


@pytest.mark.parametrize("span", [3, 7, 49, 103, 1001])
def test_a_value_on_the_edge_of_two_bins_is_in_the_upper_one(span):
    assert statistics_of(tensor_of(np.arange(65.0) * span)).histogram.counts == [1] * 63 + [2]


@pytest.mark.parametrize("exponent", [-1060, -600, 600, 1015])
def test_extreme_magnitudes_change_no_histogram_and_no_ratio(exponent):
    values = np.random.default_rng(3).integers(-300, 400, (20, 50)).astype(np.float64)
    found = statistics_of(tensor_of(np.ldexp(values, exponent), axes="oi"))
    assert found.histogram.counts == np.histogram(values, 64)[0].tolist()
    assert found.int8.per_tensor == pytest.approx(int8_decibels(values, abs(values).max()))
    assert found.int8.per_channel == pytest.approx(int8_decibels(values, abs(values).max(1, keepdims=True)))


@pytest.mark.parametrize(("axis", "axes"), [(0, "oi"), (1, "io")])
def test_quantised_weights_of_several_chunks_agree_with_numpy(axis, axes):
    random = np.random.default_rng(4)
    codes = random.integers(-100, 128, (601, 503), np.int8)
    scale, zero = random.uniform(0.1, 1, codes.shape[axis]), random.integers(-9, 9, codes.shape[axis])
    quantization = Quantization(scale.tolist(), zero.tolist(), axis)
    found = statistics_of(tensor_of(codes, axes=axes, quantization=quantization))
    real = (codes - np.expand_dims(zero, 1 - axis)) * np.expand_dims(scale, 1 - axis)
    assert_agrees_with_numpy(found, real.astype(np.float32).astype(np.float64), 1 - axis, has_int8=False)
    assert (found.codes.used, found.codes.saturated) == (228, (codes == 127).mean())


@given(st.lists(st.integers(1, 7), min_size=1, max_size=3), st.none() | st.integers(1, 8), st.data())
def test_any_run_of_codes_takes_the_scales_of_its_channels_or_blocks(shape, block_size, data):
    axis = data.draw(st.integers(0, len(shape) - 1))
    sizes = list(shape) if block_size else [1] * len(shape)
    sizes[axis] = -(-shape[axis] // (block_size or 1))
    scales = np.arange(1.0, math.prod(sizes) + 1).reshape(sizes)
    spread = np.broadcast_to(scales.repeat(block_size or 1, axis).take(range(shape[axis]), axis), shape).ravel()
    start = data.draw(st.integers(0, spread.size))
    expected = spread[start : data.draw(st.integers(start, spread.size))]
    quantization = Quantization(scales.ravel().tolist(), (-scales).ravel().tolist(), axis, block_size)
    real = quantization.dequantize(np.ones(expected.size, np.int8), start, tuple(shape))
    assert real.tolist() == ((1 + expected) * expected).tolist()


def test_the_weights_command_keeps_no_scales():
    def entry():
        scales = LazyNumbers(2**16, lambda: np.ones(2**16))
        tensor = tensor_of(codes, quantization=Quantization(scales, axis=1, block_size=2))
        return NamedTensor("w", tensor, None)

    codes = np.ones((2**8, 2**9), np.int8)
    entries = [entry() for _ in range(8)]
    tracemalloc.start()
    reports = measure(entries)
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert [report.statistics.summary.max for report in reports] == [1] * 8
    assert kept < 4 * 2**16


def test_memory_does_not_grow_with_the_tensor():
    class Ramp(TensorData):
        nbytes = 2**25

        def read(self, start, count):
            return np.arange(start, start + count, dtype=np.float32)

    tracemalloc.start()
    found = statistics_of(Tensor("w", (2**10, 2**13), "float32", Ramp(), axes="oi"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.summary.max == 2**23 - 1
    assert peak < Ramp.nbytes / 4
