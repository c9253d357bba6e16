"""Preprocessing of categories, text and sound. Where a table or a hash decides, only the shapes are known."""

from __future__ import annotations

from netloupe.formats.keras.lower.operands import as_tensor, compute_dtype, layout_of, port, take, weight
from netloupe.model import Dim, Fact
from netloupe.ops import Builder, Layer, OneHot, Reduce, Slot, Squeeze, UnknownShapeError, Unsqueeze, Window
from netloupe.ops.compose import cast
from netloupe.ops.dims import product, quotient, total
from netloupe.ops.shapes import with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()


def _encoded(layer: Layer, graph: Builder, indices: Slot, depth: Dim) -> Slot:
    """Encode indices as the layer's `output_mode` says."""
    mode = layer.text("output_mode").replace("-", "_")
    if layer.flag("sparse"):
        graph.inexact("its result is a sparse tensor")
    if mode == "int":
        return indices
    indices = cast(graph, indices, "int64")
    if mode == "one_hot" and indices.rank > 1 and indices.known_shape[-1] == 1:
        if layer.states("keras_version"):
            raise UnknownShapeError("early versions of Keras 3 differ in whether it keeps a last axis of 1")
        indices = graph.add(Squeeze((-1,)), indices)
    marks = graph.add(OneHot(depth), indices, graph.scalar(0, "float32"), graph.scalar(1, "float32"))
    if mode == "one_hot" or not indices.rank:
        return marks
    if factors := port(layer, "count_weights"):
        marks = graph.binary("mul", marks, graph.add(Unsqueeze((-1,)), cast(graph, factors, "float32")))
    return graph.add(Reduce("max" if mode in ("multi_hot", "binary") else "sum", (-2,)), marks)


@lowers("category_encoding")
def category_encoding(layer: Layer, graph: Builder) -> Slot:
    return cast(graph, _encoded(layer, graph, take(layer, graph), layer.count("num_tokens")), compute_dtype(layer))


@lowers("discretization")
def discretization(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("epsilon")
    x, bounds, count = (
        take(layer, graph, as_real=True),
        layer.reals("bin_boundaries"),
        layer.optional_integer("num_bins"),
    )
    if not bounds:
        indices = graph.opaque("its boundaries are not among its settings", [x], Fact(x.shape, "int64"))[0]
        return _encoded(layer, graph, indices, count)
    is_past = graph.binary("greater_equal", graph.add(Unsqueeze((-1,)), x), as_tensor(graph, list(bounds), x.dtype))
    counts = cast(graph, is_past, "int64" if layer.raw("dtype") == "int64" else "int32")
    return _encoded(layer, graph, graph.add(Reduce("sum", (-1,)), counts), len(bounds) + 1)


@lowers("lookup")
def lookup(layer: Layer, graph: Builder) -> Slot:
    inputs = layer.inputs()
    is_padded = layer.flag("pad_to_max_tokens")
    names = ("num_bins",) if layer.defines("num_bins") else ("max_tokens",) if is_padded else ("vocabulary_size",)
    shape, dtype = inputs[0].shape, "string" if layer.flag("invert") and layer.op == "StringLookup" else "int64"
    if layer.op == "TextVectorization":
        is_int = layer.text("output_mode") == "int"
        shape = (shape[0] if shape else None, layer.optional_integer("output_sequence_length") if is_int else None)
    why = "its table or its hash function is not known"
    return _encoded(
        layer, graph, graph.opaque(why, inputs, Fact(shape, dtype))[0], layer.optional_integer(names[0]) or None
    )


@lowers("mel_spectrogram")
def mel_spectrogram(layer: Layer, graph: Builder) -> Slot:
    x = take(layer, graph, as_real=True)
    *lead, samples = x.known_shape or (None,)
    frames = total((quotient(samples, layer.count("sequence_stride")), 1))
    fact = Fact((*lead, layer.count("num_mel_bins"), frames), x.dtype)
    return graph.opaque("only the shape of its spectrogram is known", [x], fact)[0]


@lowers("stft_spectrogram")
def stft_spectrogram(layer: Layer, graph: Builder) -> Slot:
    x, layout, length = take(layer, graph, as_real=True), layout_of(layer, 1), layer.count("frame_length")
    bins = layer.count("fft_length", 1 << (length - 1).bit_length()) // 2 + 1
    mode, sizes = layer.text("mode"), dict(zip(layout, with_rank(x.shape, 3), strict=True))
    parts = [part for part in ("real", "imag") if mode not in {"real", "imag"} - {part}]
    kernels = [weight(layer, graph, f"{part}_kernel", (length, 1, bins), x.dtype) for part in parts]
    same = layer.text("padding").lower() == "same"
    frames = Window(length, layer.count("frame_step", max(length // 2, 1)), same="upper" if same else None).output_size(
        sizes["w"]
    )
    macs, bins = product((sizes["n"], sizes["c"], frames, length, bins, len(kernels))), bins * (1 + (mode == "stft"))
    if layer.flag("expand_dims"):
        shape: tuple[Dim, ...] = (frames, bins, sizes["c"]) if layout == "nwc" else (sizes["c"], frames, bins)
    else:
        shape = (frames, product((bins, sizes["c"])))[:: 1 if layout == "nwc" else -1]
    fact = Fact((sizes["n"], *shape), x.dtype)
    return graph.opaque("only the shape of its spectrogram is known", [x, *kernels], fact, macs=macs)[0]
