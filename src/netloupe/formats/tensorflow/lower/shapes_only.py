"""Operators that have no counterpart among the operations, so that only their shapes and types are worked out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from netloupe.dialects.tensorflow.operands import data_layout, listed, sizes_at
from netloupe.formats.tensorflow.catalog import OperatorExtra, Result, output_counts
from netloupe.formats.tensorflow.lower.settings import as_shape, stated_shape, stated_shapes
from netloupe.model import Dim, Fact, Shape
from netloupe.ops import Builder, Layer, Slot, Window
from netloupe.ops.dims import quotient, total
from netloupe.ops.shapes import broadcast, size_along, with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()


_REASONS = {
    "arrays": "it works on an array of a TensorFlow 1 loop",
    "by_data": "the size of its result depends on the data",
    "codes": "it computes on integer codes",
    "colors": "it changes the colours of an image",
    "complex": "it computes on complex numbers",
    "decoding": "it decodes or encodes a file format",
    "files": "it reaches outside the model",
    "lists": "it rearranges a list of tensors",
    "matrices": "it factors matrices",
    "metric": "it measures or records results",
    "pipeline": "it is part of an input pipeline",
    "random": "it draws random numbers",
    "sparse": "it works on a sparse or ragged tensor",
    "special": "ONNX has no such function",
    "table": "it works on a hash table",
    "text": "it works on strings",
    "training": "it is used only in training",
    "variable_state": "it asks whether a variable has a value",
}
"""For each rule, why it is opaque. These operators' catalogue entries say all that is known of their outputs."""


def _ports(layer: Layer) -> Iterator[tuple[Result, int]]:
    """What the catalogue says of each output port, and how many values the layer has there."""
    extra, left = OperatorExtra.of(layer.operator), layer.output_count
    counts = output_counts(
        layer.operator, {name: value for name in extra.lengths.values() if (value := layer.raw(name)) is not None}
    )
    for result, count in zip(extra.results, counts.values(), strict=False):
        yield result, min(count, left)
        left -= min(count, left)


def _dtypes(layer: Layer, result: Result, count: int) -> list[str | None]:
    stated = layer.texts(result.dtype) if layer.defines(result.dtype) else (result.dtype,)
    return [stated[0]] * count if len(stated) == 1 else [*stated, *[None] * count][:count]


def _shapes(layer: Layer, result: Result, count: int) -> list[Shape | None]:
    shape: Shape | None = result.shape
    if result.attribute == "output_shapes":
        return stated_shapes(layer, result.attribute, count)
    if result.attribute:
        shape = stated_shape(layer, result.attribute)
    elif result.like is not None:
        shape = layer.input(result.like).shape
    elif result.sizes is not None:
        shape = listed(layer.input(result.sizes))
    elif result.broadcasts:
        shape = broadcast(x.shape for x in layer.inputs())
    return [shape] * count


def _opaque(layer: Layer, graph: Builder, why: str, shapes: Sequence[Shape | None], macs: Dim = 0) -> Sequence[Slot]:
    """Opaque outputs with the catalogue's types. `shapes` has one shape for each output."""
    dtypes = [dtype for result, count in _ports(layer) for dtype in _dtypes(layer, result, count)]
    graph.explain(why)
    return graph.opaque(why, map(layer.optional_input, range(layer.input_count)), *map(Fact, shapes, dtypes), macs=macs)


def gives(layer: Layer, graph: Builder, why: str, *shapes: Shape | None, macs: Dim = 0) -> Sequence[Slot]:
    """Opaque outputs with the types that the catalogue states.

    `shapes` has one shape for each port, and the last applies to all further ports. Without any, the catalogue's are
    used.
    """
    each: list[Shape | None] = []
    for index, (result, count) in enumerate(_ports(layer)):
        each += [shapes[min(index, len(shapes) - 1)]] * count if shapes else _shapes(layer, result, count)
    return _opaque(layer, graph, why, each, macs)


