"""Resizing images, moving elements between pixels and channels, and picking boxes."""

from __future__ import annotations

import math
from collections.abc import Sequence

from netloupe.formats.coreml.network.lower.operands import REAL, data, listed, on_images, real
from netloupe.model import Dim, Fact
from netloupe.model.dtypes import as_float32
from netloupe.ops import Builder, DepthToSpace, Layer, Resize, ShapeError, Slot, SpaceToDepth
from netloupe.ops.compose.indexing import sample_cells
from netloupe.ops.dims import product
from netloupe.ops.images import Coordinates
from netloupe.ops.shapes import with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

_UPSAMPLING: dict[int, Coordinates] = {0: "asymmetric", 1: "align_corners", 2: "half_pixel"}


@lowers("Upsample")
def upsample(layer: Layer, graph: Builder) -> Slot:
    is_linear, coordinates = layer.choice("mode", {0: False, 1: True}), layer.choice("linearUpsampleMode", _UPSAMPLING)
    factors = layer.reals("fractionalScalingFactor") or listed(layer, "scalingFactor", 2, (1, 1))
    if len(factors) != 2 or not all(0 < factor < math.inf for factor in factors):
        raise ShapeError(f"needs 2 factors above 0, but has {list(factors[:8])}", "invalid-attribute")

    def resize(x: Slot) -> Slot:
        sizes = tuple(map(_enlarged, x.known_shape[2:], factors))
        if None in sizes:
            graph.inexact("the size of its result is free")
        mode = coordinates if is_linear else "asymmetric"
        return graph.add(Resize("linear" if is_linear else "nearest", (2, 3), sizes, coordinates=mode), x)

    return on_images(graph, data(layer, graph), resize)


def _enlarged(size: Dim, factor: float) -> Dim:
    if factor == int(factor):
        return product((size, int(factor)))
    return int(min(as_float32(size * as_float32(factor)), 2.0**64)) if isinstance(size, int) else None


@lowers("ResizeBilinear")
def resize_bilinear(layer: Layer, graph: Builder) -> Slot:
    sizes = listed(layer, "targetSize", 2)
    method = layer.choice("samplingMethod", dict(enumerate(("strict", "ends", "upsample", "cells"))), "strict")

    def resize(x: Slot) -> Slot:
        if method == "cells":
            return sample_cells(graph, sample_cells(graph, x, 2, sizes[0]), 3, sizes[1])
        if method == "ends" and 1 in sizes:  # a single point lies in the middle
            for axis, size in zip((2, 3), sizes, strict=True):
                x = graph.add(Resize("linear", (axis,), (size,), (), "align_corners" if size > 1 else "half_pixel"), x)
            return x
        return graph.add(
            Resize("linear", (2, 3), sizes, (), "asymmetric" if method == "upsample" else "align_corners"), x
        )

    return on_images(graph, data(layer, graph), resize)


@lowers("ReorganizeData")
def reorganize(layer: Layer, graph: Builder) -> Slot:
    block = (layer.integer("blockSize"),) * 2
    ops = {0: SpaceToDepth(block, "nchw"), 1: DepthToSpace(block, "nchw"), 2: DepthToSpace(block, "nchw", True)}
    op = layer.choice("mode", ops)
    return on_images(graph, data(layer, graph), lambda images: graph.add(op, images))


@lowers("CropResize")
def crop_resize(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, boxes = layer.input(0), layer.input(1)
    (_, batch, channels, _, _), (count, _, columns, _, _) = with_rank(x.shape, 5), with_rank(boxes.shape, 5)
    shape = count, {4: batch, 5: 1}.get(columns if isinstance(columns, int) else 0), channels
    why = "how Core ML samples a box that leaves the image is not known"
    return graph.opaque(why, [x, boxes], Fact((*shape, *listed(layer, "targetSize", 2)), REAL))


@lowers("NonMaximumSuppression")
def non_maximum_suppression(layer: Layer, graph: Builder) -> Sequence[Slot]:
    batch, _, classes = with_rank(layer.input(1).shape, 3)
    given = layer.optional_input(4)
    count = (graph.dims(real(graph, given)) or (None,))[0] if given else layer.integer("maxBoxes")
    shapes = (batch, count, 4), (batch, count, classes), (batch, count), (batch,)
    return graph.opaque("it picks boxes by the data", layer.inputs(), *(Fact(shape, REAL) for shape in shapes))
