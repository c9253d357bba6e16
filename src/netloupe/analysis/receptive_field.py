"""How much of the input one element of a layer's output depends on."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Literal, NamedTuple

from netloupe import limits
from netloupe.analysis.inference import traits_of
from netloupe.catalog import kinds
from netloupe.model import Graph, Model, Node, Value, format_shape
from netloupe.rules import Traits

ReceptiveField = tuple[int, ...] | Literal["global"] | None
"""The size along each spatial axis, the whole input, or not known."""

_KEEPS_POSITIONS = (
    kinds.ACTIVATIONS
    | kinds.UNARY
    | kinds.BINARY
    | kinds.CHANNEL_AFFINE
    | kinds.CONVERSIONS
    | kinds.PASS_THROUGH
    | {"concat", "split", "pad", "channel_shuffle", "output"}
)
_SEES_ALL_POSITIONS = frozenset({"instance_norm", "group_norm"})
_LAYOUT_ORDERS = ((0, 2, 3, 1), (0, 3, 1, 2))


class _Axis(NamedTuple):
    size: Fraction | int
    step: Fraction | int
    """The input positions between neighbouring outputs."""


_Field = tuple[_Axis, ...] | Literal["global"] | None
"""The empty tuple is one input position, before any window has told how many spatial axes there are."""


def receptive_fields(model: Model, graph: Graph | None = None) -> list[ReceptiveField]:
    """One for each node, in order."""
    graph = graph or model.graph
    fields: dict[Value, _Field] = dict.fromkeys(graph.inputs, ())
    results: list[ReceptiveField] = []
    for node in graph.nodes:
        incoming = [fields[value] for value in node.inputs if value in fields]
        field = _after(node, traits_of(node, model), _widest(incoming)) if incoming else None
        if isinstance(field, tuple) and any(map(_is_absurd, field)):
            field = None
        if incoming:
            fields.update(dict.fromkeys(node.outputs, field))
        results.append(tuple(math.ceil(axis.size) for axis in field) or None if isinstance(field, tuple) else field)
    return results


def _is_absurd(axis: _Axis) -> bool:
    """Each stride multiplies, so a long chain would make numbers of thousands of digits."""
    return max(axis.size, axis.step, axis.size.denominator, axis.step.denominator) > limits.DIMENSION.most


def format_field(field: ReceptiveField) -> str:
    return field if isinstance(field, str) else format_shape(field)


def _widest(fields: Sequence[_Field]) -> _Field:
    if len(fields) == 1:
        return fields[0]
    if "global" in fields:
        return "global"
    windowed = [field for field in fields if isinstance(field, tuple) and field]
    if None in fields or len(set(map(len, windowed))) > 1:
        return None
    return tuple(_Axis(max(a.size for a in axes), max(a.step for a in axes)) for axes in zip(*windowed, strict=True))


def _after(node: Node, traits: Traits, field: _Field) -> _Field:
    kind = node.kind
    if field == "global" or traits.is_global or kind in _SEES_ALL_POSITIONS or _flattens_an_image(node):
        return "global"
    if not isinstance(field, tuple) or kind in _KEEPS_POSITIONS:
        return field
    if traits.windows and kind in ("convolution", "deconvolution", "pool", "max_pool", "average_pool", "lp_pool"):
        return _through_windows(field, traits, is_transposed=kind == "deconvolution")
    if kind == "permute" and (not field or tuple(traits.settings.get("order", ())) in _LAYOUT_ORDERS):
        return field
    if kind == "resize" and "nearest" in str(traits.settings.get("mode")).lower():
        return _resized(node, field)
    if kind == "lrn" and "within" not in str(traits.settings.get("mode")).lower():
        return field
    return None


def _flattens_an_image(node: Node) -> bool:
    """Whether it is a dense layer that turns all positions into one vector a sample."""
    if node.kind != "dense" or not node.inputs or not node.outputs:
        return False
    source = node.inputs[0]
    while source.producer and source.producer.kind in kinds.RESHAPES and source.producer.index < node.index:
        if not source.producer.inputs:
            return False
        node, source = source.producer, source.producer.inputs[0]
    before, after = source.shape, node.outputs[0].shape
    if before is None or after is None or "h" not in source.axes:
        return False
    return len(after) == 1 or (len(after) == 2 and source.axes.startswith("n") and after[0] == before[0])


def _through_windows(field: tuple[_Axis, ...], traits: Traits, is_transposed: bool) -> _Field:
    axes = field or (_Axis(1, 1),) * len(traits.windows)
    if len(axes) != len(traits.windows):
        return None
    grown = []
    for (size, step), window in zip(axes, traits.windows, strict=True):
        if is_transposed:
            grown.append(_Axis(size + (window.reach - 1) // window.stride * step, Fraction(step, window.stride)))
        else:
            grown.append(_Axis(size + (window.reach - 1) * step, step * window.stride))
    return tuple(grown)


def _resized(node: Node, field: tuple[_Axis, ...]) -> _Field:
    before, after = (_spatial_sizes(values[0]) if values else [] for values in (node.inputs, node.outputs))
    if not field or not len(before) == len(after) == len(field):
        return None
    return tuple(_Axis(a.size, a.step * Fraction(old, new)) for a, old, new in zip(field, before, after, strict=True))


def _spatial_sizes(value: Value) -> list[int]:
    sizes = zip(value.axes, value.shape or (), strict=False)
    return [size for letter, size in sizes if letter in "dhw" and isinstance(size, int) and size > 0]
