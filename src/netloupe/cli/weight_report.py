"""Weight statistics for the terminal, JSON and CSV."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import click
import msgspec

from netloupe.analysis.statistics import Histogram, Statistics, statistics_of
from netloupe.analysis.tensor_names import NamedTensor
from netloupe.cli import terminal
from netloupe.cli.terminal import Column
from netloupe.errors import ModelError
from netloupe.formats.lazy_numbers import LazyNumbers
from netloupe.model import Quantization, format_shape
from netloupe.model.text import format_bytes, format_value

_SUMMARY_FIGURES = ("min", "max", "mean", "deviation", "zeros", "nans", "infinities")
COLUMNS = (
    *("name", "layer", "role", "shape", "dtype", "parameters", "bytes"),
    *_SUMMARY_FIGURES,
    *("int8_snr_per_tensor", "int8_snr_per_channel", "codes_used", "saturated", "error"),
)

_HISTOGRAM_ROWS = 16
_INDENT = 15


class Report(NamedTuple):
    entry: NamedTensor
    statistics: Statistics | None
    error: str | None = None

    def figures(self) -> dict[str, Any]:
        """One flat value for each of `COLUMNS`."""
        name, tensor, node = self.entry
        stats = self.statistics
        int8, codes = stats and stats.int8, stats and stats.codes
        values = (
            *(name, node and node.name, tensor.role, format_shape(tensor.shape).replace("×", "x"), tensor.dtype),
            *(tensor.size, tensor.nbytes),
            *(stats and getattr(stats.summary, figure) for figure in _SUMMARY_FIGURES),
            *(
                int8 and int8.per_tensor,
                int8 and int8.per_channel,
                codes and codes.used_share,
                codes and codes.saturated,
            ),
            self.error,
        )
        return dict(zip(COLUMNS, values, strict=True))

    def record(self) -> dict[str, Any]:
        stats, quantization = self.statistics, self.entry.tensor.quantization
        histogram, channels = stats and stats.histogram, stats and stats.summary.channels
        return self.figures() | {
            "shape": self.entry.tensor.shape,
            "quantization": quantization and _quantization_record(quantization),
            "histogram": histogram and msgspec.structs.asdict(histogram),
            "channels": channels
            and {"axis": channels.axis, "min": channels.low.tolist(), "max": channels.high.tolist()},
        }


def _quantization_record(quantization: Quantization) -> dict[str, Any]:
    is_affine = quantization.table is None
    return {
        "scale": list(map(float, quantization.scale)) if is_affine else None,
        "zero_point": list(map(float, quantization.zero_point)) if is_affine else None,
        "axis": quantization.axis,
        "block_size": quantization.block_size,
        "bits": quantization.bits,
        "range": quantization.real_range,
    }


def measure(entries: Sequence[NamedTensor]) -> list[Report]:
    reports = []
    for entry in terminal.with_progress(entries, len(entries), "Reading weights"):
        try:
            reports.append(Report(entry, statistics_of(entry.tensor)))
        except ModelError as error:
            reports.append(Report(entry, None, str(error)))
        _release_scales(entry.tensor.quantization)
    return reports


def _release_scales(quantization: Quantization | None) -> None:
    """Free a tensor's decoded scales and zero points. For all tensors, they can take a quarter of the file's size."""
    for numbers in (quantization.scale, quantization.zero_point) if quantization else ():
        if isinstance(numbers, LazyNumbers):
            numbers.release()


def _number(value: float | None) -> str:
    """A number to three digits, but integers up to 32 bits in full, so that 32767 does not appear as 3.28e+04."""
    if value is None:
        return ""
    return str(int(value)) if abs(value) <= 2**32 and value == int(value) else f"{value:.3g}"


def _decibels(ratio: float | None) -> str:
    return "-" if ratio is None else "exact" if math.isinf(ratio) else f"{ratio:.0f}"


def _verdict(report: Report) -> str:
    stats = report.statistics
    if stats is None:
        return "unreadable" if report.error else "" if report.entry.tensor.has_data else "no values"
    if stats.summary.nans or stats.summary.infinities:
        return f"{stats.summary.nans:,} NaN" if stats.summary.nans else f"{stats.summary.infinities:,} inf"
    if stats.codes:
        return f"{stats.codes.used_share:.0%} used"
    if stats.int8 and stats.int8.per_channel is not None and not math.isinf(stats.int8.per_tensor):
        return f"{_decibels(stats.int8.per_tensor)}/{_decibels(stats.int8.per_channel)} dB"
    return ""


def show_all(reports: Sequence[Report]) -> None:
    if not reports:
        click.echo("This model has no weights.")
        return
    numbers = ("min", "max", "mean", "deviation") if terminal.width() >= 100 else ("min", "max")
    columns = [Column("Tensor", least=14), Column("Shape", least=12, colour="cyan"), Column("Type")]
    columns += [*(Column(title.capitalize(), is_number=True) for title in numbers), Column("Int8", is_number=True)]
    rows = []
    for report in reports:
        name, tensor, _ = report.entry
        figures = report.figures()
        cells = [_number(figures[title]) for title in numbers]
        rows.append([name, format_shape(tensor.shape), tensor.dtype or "?", *cells, _verdict(report)])
    terminal.table(columns, rows)
    click.echo()
    terminal.paragraph(
        "Int8: signal to noise with one scale for the tensor / for each channel; or the share of codes that a "
        "quantised weight uses. Name a tensor to see more."
    )
    if error := next((report.error for report in reports if report.error), None):
        terminal.paragraph(error, "warning", "yellow", indent=9, err=True)


def show_one(report: Report) -> None:
    name, tensor, node = report.entry
    lines = {
        "Layer": f"{node.name} ({node.op})" if node else "",
        "Shape": f"{format_shape(tensor.shape)}, {tensor.dtype or 'unknown type'}, {format_bytes(tensor.nbytes)}",
        "Role": tensor.role,
        "Quantised": _describe(tensor.quantization) if tensor.quantization else "",
        "Values": report.error or ("" if tensor.has_data else "none: there is no weight file"),
    }
    terminal.heading(name)
    for label, text in (lines | (_statistics_lines(report.statistics) if report.statistics else {})).items():
        if text:
            terminal.paragraph(text, f"  {label}", indent=_INDENT)
    if report.statistics and report.statistics.histogram:
        click.echo()
        _show_histogram(report.statistics.histogram)


def _describe(quantization: Quantization) -> str:
    if quantization.table is not None:
        return f"indices into a table of {len(quantization.table)}"
    scale, zero = (
        format_value(list(map(float, part[:5])), 4) for part in (quantization.scale, quantization.zero_point)
    )
    blocks = f" for blocks of {quantization.block_size:,}" if quantization.block_size else ""
    along = f"{blocks} along axis {quantization.axis}" if len(quantization.scale) > 1 else ""
    ends = f"; range {' to '.join(map(_number, quantization.real_range))}" if quantization.real_range else ""
    return f"{quantization.bits} bits; scale {scale}{along}; zero point {zero}{ends}"


def _statistics_lines(stats: Statistics) -> dict[str, str]:
    summary = stats.summary
    lines = {
        "Range": "" if summary.min is None else f"{summary.min:.6g} to {summary.max:.6g}",
        "Mean": "" if summary.deviation is None else f"{summary.mean:.6g}, deviation {summary.deviation:.6g}",
        "Counts": f"{summary.count:,}: {summary.zeros:,} zero, {summary.nans:,} NaN, {summary.infinities:,} infinite",
    }
    if summary.channels:
        peaks = summary.channels.peaks
        lines["Channels"] = f"{peaks.size:,}, which peak at {peaks.min():.3g} to {peaks.max():.3g}"
    if stats.int8:
        by_channel = "" if stats.int8.per_channel is None else f", {_decibels(stats.int8.per_channel)} per channel"
        lines["Int8 SNR, dB"] = f"{_decibels(stats.int8.per_tensor)} per tensor{by_channel}"
    if codes := stats.codes:
        saturated = "" if codes.saturated is None else f"; {codes.saturated:.2%} of values saturated"
        lines["Codes"] = f"{codes.used:,} of {codes.available:,} used{saturated}"
    return lines


def _show_histogram(histogram: Histogram) -> None:
    merged = -(-len(histogram.counts) // _HISTOGRAM_ROWS)
    counts = {first: sum(histogram.counts[first : first + merged]) for first in range(0, len(histogram.counts), merged)}
    tallest = max(*counts.values(), 1)
    rows = [
        (*map(_number, histogram.span(first, first + merged - 1)), f"{count:,}", terminal.bar(count / tallest, 40))
        for first, count in counts.items()
    ]
    columns = [Column(title, is_number=True) for title in ("From", "To", "Count")]
    terminal.table([*columns, Column("", least=10, colour="blue")], rows, 2)
