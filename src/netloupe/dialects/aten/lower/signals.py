"""Fourier transforms, and the windows that they use. Of complex values, only the shapes are worked out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from netloupe.dialects.aten import signals
from netloupe.dialects.aten.lower.arguments import for_each, integers, named_input, optional_sizes, size, stated_dtype
from netloupe.dialects.aten.lower.settings import count, real
from netloupe.dialects.aten.movement import PAD_MODES
from netloupe.model import Dim, Fact
from netloupe.ops import Builder, Layer, Slot
from netloupe.ops.dims import difference, product, quotient, total
from netloupe.ops.shapes import replace_dim, size_along
from netloupe.rules import Lowerings

lowers = Lowerings()

_COMPLEX = "it computes with complex numbers"
_REAL_PARTS: Mapping[str | None, str] = {"complex32": "float16", "complex64": "float32", "complex128": "float64"}
_COSINE_WEIGHTS = {"hann_window": (0.5, 0.5), "blackman_window": (0.42, 0.5, 0.08)}


def _real_type(x: Slot) -> str | None:
    return _REAL_PARTS.get(x.dtype, x.dtype)


def _complex_type(x: Slot) -> str | None:
    return x.dtype and next((name for name, part in _REAL_PARTS.items() if part == _real_type(x)), "complex64")


@lowers("stft")
def stft(layer: Layer, graph: Builder) -> Slot:
    x, n_fft = layer.input(), count(layer, graph, "n_fft")
    is_real = not (x.dtype or "").startswith("complex")
    mode = layer.choice("pad_mode", {None: PAD_MODES["reflect"], **PAD_MODES})
    pairs = signals.stft(
        graph,
        x,
        n_fft,
        count(layer, graph, "hop_length", n_fft // 4),
        count(layer, graph, "win_length", n_fft),
        named_input(layer, "window", 1),
        # ATen has a form that does not pad, and one that does by default.
        center=mode if layer.flag("center", layer.op != "stft" or layer.states("pad_mode")) else None,
        normalized=layer.flag("normalized"),
        onesided=layer.flag("onesided", is_real),
    )
    gives_complex = layer.flag("return_complex", not is_real)
    if is_real and not gives_complex:
        return pairs
    shape = pairs.known_shape[:-1] if gives_complex else pairs.known_shape
    if layer.flag("align_to_window"):
        shape = replace_dim(shape, x.rank, None)
    return graph.opaque(_COMPLEX, [x], Fact(shape, _complex_type(x) if gives_complex else _real_type(x)))[0]


@lowers("istft")
def istft(layer: Layer, graph: Builder) -> Slot:
    x, n_fft = layer.input(), count(layer, graph, "n_fft")
    shape = x.known_shape if x.dtype in _REAL_PARTS else x.known_shape[:-1]  # older versions take pairs of reals
    span = product((difference(size_along(shape, -1), 1), count(layer, graph, "hop_length", n_fft // 4)))
    stated = optional_sizes(layer, graph, "length")
    length = stated[0] if stated else total((span, n_fft % 2 if layer.flag("center") else n_fft))
    dtype = _complex_type(x) if layer.flag("return_complex") else _real_type(x)
    return graph.opaque(_COMPLEX, layer.inputs(), Fact((*shape[:-2], length), dtype))[0]


@lowers("cosine_window")
def cosine_window(layer: Layer, graph: Builder) -> Slot:
    weights = _COSINE_WEIGHTS.get(layer.kind) or (real(layer, graph, "alpha"), real(layer, graph, "beta"))
    length, dtype = size(layer, graph, "window_length"), stated_dtype(layer, "float32")
    return signals.cosine_window(graph, length, weights, layer.flag("periodic"), dtype)


def _transformed(graph: Builder, x: Slot, dims: Sequence[int], lengths: Sequence[Dim], gives_real: bool) -> Slot:
    shape = x.known_shape
    for dim, length in zip(dims, lengths, strict=True):
        shape = replace_dim(shape, dim, length)
    return graph.opaque(_COMPLEX, [x], Fact(shape, _real_type(x) if gives_real else _complex_type(x)))[0]


def _half(length: Dim) -> Dim:
    """The number of distinct frequencies of a real signal of this length."""
    return total((quotient(length, 2), 1))


@lowers("fourier")
def fourier(layer: Layer, graph: Builder) -> Slot:
    """The `fft` family. A length that is -1 or left out means the input's length."""
    x, stated = layer.input(), optional_sizes(layer, graph, "n" if layer.defines("n") else "s") or ()
    dims = integers(layer, graph, "dim", tuple(range(-(len(stated) or x.rank), 0))) or (-1,)
    own, gives_real = [size_along(x.known_shape, dim) for dim in dims], "irfft" in layer.op
    if gives_real:
        own[-1] = product((difference(own[-1], 1), 2))
    pairs = zip(own, for_each("size", stated or (-1,), len(dims)), strict=True)
    lengths = [old if new == -1 else new for old, new in pairs]
    if "_rfft" in layer.op:
        lengths[-1] = _half(lengths[-1])
    return _transformed(graph, x, dims, lengths, gives_real)


@lowers("core_fourier")
def core_fourier(layer: Layer, graph: Builder) -> Slot:
    x, dims = layer.input(), integers(layer, graph, "dim")[-1:]
    if layer.defines("last_dim_size"):
        return _transformed(graph, x, dims, [size(layer, graph, "last_dim_size") for _ in dims], gives_real=True)
    halved = dims if layer.flag("onesided") else ()
    return _transformed(graph, x, halved, [_half(size_along(x.shape, dim)) for dim in halved], gives_real=False)
