"""How much of the input one element of a layer's output depends on."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Literal, NamedTuple

from netloupe import limits, ops
from netloupe.analysis.operations import SPATIAL, axis_name, input_of, letters_of, pools_globally
from netloupe.catalog import kinds
from netloupe.inference import lowering_of
from netloupe.inference.common import SHAPES_ONLY
from netloupe.model import Fact, Graph, Model, Node, Value, format_shape

ReceptiveField = tuple[int, ...] | Literal["global"] | None
"""The size along each spatial axis, "global" for the whole input, or `None` if it is unknown."""

_KEEP_POSITIONS = (
    *(ops.Identity, ops.Unary, ops.Activation, ops.Clip, ops.PRelu, ops.Binary, ops.Where),
    *(ops.Cast, ops.Quantize, ops.Dequantize, ops.ChannelAffine, ops.BatchNorm),
    *(ops.Concat, ops.Split, ops.Pad, ops.ChannelShuffle),
)
_KINDS_THAT_KEEP_POSITIONS = (
    kinds.ACTIVATIONS
    | kinds.UNARY
    | kinds.BINARY
    | kinds.CHANNEL_AFFINE
    | kinds.CONVERSIONS
    | kinds.PASS_THROUGH
    | {"concat", "split", "pad", "channel_shuffle", "output"}
)
_KINDS_WITH_SETTINGS = kinds.POOLS | {"convolution", "deconvolution", "permute", "resize", "lrn"}
"""The kinds for which an operator that borrows another's shape rule is assumed to have its windows too."""
_LAYOUT_ORDERS = ((0, 2, 3, 1), (0, 3, 1, 2))


class _Axis(NamedTuple):
    size: Fraction | int
    step: Fraction | int
    """The distance between neighbouring outputs, in input positions."""


_Field = tuple[_Axis, ...] | Literal["global", "flattened"] | None
"""A receptive field during propagation. The empty tuple is one input position, before the spatial rank is known.

A "flattened" value has all positions of an image in one row, so a product with a matrix sees them all.
"""


def receptive_fields(model: Model, graph: Graph | None = None) -> list[ReceptiveField]:
    """The receptive field of each layer, in order."""
    graph = graph or model.graph
    fields: dict[Value, _Field] = dict.fromkeys(graph.inputs, ())
    results: list[ReceptiveField] = []
    for node in graph.nodes:
        incoming = {index: fields[value] for index, value in enumerate(node.inputs) if value in fields}
        outgoing = _through_layer(node, incoming) if incoming else []
        fields.update(zip(node.outputs, outgoing, strict=False))
        field = outgoing[0] if outgoing else None
        if isinstance(field, tuple):
            results.append(tuple(math.ceil(axis.size) for axis in field) or None)
        else:
            results.append("global" if field == "global" else None)
    return results


def format_field(field: ReceptiveField) -> str:
    return field if isinstance(field, str) else format_shape(field)


def _widest(fields: Sequence[_Field]) -> _Field:
    if len(set(fields)) == 1:
        return fields[0]
    if "global" in fields:
        return "global"
    windowed = [field for field in fields if isinstance(field, tuple) and field]
    if None in fields or "flattened" in fields or len(set(map(len, windowed))) > 1:
        return None
    return tuple(_Axis(max(a.size for a in axes), max(a.step for a in axes)) for axes in zip(*windowed, strict=True))


def _through_layer(node: Node, incoming: dict[int, _Field]) -> list[_Field]:
    """The field of each output of a layer, given the fields of its inputs that depend on the graph's inputs."""
    lowered = lowering_of(node)
    first, last = (values[0].fact if values else Fact() for values in (node.inputs, node.outputs))
    declared = _by_kind(node.kind, _widest(list(incoming.values())), first, last)
    known: dict[tuple[str, int], _Field] = {("input", index): field for index, field in incoming.items()}

    def fields_in(slots: Sequence[ops.Slot | None]) -> list[_Field]:
        return [known[slot.source, slot.index] for slot in slots if slot and (slot.source, slot.index) in known]

    if lowered.inexact == SHAPES_ONLY and node.kind not in _KINDS_WITH_SETTINGS:
        return [declared] * (len(node.outputs) or 1)
    for index, step in enumerate(lowered.steps):
        if read := fields_in(step.inputs):
            is_described = not isinstance(step.op, ops.Opaque | ops.OnnxOp)
            known["step", index] = _through_step(step, _widest(read)) if is_described else declared
    outputs = [next(iter(fields_in([slot])), declared) for slot in lowered.outputs[: len(node.outputs)]]
    return outputs + [declared] * ((len(node.outputs) or 1) - len(outputs))


