"""The panel of a weight. NumPy is imported only once its values are asked for."""

from __future__ import annotations

import io
import math
import re
from typing import TYPE_CHECKING, cast

from msgspec import convert

from netloupe import limits
from netloupe.model import Graph, Node, Tensor, format_shape
from netloupe.model.dtypes import is_float
from netloupe.model.text import format_bytes, plural
from netloupe.viewer.handlers.call import Call
from netloupe.viewer.handlers.links import MAX_LINKS, node_link, quantization_facts
from netloupe.viewer.protocol.panels import (
    ChannelBars,
    Histogram,
    Slice,
    Statistics,
    TensorChoice,
    TensorDetails,
    ValuePage,
)
from netloupe.viewer.replies import Download, RequestError

if TYPE_CHECKING:
    from netloupe.analysis.statistics import ChannelRanges
    from netloupe.model.dtypes import Array

PAGE = 48
_MAX_BARS = 128
_MAX_TEXT_LENGTH = 200
_AXIS_NAMES = {"o": "out", "i": "in", "g": "group", "d": "depth", "h": "height", "w": "width", ".": "other"}


def _chosen(call: Call[TensorChoice]) -> tuple[Tensor, TensorChoice]:
    choice = call.params
    call.open_graph.analysed()
    return call.open_graph.tensor(choice.node, choice.slot), choice


def tensor(call: Call[TensorChoice]) -> TensorDetails:
    weight, _ = _chosen(call)
    sizes = [] if weight.size is None else [plural(weight.size, "element")]
    sizes += [] if weight.nbytes is None else [format_bytes(weight.nbytes)]
    facts = [
        ("Role", weight.role),
        ("Shape", format_shape(weight.shape)),
        ("Axes", " × ".join(_AXIS_NAMES.get(axis, axis) for axis in weight.axes)),
        ("Element type", weight.dtype or "?"),
        ("Size", ", ".join(sizes) or "?"),
    ]
    holders = call.open_graph.remember("holders", lambda: _holders(call.graph)).get(weight, [])
    return TensorDetails(
        name=weight.name,
        shape=None if weight.size is None else cast("tuple[int, ...]", weight.shape),
        has_data=weight.has_data and bool(weight.size),
        is_empty=weight.size == 0,
        is_encoded=weight.quantization is not None and not is_float(weight.dtype),
        facts=[fact for fact in facts if fact[1]],
        quantization=quantization_facts(call.open_graph, weight.quantization),
        layers=[node_link(call.open_graph, node) for node in holders[:MAX_LINKS]],
    )


def _holders(graph: Graph) -> dict[Tensor, list[Node]]:
    holders: dict[Tensor, list[Node]] = {}
    for node in graph.nodes:
        for weight in dict.fromkeys(node.weights):
            holders.setdefault(weight, []).append(node)
    return holders


def statistics(call: Call[TensorChoice]) -> Statistics | None:
    weight, choice = _chosen(call)
    return call.open_graph.revision.statistics.get((weight, choice.stored), lambda: _statistics(weight, choice.stored))


def _statistics(weight: Tensor, stored: bool) -> Statistics | None:
    from netloupe.analysis.statistics import statistics_of

    found = statistics_of(weight, stored=stored)
    if found is None:
        return None
    summary, int8, codes = found.summary, found.int8, found.codes
    facts = [
        ("Minimum", _number(summary.min)),
        ("Maximum", _number(summary.max)),
        ("Mean", _number(summary.mean)),
        ("Deviation", _number(summary.deviation)),
        ("Zeros", _share(summary.zeros, summary.count)),
    ]
    broken = (("NaN", summary.nans), ("Infinite", summary.infinities))
    facts += [(label, _share(count, summary.count)) for label, count in broken if count]
    if codes:
        facts.append(("Codes used", f"{codes.used:,} of {codes.available:,} ({codes.used_share:.0%})"))
    if codes and codes.saturated is not None:
        facts.append(("Saturated", f"{codes.saturated:.2%}"))
    ratios = [("Per tensor", int8.per_tensor), ("Per channel", int8.per_channel)] if int8 else []
    return Statistics(
        facts=facts,
        int8=[(label, _decibels(ratio)) for label, ratio in ratios if ratio is not None],
        histogram=convert(found.histogram, Histogram, from_attributes=True) if found.histogram else None,
        channels=_channel_bars(summary.channels) if summary.channels else None,
    )


def _number(number: float | None) -> str:
    if number is None:
        return "?"
    return f"{number:,.0f}" if number.is_integer() and abs(number) < 2**53 else f"{number:.6g}"


def _share(count: int, whole: int) -> str:
    return f"{count:,} ({100 * count / whole:.3g}%)" if count else "0"


def _decibels(ratio: float) -> str:
    return "lossless" if math.isinf(ratio) else f"{ratio:.1f} dB"


def _channel_bars(channels: ChannelRanges) -> ChannelBars:
    """The range of each channel as bars. Neighbouring channels share a bar if there are too many to draw."""
    import numpy as np

    count = channels.low.size
    step = -(-count // _MAX_BARS)
    starts = np.arange(0, count, step)
    low, high = np.minimum.reduceat(channels.low, starts), np.maximum.reduceat(channels.high, starts)
    return ChannelBars(count, step, [*map(_short, low)], [*map(_short, high)])


def _short(number: float) -> float:
    return float(f"{number:.4g}")


def values(call: Call[TensorChoice]) -> ValuePage:
    weight, choice = _chosen(call)
    pages = -(-(weight.size or 0) // PAGE)
    start = max(0, min(choice.page, pages - 1)) * PAGE
    run = weight.read(start, PAGE, real=not choice.stored)
    return ValuePage(start, pages, value_texts(run))


def value_texts(run: Array) -> list[str]:
    return [
        (each.decode(errors="replace") if isinstance(each, bytes) else str(each))[:_MAX_TEXT_LENGTH] for each in run
    ]


def heat_map(call: Call[TensorChoice]) -> Slice:
    from netloupe.viewer.handlers.slices import read_slice

    weight, choice = _chosen(call)
    if not weight.size or str(weight.dtype).startswith(("string", "complex")):
        raise RequestError(f"{weight.name} holds no real numbers to draw.")
    return read_slice(weight, choice.page, real=not choice.stored)


def file(call: Call[TensorChoice]) -> Download:
    from netloupe.render.tensor_files import write_npy

    weight, choice = _chosen(call)
    limits.DECODED_BYTES.check(max(weight.nbytes or 0, 4 * (weight.size or 0)), f"tensor {weight.name}")
    buffer = io.BytesIO()
    write_npy(buffer, weight, real=not choice.stored)
    owner = "" if choice.node is None or weight.name != weight.label else call.open_graph.node(choice.node).name
    stem = re.sub(r"[^\w.-]+", "_", f"{owner}.{weight.name}").strip("._")[-120:]
    return Download(f"{stem or 'tensor'}.npy", buffer.getvalue())
