"""What many lowerings need: the layouts of a layer's inputs, and MNN's truth values."""

from __future__ import annotations

from collections.abc import Callable

from netloupe.formats.mnn.schema import NC4HW4, NCHW, NHWC
from netloupe.model import format_shape
from netloupe.ops import Builder, Layer, ShapeError, Slot, Squeeze, Unsqueeze
from netloupe.ops.compose import cast
from netloupe.ops.dims import differs
from netloupe.ops.shapes import image_layout

BY_DATA = "the size depends on the data"


def format_of(layer: Layer, index: int = 0) -> str:
    formats = layer.texts("inputFormats")
    return formats[index] if index < len(formats) else NCHW


def layout_of(layer: Layer, spatial_axes: int = 2) -> str:
    """The layout of the first input. NC4HW4 is only a packing in memory, so its axes are NCHW's."""
    return image_layout(spatial_axes, channels_last=format_of(layer) == NHWC)


def on_image(layer: Layer, graph: Builder, x: Slot, work: Callable[[Slot], Slot]) -> Slot:
    """Run `work` on an image. A tensor with fewer than 4 axes is treated as one whose last sizes are 1."""
    if x.shape is None or x.rank >= 4 or format_of(layer) == NHWC:
        return work(x)
    if x.rank < 2:
        raise ShapeError(f"needs a batch and channels, but gets {format_shape(x.shape)}", details={"shape": x.shape})
    added = tuple(range(x.rank, 4))
    return graph.add(Squeeze(added), work(graph.add(Unsqueeze(added), x)))


def truth(graph: Builder, x: Slot) -> Slot:
    """Cast a condition to bool. MNN has no booleans, and keeps them as int32."""
    return cast(graph, x, "bool")


def from_truth(graph: Builder, x: Slot) -> Slot:
    return cast(graph, x, "int32")


def listed_axes(layer: Layer, graph: Builder, name: str) -> tuple[int, ...] | None:
    """The axes that an attribute, or else the second input, lists; `None` if they are computed at run time."""
    given = layer.optional_input(1)
    return layer.integers(name) if layer.states(name) or given is None else graph.integers(given)


def packed_only(layer: Layer, graph: Builder) -> None:
    """Warn if a layer that assumes NC4HW4 gets another layout.

    It is not an error, since older runtimes converted it.
    """
    if (layout := format_of(layer)) != NC4HW4:
        cause = f"MNN reads its input as NC4HW4, but it is {layout}"
        graph.inexact(cause)
        graph.report(ShapeError(cause, "runtime-rejects", "warning", {"value": layout, "expected": NC4HW4}))


def one_sample_only(graph: Builder, x: Slot) -> None:
    """Mark a layer as inexact for batches larger than 1, because its MNN kernel mixes up the samples."""
    if x.shape and differs(x.shape[0], 1):
        graph.inexact("MNN computes it correctly only for a batch of 1")


def toward_zero(dividend: int, divisor: int) -> int:
    """Integer division that rounds toward zero, as in C."""
    return -(-dividend // divisor) if dividend < 0 else dividend // divisor