@lowers(*_REASONS)
def as_described(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return gives(layer, graph, _REASONS[layer.operator.rule])


@lowers("python")
def python(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return gives(layer, graph, "it calls a Python function that the file does not hold", macs=None)


@lowers("stablehlo")
def stablehlo(layer: Layer, graph: Builder) -> Sequence[Slot]:
    shapes = stated_shapes(layer, "Sout", layer.output_count)
    return _opaque(layer, graph, "its StableHLO program is not read", shapes, macs=None)


@lowers("multinomial")
def multinomial(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return gives(layer, graph, _REASONS["random"], (with_rank(layer.input(0).shape, 2)[0], *sizes_at(layer, 1, 1)))


@lowers("real_fft")
def real_fft(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """A real FFT or its inverse. The second input has the signal's length along each of the last axes."""
    shape, lengths = layer.input(0).shape, sizes_at(layer, 1, {"2D": 2, "3D": 3}.get(layer.op[-2:], 1))
    last = lengths[-1] if layer.op.startswith("I") else total((quotient(lengths[-1], 2), 1))
    return gives(layer, graph, _REASONS["complex"], shape and (*shape[: -len(lengths)], *lengths[:-1], last))


@lowers("spectrogram")
def spectrogram(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """A spectrogram, in which each window is padded to a power of two."""
    (samples, channels), window = (
        with_rank(layer.input().shape, 2),
        Window(layer.count("window_size"), layer.count("stride")),
    )
    count = 0 if isinstance(samples, int) and samples < window.kernel else window.output_size(samples)
    return gives(layer, graph, _REASONS["complex"], (channels, count, 2 ** (window.kernel - 1).bit_length() // 2 + 1))


@lowers("mfcc")
def mfcc(layer: Layer, graph: Builder) -> Sequence[Slot]:
    shape = (*with_rank(layer.input(0).shape, 3)[:2], layer.integer("dct_coefficient_count"))
    return gives(layer, graph, _REASONS["special"], shape)


@lowers("segment_shapes")
def segment_shapes(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """A segment reduction. Unless an input states the number of segments, it follows from the last id."""
    is_stated, ids = layer.op.endswith("NumSegments"), layer.input(2 if layer.op.startswith("Sparse") else 1)
    (count,) = sizes_at(layer, 3, 1) if is_stated else [total((*(listed(ids) or [None])[-1:], 1))]
    return gives(layer, graph, "it combines runs of rows", (count, *layer.input(0).known_shape[1:]))


@lowers("resize_shapes")
def resize_shapes(layer: Layer, graph: Builder) -> Sequence[Slot]:
    batch, _, _, channels = with_rank(layer.input(0).shape, 4)
    sizes = sizes_at(layer, 2 if layer.kind == "image_projection_transform" else 1, 2)
    results = gives(layer, graph, "it samples images in a way that ONNX does not", (batch, *sizes, channels))
    return [graph.named(result, "nhwc") for result in results]


@lowers("decode_image")
def decode_image(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """Decoding an image. DecodeImage may return an animation, which has one more axis."""
    is_image = not layer.flag("expand_animations")
    return gives(
        layer, graph, _REASONS["decoding"], (None, None, layer.integer("channels") or None) if is_image else None
    )


@lowers("decode_sound")
def decode_sound(layer: Layer, graph: Builder) -> Sequence[Slot]:
    sizes = map(layer.integer, ("desired_samples", "desired_channels"))
    return gives(layer, graph, _REASONS["decoding"], tuple(size if size >= 0 else None for size in sizes), ())


@lowers("parse_examples")
def parse_examples(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """Parsing examples. The outputs are sparse coordinates, values and shapes, then dense and ragged features."""
    batch = (None,) if layer.op == "ParseExample" and layer.input().shape is None else layer.input().shape
    rank = None if batch is None else len(batch) + 1
    sparse: dict[int, Shape] = {0: (None, rank), 2: (rank,)}
    shapes: list[Shape | None] = []
    for index, (_, count) in enumerate(_ports(layer)):
        if index == 3:
            shapes += [
                None if batch is None or each is None else (*batch, *each)
                for each in stated_shapes(layer, "dense_shapes", count)
            ]
        else:
            shapes += [sparse.get(index, (None,))] * count
    return _opaque(layer, graph, "it parses serialised records", shapes)


@lowers("table_find")
def table_find(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """A table look-up. The default input has the shape of one value, or else holds a value for each key."""
    keys, default = layer.input(1).shape, layer.input(2).shape
    shape = None if keys is None or default is None or (default and default[: len(keys)] == keys) else (*keys, *default)
    return gives(layer, graph, _REASONS["table"], shape)


def _array_item(layer: Layer) -> Shape | None:
    """The shape of a TensorArray's items, from this layer or from the one that creates it, perhaps via an Enter."""
    layer.input(0)
    maker = layer.node.inputs[0].producer
    if maker and maker.op == "Enter" and maker.inputs:
        maker = maker.inputs[0].producer
    own = stated_shape(layer, "element_shape")
    return as_shape(maker.get("element_shape")) if own is None and maker else own


@lowers("array_read")
def array_read(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """Reading from a TensorArray. The second input is one index, or a vector of indices."""
    item, indices = _array_item(layer), layer.input(1).shape
    return gives(layer, graph, _REASONS["arrays"], None if item is None or indices is None else (*indices, *item))


@lowers("counts")
def counts(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return gives(layer, graph, _REASONS["special"], (*layer.input(0).known_shape[:-1], *sizes_at(layer, 1, 1)))


@lowers("bias_gradient")
def bias_gradient(layer: Layer, graph: Builder) -> Sequence[Slot]:
    channels = size_along(layer.input().shape, -1 if data_layout(layer).endswith("c") else 1)
    return gives(layer, graph, _REASONS["training"], (channels,))
