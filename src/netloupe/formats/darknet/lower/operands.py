"""Darknet keeps every result as a run of numbers, and each layer reads it as an image or as a vector."""

from __future__ import annotations

from netloupe.model import Dim, Fact, Shape
from netloupe.ops import Builder, Flatten, ShapeError, Slot, Unsqueeze
from netloupe.ops.shapes import with_rank


def as_image(graph: Builder, x: Slot) -> Slot:
    """A value as an image. A vector becomes an image of one pixel."""
    is_vector = x.shape is not None and len(x.shape) == 2
    return graph.named(graph.add(Unsqueeze((2, 3)), x), "nchw") if is_vector else x


def as_vector(graph: Builder, x: Slot) -> Slot:
    return x if x.shape is not None and len(x.shape) == 2 else graph.named(graph.add(Flatten(1), x), "nc")


def image_sizes(x: Slot) -> Shape:
    """Batch, channels, height and width."""
    return with_rank(x.shape, 4)


def channels_of(x: Slot) -> Dim:
    return x.shape[1] if x.shape is not None and len(x.shape) > 1 else None


def nonsense(graph: Builder, x: Slot, shape: Shape, error: ShapeError, macs: Dim = 0) -> Slot:
    """Report a fault after which Darknet still has a shape, so that later layers and their weights stay known."""
    graph.report(error)
    return graph.opaque(str(error), [x], Fact(shape, x.dtype, "nchw" if len(shape) == 4 else ""), macs=macs)[0]
