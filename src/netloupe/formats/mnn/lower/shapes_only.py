"""Operators of which only the shapes are known."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from netloupe.dialects.tensorflow.operands import listed, sizes_at
from netloupe.formats.mnn.lower.convolutions import convolution_windows
from netloupe.formats.mnn.lower.operands import BY_DATA, layout_of
from netloupe.formats.mnn.schema import runtime_type
from netloupe.model import Dim, Fact
from netloupe.model.shape import element_count
from netloupe.ops import Builder, Concat, Conv, Layer, Slot
from netloupe.ops.dims import difference, product, quotient, total
from netloupe.ops.op import like
from netloupe.ops.shapes import size_along, with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

_PICKS_BOXES = "it picks boxes by their scores and overlaps"
_RETIRED = "it computes on the uint8 codes of a retired scheme"
_NO_OPERATION = "netloupe has no operation for what it computes"


def _gives(layer: Layer, graph: Builder, why: str, *facts: Fact, macs: Dim = 0) -> Sequence[Slot]:
    return graph.opaque(why, layer.optional_inputs(), *facts, macs=macs)


def _real(*shape: Dim) -> Fact:
    return Fact(shape, "float32")


@lowers("detection_output")
def detection_output(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return _gives(layer, graph, _PICKS_BOXES, _real(1, 1, layer.count("keepTopK"), 6))


@lowers("detection_post_process")
def detection_post_process(layer: Layer, graph: Builder) -> Sequence[Slot]:
    boxes = size_along(layer.input().shape, 0), layer.count("maxDetections") * layer.count("maxClassesPerDetection")
    return _gives(layer, graph, _PICKS_BOXES, _real(*boxes, 4), _real(*boxes), _real(*boxes), _real(1))


@lowers("proposal")
def proposal(layer: Layer, graph: Builder) -> Sequence[Slot]:
    count = product((size_along(layer.input().shape, 0), layer.count("afterNmsTopN")))
    return _gives(layer, graph, _PICKS_BOXES, _real(count, 5, 1, 1), _real(count, 1, 1, 1))


@lowers("nms")
def nms(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """Non-maximum suppression, whose result is sized for the most boxes that it may pick."""
    count, given = size_along(layer.input().shape, 0), layer.optional_input(2)
    limit = (listed(given) or (None,))[0] if given else count
    graph.explain(BY_DATA)
    room = min(count, limit) if isinstance(count, int) and isinstance(limit, int) else None
    return _gives(layer, graph, _PICKS_BOXES, Fact((room,), "int32"))


@lowers("crop_and_resize")
def crop_and_resize(layer: Layer, graph: Builder) -> Sequence[Slot]:
    boxes, channels = size_along(layer.input(1).shape, 0), size_along(layer.input(0).shape, -1)
    return _gives(layer, graph, _NO_OPERATION, _real(boxes, *sizes_at(layer, 3, 2), channels))


@lowers("image_process")
def image_process(layer: Layer, graph: Builder) -> Sequence[Slot]:
    if layer.input_count == 3:  # it draws into its input
        return _gives(layer, graph, _NO_OPERATION, Fact((1,)))
    sizes = dict(zip("nchw", with_rank(layer.integers("shape"), 4), strict=True))
    sizes["n"] = size_along(layer.input().shape, 0)
    result = Fact(tuple(map(sizes.get, layout_of(layer))), runtime_type(layer.integer("outputType")))
    return _gives(layer, graph, _NO_OPERATION, result)


@lowers("uint8_convolution")
def uint8_convolution(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, layout = layer.input(), layout_of(layer)
    channels, outputs = size_along(x.shape, layout.index("c")), layer.count("outputCount")
    groups = channels if "Depthwise" in layer.op and isinstance(channels, int) else 1
    op = Conv(convolution_windows(layer, graph, x), groups, layout, "oihw")
    inferred = op.infer(x.fact, Fact((outputs, quotient(channels, groups), None, None)))
    return _gives(layer, graph, _RETIRED, *inferred.outputs, macs=inferred.macs)


@lowers("quantized_concat")
def quantized_concat(layer: Layer, graph: Builder) -> Sequence[Slot]:
    inferred = Concat(layer.integer("axis")).infer(*(x.fact for x in layer.inputs()))
    return _gives(layer, graph, _RETIRED, *inferred.outputs)


@lowers("dequantize")
def dequantize(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return _gives(layer, graph, _RETIRED, like(layer.input().fact, "float32"))


@lowers("dynamic_quantize")
def dynamic_quantize(layer: Layer, graph: Builder) -> Sequence[Slot]:
    codes = like(layer.input().fact, "int8")
    return _gives(layer, graph, "it works out its own scale, in a way that is not known", codes, _real(), _real())


@lowers("unique")
def unique(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x = layer.input()
    graph.explain(BY_DATA)
    positions = Fact((product(x.known_shape) if layer.output_count == 2 else None,), "int32")
    return _gives(layer, graph, _NO_OPERATION, Fact((None,), x.dtype), *[positions] * 3)


@lowers("segments")
def segments(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, last = layer.input(0), (listed(layer.input(1)) or (None,))[-1]
    graph.explain(BY_DATA)
    return _gives(layer, graph, _NO_OPERATION, Fact((total((last, 1)), *x.known_shape[1:]), x.dtype))


@lowers("unravel_index")
def unravel_index(layer: Layer, graph: Builder) -> Sequence[Slot]:
    indices, sizes = layer.input(0), layer.input(1)
    shape = element_count(sizes.shape), *([product(indices.known_shape)] if indices.rank else [])
    return _gives(layer, graph, _NO_OPERATION, Fact(shape, "int32"))


@lowers("determinant")
def determinant(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return _gives(layer, graph, _NO_OPERATION, _real(*layer.input().known_shape[:-2]))


@lowers("svd")
def svd(layer: Layer, graph: Builder) -> Sequence[Slot]:
    rows, columns = with_rank(layer.input().shape, 2)
    count = min(rows, columns) if isinstance(rows, int) and isinstance(columns, int) else None
    return _gives(layer, graph, _NO_OPERATION, _real(count), _real(rows, count), _real(count, columns))


@lowers("histogram")
def histogram(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """Histogram, which reuses ArgMax's table, with the number of bins in `outMaxVal`."""
    return _gives(layer, graph, _NO_OPERATION, _real(layer.count("outMaxVal")))


@lowers("stft")
def stft(layer: Layer, graph: Builder) -> Sequence[Slot]:
    signal, (step,), width = layer.input(0), sizes_at(layer, 1, 1), size_along(layer.input(2).shape, 0)
    room = difference(size_along(signal.shape, 1), width)
    frames = total((quotient(room, step), 1)) if isinstance(step, int) else None
    bins = total((quotient(width, 2), 1)) if layer.flag("abs") else width
    return _gives(layer, graph, _NO_OPERATION, _real(size_along(signal.shape, 0), frames, bins, 2))


@lowers("sequence_to_image")
def sequence_to_image(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return _gives(layer, graph, _NO_OPERATION, replace(like(layer.input().fact), axes=""))


@lowers("experts")
def experts(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return _gives(layer, graph, "the data choose which subgraphs it runs", like(layer.input().fact), macs=None)