def _by_kind(kind: str, field: _Field, before: Fact, after: Fact) -> _Field:
    """The field after a layer or step that no operation describes, judged by the layer's kind."""
    if field == "global" or kind in ("instance_norm", "group_norm"):
        return "global"
    if kind in kinds.RESHAPES:
        return _reshaped(field, before, after)
    if kind == "dense":
        return "global" if field == "flattened" or _flattens_an_image(before, after) else None
    return field if kind in _KINDS_THAT_KEEP_POSITIONS or (kind == "permute" and field == ()) else None


def _through_step(step: ops.Step, field: _Field) -> _Field:
    op, x = step.op, input_of(step)
    if field == "global" or isinstance(op, _KEEP_POSITIONS):
        return field
    if isinstance(op, ops.GroupNorm) or pools_globally(step):
        return "global"
    match op:
        case ops.Reshape() | ops.Flatten() | ops.Squeeze() | ops.Unsqueeze():
            return _reshaped(field, x, step.outputs[0].fact)
        case ops.Dense() | ops.MatMul() if field == "flattened":
            return "global"
        case ops.Dense():
            return _along(x, [-1], field)
        case ops.Softmax():
            return _along(x, [op.axis], field)
        case ops.LayerNorm() | ops.LpNorm():
            return _along(x, op.axes, field)
        case ops.Reduce(keeps_axes=True) if op.axes:
            return _along(x, op.axes, field)
    if not isinstance(field, tuple):
        return None
    match op:
        case ops.Conv() | ops.ConvTranspose() | ops.Pool():
            return _through_windows(field, op.windows, is_transposed=isinstance(op, ops.ConvTranspose))
        case ops.Transpose() if not field or op.order in _LAYOUT_ORDERS:
            return field
        case ops.Resize(mode="nearest"):
            return _resized(field, x, step.outputs[0].fact)
        case ops.LRN() if len(op.axes) == 1 and axis_name(x, op.axes[0]) not in SPATIAL:
            return field
        case ops.Slice() if all(span.step == 1 for span in op.spans):
            return field
    return None


def _along(x: Fact, axes: Sequence[int], field: _Field) -> _Field:
    """The field after an operation in which each element depends on all others along these axes."""
    letters, spatial = letters_of(x, axes), SPATIAL.intersection(x.axes)
    return "global" if "h" in spatial and spatial <= letters else field if letters == {"c"} else None


def _flattens_an_image(before: Fact, after: Fact) -> bool:
    """Whether a reshape puts all positions of an image into one vector for each sample."""
    if before.shape is None or after.shape is None or "h" not in before.axes:
        return False
    rank = len(after.shape)
    return rank == 1 or (rank == 2 and before.axes.startswith("n") and after.shape[0] == before.shape[0])


def _reshaped(field: _Field, before: Fact, after: Fact) -> _Field:
    if _flattens_an_image(before, after):
        return "flattened"
    if not before.shape or not after.shape:
        return None
    if field == "flattened":
        return field if before.shape[-1] == after.shape[-1] else None
    shorter, longer = sorted((before.shape, after.shape), key=len)
    only_changes_the_batch = longer in (shorter, (1, *shorter)) or (len(shorter) == 4 and longer[-3:] == shorter[1:])
    return field if only_changes_the_batch else None


def _through_windows(field: tuple[_Axis, ...], windows: Sequence[ops.Window], is_transposed: bool) -> _Field:
    axes = field or (_Axis(1, 1),) * len(windows)
    if len(axes) != len(windows):
        return None
    grown = []
    for (size, step), window in zip(axes, windows, strict=True):
        if is_transposed:
            grown.append(_Axis(size + (window.reach - 1) // window.stride * step, Fraction(step, window.stride)))
        else:
            grown.append(_Axis(size + (window.reach - 1) * step, step * window.stride))
    return _unless_absurd(grown)


def _resized(field: tuple[_Axis, ...], before: Fact, after: Fact) -> _Field:
    old, new = _spatial_sizes(before), _spatial_sizes(after)
    if not field or not len(old) == len(new) == len(field):
        return None
    return _unless_absurd([_Axis(a.size, a.step * Fraction(b, c)) for a, b, c in zip(field, old, new, strict=True)])


def _spatial_sizes(fact: Fact) -> list[int]:
    sizes = zip(fact.axes, fact.shape or (), strict=False)
    return [size for letter, size in sizes if letter in SPATIAL and isinstance(size, int) and size > 0]


def _unless_absurd(axes: Sequence[_Axis]) -> _Field:
    """`None` for an impossibly large field. Strides multiply, so a long chain would give thousands of digits."""
    largest = max((max(number, number.denominator) for axis in axes for number in axis), default=0)
    return None if largest > limits.DIMENSION.most else tuple(axes)
