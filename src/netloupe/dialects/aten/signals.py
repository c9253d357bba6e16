"""PyTorch's short-time Fourier transform, and its windows."""

from __future__ import annotations

import math
from collections.abc import Sequence

from netloupe.dialects.aten.movement import PadMode, pad
from netloupe.dialects.aten.tensors import full
from netloupe.model import Dim, Fact
from netloupe.ops import Builder, OnnxOp, Slot, Squeeze, Unary, Unsqueeze, Window
from netloupe.ops.compose import cast, positions, scaled, swap_axes
from netloupe.ops.dims import difference
from netloupe.ops.shapes import with_rank


def stft(
    graph: Builder,
    x: Slot,
    n_fft: int,
    hop_length: int,
    win_length: int,
    window: Slot | None,
    *,
    center: PadMode | None,
    normalized: bool,
    onesided: bool,
) -> Slot:
    """The STFT of a real signal: frequencies × frames × 2 (real and imaginary parts). `center` pads both ends."""
    signals = graph.add(Unsqueeze((0,)), x) if x.rank == 1 else x
    signals = pad(graph, signals, [n_fft // 2] * 2, center) if center else signals
    spare = n_fft - win_length
    window = pad(graph, window or full(graph, [win_length], 1, x.dtype), [spare // 2, spare - spare // 2])
    batch, length = with_rank(signals.shape, 2)
    shape = batch, Window(n_fft, hop_length).output_size(length), n_fft // 2 + 1 if onesided else n_fft, 2
    op = OnnxOp("STFT", (Fact(shape, x.dtype),), (("onesided", int(onesided)),), since=17)
    step, frame = graph.scalar(hop_length, "int64"), graph.scalar(n_fft, "int64")
    result = swap_axes(graph, graph.add(op, graph.add(Unsqueeze((2,)), signals), step, window, frame), 1, 2)
    result = graph.binary("mul", result, n_fft**-0.5) if normalized else result
    return graph.add(Squeeze((0,)), result) if x.rank == 1 else result


def cosine_window(graph: Builder, length: Dim, weights: Sequence[float], periodic: bool, dtype: str | None) -> Slot:
    """The window weights[0] - weights[1] × cos(t) + weights[2] × cos(2t)…, as t goes from 0 to 2π."""
    if length == 1:
        return full(graph, [1], 1, dtype)
    exact = "float64" if dtype == "float64" else "float32"
    period = cast(graph, graph.scalar(length if periodic else difference(length, 1), "int64"), exact)
    turns = graph.binary("div", positions(graph, length, exact), period)
    window = graph.scalar(weights[0], exact)
    for order, weight in enumerate(weights[1:], 1):
        wave = graph.add(Unary("cos"), scaled(graph, turns, math.tau * order))
        window = graph.binary("add", window, scaled(graph, wave, weight * (-1) ** order))
    return cast(graph, window, dtype)
