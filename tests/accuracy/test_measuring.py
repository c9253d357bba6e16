"""The figures, causes and verdicts of a run, on a network that NumPy computes too."""

import tracemalloc

import numpy as np
import pytest

import netloupe
from netloupe.accuracy import measuring
from netloupe.accuracy.tallies import ErrorTally, HistogramTally
from tests.accuracy.nets import (
    DATA,
    LAYERS,
    WEIGHTS,
    accuracies,
    computed,
    fitting_scales,
    net,
    snr,
    suspects,
    value_of,
)

pytest.importorskip("onnxruntime")

FIRST, SECOND, THIRD = map(value_of, LAYERS)


@pytest.fixture
def left(tmp_path):
    return net(tmp_path / "left.onnx")


def rounded(array, scale):
    return np.clip(np.rint(array / np.float32(scale)), -128, 127) * np.float32(scale)


def test_the_figures_are_numpys_also_when_the_samples_are_taken_in_batches(left, tmp_path, monkeypatch):
    monkeypatch.setattr(measuring, "BATCH_BYTES", 4 * 4 * DATA[0].nbytes)
    scales, exact = fitting_scales(), computed(DATA)
    right = net(tmp_path / "right.onnx", scales=scales)
    assert netloupe.diff(left, right).verdict == "unchecked"
    result = netloupe.diff(left, right, run=True, data=DATA)
    assert (result.verdict, result.run.samples, suspects(result)) == ("same", 6, [])

    x = rounded(rounded(DATA, scales["x"]) @ WEIGHTS[LAYERS[0]], scales[FIRST])
    ours, theirs = exact[SECOND].ravel(), rounded(x @ WEIGHTS[LAYERS[1]], scales[SECOND]).ravel()
    second = accuracies(result)[SECOND]
    cosine = ours @ theirs / np.linalg.norm(ours) / np.linalg.norm(theirs)
    assert second.accumulated == pytest.approx((snr(ours, theirs), cosine, np.abs(ours - theirs).max()), rel=1e-3)
    alone = rounded(exact[FIRST], scales[FIRST]) @ WEIGHTS[LAYERS[1]]
    assert second.alone.snr == pytest.approx(snr(alone, rounded(alone, scales[SECOND])), abs=0.1)
    assert sum(second.histograms.left) == sum(second.histograms.right) == DATA.size


@pytest.mark.parametrize(("factor", "end"), [(1 / 8, "ArgMax"), (200, "Softmax")])
def test_a_range_that_does_not_fit_is_named_and_later_layers_are_not(tmp_path, factor, end):
    scales = fitting_scales()
    scales[SECOND] *= factor
    models = net(tmp_path / "left.onnx", end=end), net(tmp_path / "right.onnx", scales=scales, end=end)
    result = netloupe.diff(*models, run=True, data=DATA)
    assert (result.verdict, result.run.has_failed, suspects(result)) == ("different", True, [SECOND])
    numbers, cause = computed(DATA)[SECOND], result.run.ranking[0].accuracy.cause
    assert f"{numbers.min():.4g} to {numbers.max():.4g}" in cause
    assert f"{-128 * scales[SECOND]:.4g} to {127 * scales[SECOND]:.4g}" in cause
    clipped = np.mean((numbers > 128 * scales[SECOND]) | (numbers < -129 * scales[SECOND]))
    assert (f"clips {clipped:.0%}" if factor < 1 else "to 3 of 256 codes") in cause


def test_an_index_that_hides_the_error_does_not_pass(tmp_path):
    doubled = WEIGHTS | {LAYERS[2]: WEIGHTS[LAYERS[2]] * 2}
    models = net(tmp_path / "left.onnx", end="ArgMax"), net(tmp_path / "right.onnx", doubled, end="ArgMax")
    result = netloupe.diff(*models, run=True)
    (output,) = result.run.outputs
    assert output.closeness.max_error == 0
    assert f"computed from {THIRD}" in output.failure
    assert "weight" in result.run.ranking[0].accuracy.cause


def test_float16_passes_until_it_overflows(left, tmp_path):
    assert netloupe.diff(left, net(tmp_path / "half.onnx", half=True), run=True).verdict == "same"
    large = WEIGHTS | {LAYERS[1]: WEIGHTS[LAYERS[1]] * 50_000}
    models = net(tmp_path / "large.onnx", large), net(tmp_path / "overflowing.onnx", large, half=True)
    result = netloupe.diff(*models, run=True, data=DATA)
    assert (result.verdict, suspects(result)) == ("different", [SECOND])
    assert "float16 overflows" in result.run.ranking[0].accuracy.cause


def test_seeded_inputs_follow_the_range_that_the_model_was_calibrated_on(left, tmp_path):
    result = netloupe.diff(left, net(tmp_path / "right.onnx", scales=fitting_scales(DATA * 100)), run=True)
    assert result.verdict == "same"
    assert "within its quantised range" in result.run.notes[0]


def test_memory_does_not_grow_with_the_samples(left, tmp_path, monkeypatch):
    monkeypatch.setattr(measuring, "BATCH_BYTES", 50 * 4 * DATA[0].nbytes)
    data, peaks = np.tile(DATA, (50, 1, 1)), []

    def progress(steps, _count, stage):
        if stage.startswith("Running both") and not tracemalloc.is_tracing():
            tracemalloc.start()
        elif stage.startswith("Running each"):
            peaks.append(tracemalloc.get_traced_memory()[0])
        return steps

    try:
        netloupe.diff(left, left, run=True, data=data, progress=progress)
    finally:
        tracemalloc.stop()
    assert len(peaks) == 6
    assert peaks[-1] < 1.5 * peaks[0]


def test_options_of_a_run_are_refused_without_one(left):
    with pytest.raises(netloupe.ModelError, match="only with run=True"):
        netloupe.diff(left, left, data=DATA)


def test_nan_counts_as_an_error_only_where_the_other_side_has_none():
    tally = ErrorTally()
    tally.add(np.array([np.nan, np.inf, 1.0]), np.array([np.nan, np.inf, 1.0]))
    assert tally.closeness() == (np.inf, 1, 0)
    tally.add(np.array([1.0]), np.array([np.nan]))
    assert tally.closeness() == (-np.inf, 0, np.inf)


def test_a_mask_is_the_same_however_negative_it_is():
    tally = ErrorTally()
    tally.add(np.array([-3.4e38, -1e9, 2.0]), np.array([-65504, -np.inf, 1.0]))
    assert tally.closeness().snr == pytest.approx(6.02, abs=0.01)


def test_histograms_merge_their_bins_as_the_range_grows():
    tally, parts = HistogramTally(), [np.zeros(3), DATA[0].ravel() / 100, DATA[1].ravel() * 7 + 20]
    for part in parts:
        tally.add(part, part / 2)
    low, high, left, right = tally.histograms()
    assert 32 <= len(left) <= 64
    for counts, numbers in ((left, np.concatenate(parts)), (right, np.concatenate(parts) / 2)):
        assert list(counts) == np.histogram(numbers, len(counts), (low, high))[0].tolist()
