"""The steps of a layer, in the form in which they can be set beside those of another."""

from __future__ import annotations

from typing import NamedTuple

from msgspec.structs import replace

from netloupe import ops
from netloupe.analysis.diff.fusion import Block
from netloupe.analysis.diff.vertex import Vertex
from netloupe.analysis.diff.windows import absorbs
from netloupe.analysis.operations import input_of, windows_of
from netloupe.model import Fact
from netloupe.ops.shapes import spatial_indices, spatial_sizes


class Part(NamedTuple):
    """One step of a layer."""

    step: ops.Step
    vertex: Vertex
    pad: ops.Step | None = None
    """A pad just before it, which counts as its padding."""


def parts_of(block: Block) -> list[Part]:
    head, parts = block.head, list[Part]()
    for vertex in filter(None, (block.pad, head)):
        for step in vertex.work:
            earlier = parts[-1].step if parts else None
            if earlier and absorbs(step.op, earlier.op):
                parts[-1] = Part(step, vertex, earlier)
            elif not (earlier and _adds_the_bias(step, vertex)):
                parts.append(Part(step, vertex))
    return parts


def _adds_the_bias(step: ops.Step, vertex: Vertex) -> bool:
    """Some lowerings add it in a step of its own. It is compared with the weights."""
    is_sum = isinstance(step.op, ops.Binary) and step.op.function == "add"
    is_shift = isinstance(step.op, ops.ChannelAffine) and step.inputs[1] is None
    has_bias = any(tensor.role == "bias" for tensor in vertex.weights)
    return (is_sum or is_shift) and has_bias and vertex.family in ("convolution", "deconvolution", "dense")


def class_of(part: Part) -> object:
    op = part.step.op
    if isinstance(op, ops.Dense | ops.MatMul) and part.vertex.family == "dense":
        return ops.Dense
    return ops.Activation if isinstance(op, ops.Clip) else type(op)


def beside(part: Part, other: Part) -> Part:
    """With just one position, a convolution is a dense layer and a pooling is a reduction."""
    op, x = part.step.op, input_of(part.step)
    if type(op) is type(other.step.op) or not isinstance(op, ops.Conv | ops.Pool | ops.AdaptivePool) or part.pad:
        return part
    sizes, windows = spatial_sizes(x.shape or (None,) * len(op.layout), op.layout), windows_of(part.step)
    if isinstance(op, ops.AdaptivePool):
        covers_all = op.is_global
    else:
        covers_all = all(size == w.kernel and not w.pad_before for size, w in zip(sizes, windows, strict=True))
    if not covers_all:
        return part
    if isinstance(op, ops.Conv):
        return part._replace(step=replace(part.step, op=ops.Dense())) if op.groups == 1 else part
    function: ops.reductions.ReduceFunction = "mean" if op.function == "average" else op.function
    image = ops.Slot("input", 0, as_image(x, op.layout))
    reduction = ops.Reduce(function, tuple(spatial_indices(op.layout)))
    return part._replace(step=replace(part.step, op=reduction, inputs=(image,)))


def as_image(fact: Fact, layout: str) -> Fact:
    return Fact(fact.shape or (None,) * len(layout), fact.dtype, "" if "." in layout else layout)


def along_an_axis(part: Part) -> ops.Step | None:
    """A step that holds only the axis along which this one's constant lies, if that is a vector."""
    if not (constants := constants_of(part)):
        return None
    step, shape = part.step, constants[-1].shape or ()
    long_axes = [axis - len(shape) for axis, size in enumerate(shape) if size != 1]
    if len(long_axes) != 1:
        return None
    axis = step.op.axis if isinstance(step.op, ops.BatchNorm | ops.ChannelAffine | ops.PRelu) else None
    return ops.Step(ops.ChannelAffine(long_axes[0] if axis is None else axis), step.outputs, step.outputs)


def constants_of(part: Part) -> list[ops.Slot]:
    return [slot for slot in part.step.inputs if slot and not part.vertex.operations.is_data(slot)]
