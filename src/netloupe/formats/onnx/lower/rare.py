"""Operators that have no operation of their own, and so only need their shapes."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.onnx.lower.kept import keep
from netloupe.formats.onnx.lower.operands import dim_of, opset, shape_at, stated_dtype
from netloupe.model import Details, Dim, Fact
from netloupe.ops import Builder, Layer, OnnxOp, ShapeError, Slot, Window
from netloupe.ops.compose import cast
from netloupe.ops.dims import product, quotient, total
from netloupe.ops.op import image, like
from netloupe.ops.shapes import image_layout, replace_dim, size_along, unknown_like, with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

_FIRST_WITH_HALF_PIXELS = 16
_FIRST_WITH_AXIS_INPUT = 20
_FIRST_WITH_ROUNDED_HAMMING = 29


@lowers("onnx")
def inferred_by_onnx(layer: Layer, graph: Builder) -> Sequence[Slot]:
    from netloupe.formats.onnx.lower.delegated import infer

    return keep(layer, graph, *infer(layer))


@lowers("same_shape", "norm")
def same_shape(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return keep(layer, graph, like(layer.input().fact))


@lowers("roi_pool")
def roi_pool(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, regions = layer.input(0), with_rank(layer.input(1).shape, 2)[0]
    sizes = layer.integers("pooled_shape") or (layer.integer("output_height"), layer.integer("output_width"))
    if len(sizes) != 2:
        details: Details = {"attribute": "pooled_shape", "value": len(sizes), "expected": 2, "unit": "values"}
        message = f"pooled_shape has {len(sizes)} values where 2 are needed"
        raise ShapeError(message, "invalid-attribute", details=details)
    fact = image(x.fact, (regions, with_rank(x.shape, 4)[1], *sizes), "nchw")
    if layer.op != "RoiAlign":
        return keep(layer, graph, fact)
    name = "coordinate_transformation_mode"
    mode = layer.text(name) if opset(layer) >= _FIRST_WITH_HALF_PIXELS else "output_half_pixel"
    return keep(layer, graph, fact, changes={name: mode})


@lowers("grid_sample")
def grid_sample(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """GridSample. Opset 20 renamed the modes and added other ranks; the default mode is written without a name."""
    x, grid = layer.input(0), layer.input(1)
    rank, mode = len(x.shape or grid.shape or ()), layer.text("mode", "linear").removeprefix("bi")
    fact = Fact(None, x.dtype)
    if rank > 2:
        shape = (*with_rank(x.shape, rank)[:2], *with_rank(grid.shape, rank)[1:-1])
        fact = image(x.fact, shape, image_layout(rank - 2))
    since = 16 if rank == 4 and mode != "cubic" else 20
    return keep(layer, graph, fact, since=since, changes={"mode": None if mode == "linear" else mode})


def _half_spectrum(length: Dim) -> Dim:
    return total((quotient(length, 2), 1))


@lowers("window_function")
def window_function(layer: Layer, graph: Builder) -> Sequence[Slot]:
    size, dtype = layer.input(), stated_dtype(layer, "output_datatype")
    if layer.op != "HammingWindow":
        return keep(layer, graph, Fact((dim_of(size),), dtype))
    # Opset 29 changed the Hamming coefficients. A scaled and shifted Hann window means the same in every opset.
    is_new = opset(layer) >= _FIRST_WITH_ROUNDED_HAMMING
    alpha, beta = (layer.real("alpha"), layer.real("beta")) if is_new else (25 / 46, 21 / 46)
    attributes = (("periodic", layer.integer("periodic")),)
    hann = graph.add(OnnxOp("HannWindow", (Fact((dim_of(size),), "float32"),), attributes, since=17), size)
    return [cast(graph, graph.binary("add", graph.binary("mul", hann, 2 * beta), alpha - beta), dtype)]


@lowers("mel_matrix")
def mel_matrix(layer: Layer, graph: Builder) -> Sequence[Slot]:
    shape = _half_spectrum(dim_of(layer.input(1))), dim_of(layer.input(0))
    return keep(layer, graph, Fact(shape, stated_dtype(layer, "output_datatype")))


@lowers("stft")
def stft(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, step, stated = layer.input(0), dim_of(layer.optional_input(1)), layer.optional_input(3)
    batch, length = (size_along(x.shape or None, axis) for axis in (0, 1))
    frame = dim_of(stated) if stated else (shape_at(layer, 2) or (None,))[0]
    frames = Window(frame, step).output_size(length) if isinstance(frame, int) and isinstance(step, int) else None
    bins = _half_spectrum(frame) if layer.flag("onesided") else frame
    return keep(layer, graph, Fact((batch, frames, bins, 2), x.dtype))


@lowers("dft")
def dft(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, length, given = layer.input(0), layer.optional_input(1), layer.optional_input(2)
    if opset(layer) < _FIRST_WITH_AXIS_INPUT:
        given = graph.scalar(layer.integer("axis", 1), "int64")
    axis, shape = dim_of(given) if given else -2, unknown_like(x.shape)
    if x.shape and isinstance(axis, int):
        size, is_half = size_along(x.shape, axis), layer.flag("onesided")
        to_real = is_half and layer.flag("inverse")
        size = dim_of(length) if length else product((2, total((size, -1)))) if to_real else size
        size = _half_spectrum(size) if is_half and not to_real else size
        shape = (*replace_dim(x.shape, axis, size)[:-1], 1 if to_real else 2)
    fact, inputs = Fact(shape, x.dtype), [x, length, given]
    return keep(layer, graph, fact, since=_FIRST_WITH_AXIS_INPUT, inputs=inputs, changes={"axis": None})
