"""The results of running both models of a diff, in the form that the panes display."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence

from netloupe.analysis.diff import Change
from netloupe.analysis.diff.measurements import Closeness, LayerAccuracy, OutputAccuracy, Run
from netloupe.viewer.comparison import Comparison
from netloupe.viewer.protocol.comparison import (
    AccuracyDetails,
    Decibels,
    Figures,
    OutputRow,
    Ratios,
    RunOverview,
    SharedHistograms,
)

# The bounds of the signal-to-noise ratio that gets the coldest colour: about those of 8-bit codes and of float32.
_LOWEST_CLEAN_SNR = 40
_HIGHEST_CLEAN_SNR = 120


def decibels(snr: float) -> Decibels:
    return round(snr, 1) if math.isfinite(snr) else "Infinity" if snr > 0 else "-Infinity"


def _known_decibels(snr: float | None) -> Decibels | None:
    return None if snr is None else decibels(snr)


def run_overview(run: Run, compared: Comparison) -> RunOverview:
    ids = {row.match: id for id, row in enumerate(compared.rows)}
    measured = [row.match.accuracy for row in compared.rows if row.match.accuracy]
    return RunOverview(
        runtimes=run.runtimes,
        data=compared.in_page_words(run.data),
        samples=run.samples,
        outputs=[_output(output, compared) for output in run.outputs],
        ranking=[ids[match] for match in run.ranking],
        clean_snr=_clean_snr(measured),
    )


def _clean_snr(layers: list[LayerAccuracy]) -> int:
    """The signal-to-noise ratio that a typical layer reaches or should reach, which gets the coldest colour.

    A scale from the best layer to the worst would paint some layer of every model red, and one float32 layer would hide
    a loss among 8-bit layers.
    """
    reached = [max(each.alone.snr, each.expected_snr or 0) for each in layers if each.alone]
    usual = statistics.median([snr for snr in reached if math.isfinite(snr)] or [0])
    return min(max(10 * math.ceil(usual / 10), _LOWEST_CLEAN_SNR), _HIGHEST_CLEAN_SNR)


def _output(output: OutputAccuracy, compared: Comparison) -> OutputRow:
    return OutputRow(
        names=(output.left_value, output.right_value),
        figures=_figures(output.closeness),
        min_snr=_known_decibels(output.min_snr),
        failure=compared.in_page_words(output.failure),
        unmeasured=compared.in_page_words(output.unmeasured),
    )


def _figures(closeness: Closeness | None) -> Figures | None:
    return closeness and Figures(decibels(closeness.snr), f"{closeness.cosine:.5f}", f"{closeness.max_error:.3g}")


def ratios(accuracy: LayerAccuracy) -> Ratios:
    accumulated, alone = (each and decibels(each.snr) for each in (accuracy.accumulated, accuracy.alone))
    return Ratios(accumulated, alone, accuracy.is_suspect)


def accuracy_details(accuracy: LayerAccuracy, changes: Sequence[Change], compared: Comparison) -> AccuracyDetails:
    is_repetition = any(str(change) in accuracy.cause for change in changes)
    bins = accuracy.histograms
    return AccuracyDetails(
        values=(accuracy.left_value, accuracy.right_value),
        accumulated=_figures(accuracy.accumulated),
        alone=_figures(accuracy.alone),
        expected_snr=_known_decibels(accuracy.expected_snr),
        cause="see the changes above" if is_repetition else compared.in_page_words(accuracy.cause),
        unmeasured=compared.in_page_words(accuracy.unmeasured),
        histograms=bins and SharedHistograms(bins.low, bins.high, (list(bins.left), list(bins.right))),
    )
