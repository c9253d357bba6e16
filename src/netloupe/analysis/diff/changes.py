"""How the operator, settings, shapes and types of two matched blocks differ."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from netloupe.analysis.diff.activations import activation_name, activation_settings
from netloupe.analysis.diff.fusion import Block, clamps_like
from netloupe.analysis.diff.result import Change, IncomparableError, setting_change, setting_changes
from netloupe.analysis.diff.settings import operation_changes
from netloupe.analysis.diff.signatures import attribute_key, stated_attributes
from netloupe.analysis.diff.vertex import Vertex
from netloupe.analysis.diff.windows import padding_text, size_changes
from netloupe.analysis.operations import Operations
from netloupe.catalog import kinds
from netloupe.model import Dim, Model, Node, Value, format_shape
from netloupe.model.shape import conflicts
from netloupe.model.text import attribute_text

# The spellings of the settings that a change of window or groups has already told of.
_WINDOW_WORDS = re.compile(r"kernel|ksize|filter_size|stride|pad|dilat|group", re.IGNORECASE)
_WITHOUT_WINDOW = {"convolution": "dense", "average_pool": "reduce_mean", "max_pool": "reduce_max"}


class Comparer:
    def __init__(self, left: Model, right: Model, is_converted: bool) -> None:
        self._is_converted = is_converted
        ours, theirs = (bool(model.semantics and model.semantics.has_batch) for model in (left, right))
        self._drops_batch = ours and not theirs, theirs and not ours

    def inputs_differ(self, left: Block, right: Block) -> bool:
        """If so, any change of shape here began earlier."""
        ours, theirs = left.vertices[0].links, right.vertices[0].links
        pairs = zip(ours, theirs, strict=False)
        return len(ours) != len(theirs) or any(self.shapes_differ(a.value, b.value) for a, b in pairs)

    def shapes_differ(self, left: Value, right: Value) -> bool:
        if left.shape is None or right.shape is None:
            return False
        if not self._is_converted:
            return conflicts(left.shape, right.shape)
        ours, theirs = _sizes(left, self._drops_batch[0]), _sizes(right, self._drops_batch[1])
        if left.axes and set(ours) == set(theirs):
            return conflicts(tuple(ours.values()), tuple(theirs[axis] for axis in ours))
        sizes = [[dim for dim in side.values() if dim != 1] for side in (ours, theirs)]
        if not all(isinstance(dim, int) for side in sizes for dim in side):
            return False
        # Without names for the axes, another order may be just another layout.
        return sorted(sizes[0], key=str) != sorted(sizes[1], key=str)

    def output_changes(self, left: Block, right: Block) -> Iterator[Change]:
        """Only where they begin: what merely follows from the inputs is no news."""
        firsts = [link.value for side in (left, right) for link in side.vertices[0].links[:1]]
        types_differed = len(firsts) == 2 and _types_differ(*firsts)
        handed_on = tuple(value.dtype for value in firsts)
        shapes_differed = self.inputs_differ(left, right)
        for a, b in zip(left.vertices[-1].outputs, right.vertices[-1].outputs, strict=False):
            name = f"input {a.name}" if left.head.node is None else "output"
            if not shapes_differed and self.shapes_differ(a, b):
                yield Change("shape", name, format_shape(a.shape), format_shape(b.shape))
            if not types_differed and _types_differ(a, b) and (a.dtype, b.dtype) != handed_on:
                yield Change("dtype", f"{name} type", a.dtype or "", b.dtype or "")

    def setting_changes(self, left: Block, right: Block) -> tuple[list[Change], str]:
        """Also why there may be more, if some settings could not be compared."""
        a, b = left.head.node, right.head.node
        if a is None or b is None:
            return [], ""
        is_fused = len(left.vertices) + len(right.vertices) > 2
        if self._is_converted or is_fused or a.op != b.op:
            return self._computed_changes(left, right, list(self._operator_changes(left, right, a, b)))
        spelled = attribute_changes(a, b)
        neutral = list(_stated_window_changes(left.head.operations, right.head.operations)) if spelled else []
        return neutral + [change for change in spelled if not (neutral and _WINDOW_WORDS.search(change.name))], ""

    def _computed_changes(self, left: Block, right: Block, changes: list[Change]) -> tuple[list[Change], str]:
        """`changes` holds a change of operator, if there is one. That already tells of another function."""
        is_replaced, reason = bool(changes), why_inexact([*left.vertices, *right.vertices])
        is_another_activation = is_replaced and left.head.family == "activation"
        try:
            for change in () if is_another_activation else operation_changes(left, right):
                if change not in changes and not (is_replaced and change.name == "function"):
                    changes.append(change)
        except IncomparableError as error:
            reason = reason or ("" if is_replaced else str(error))
        return [*changes, *_activation_changes(left, right)], reason

    def _operator_changes(self, left: Block, right: Block, a: Node, b: Node) -> Iterator[Change]:
        if left.head.family == right.head.family and left.head.family in ("affine", "reshape", "dense"):
            is_alike = len(left.chain) != len(right.chain) or (a.kind == b.kind and _is_fused_or_quantized(left, right))
            differs = not self._is_converted and a.op != b.op and not is_alike
        else:
            ours, theirs = (_precise_kind(side.head) for side in (left, right))
            is_vague = not kinds.VAGUE.isdisjoint((ours, theirs)) or "pool" in (ours, theirs)
            if self._is_converted:
                differs = ours != theirs and not is_vague
            else:
                differs = a.op != b.op and (ours != theirs or is_vague or not _is_fused_or_quantized(left, right))
            differs = differs and not _is_special_case(left.head, right.head)
            differs = differs and not _is_special_case(right.head, left.head)
        if differs:
            is_told_by_ops = a.op.lower() != b.op.lower() and len(left.head.nodes) == len(right.head.nodes) == 1
            names = (a.op, b.op) if is_told_by_ops else (_precise_kind(left.head), _precise_kind(right.head))
            yield Change("op", "operator", *names)


def attribute_changes(left: Node, right: Node) -> list[Change]:
    """Between two layers of one operator, in the format's own terms."""
    if left.attributes == right.attributes:
        return []
    return [
        Change("attribute", name, attribute_text(left, name), attribute_text(right, name))
        for name in stated_attributes(left) | stated_attributes(right)
        if attribute_key(left, name) != attribute_key(right, name)
    ]


def _sizes(value: Value, drops_batch: bool) -> dict[str | int, Dim]:
    """By the name of each axis, or else its position."""
    sizes: dict[str | int, Dim] = dict(zip(value.axes or range(len(value.shape or ())), value.shape or (), strict=True))
    if drops_batch and (value.axes or len(sizes) > 1):
        sizes.pop("n" if value.axes else 0, None)
    return sizes


def _types_differ(left: Value, right: Value) -> bool:
    """Codes that stand for real numbers are a way of storing them."""
    ours, theirs = ("float32" if value.quantization else value.dtype for value in (left, right))
    return ours is not None and theirs is not None and ours != theirs


def _is_fused_or_quantized(left: Block, right: Block) -> bool:
    """Whether one may be just the other in a form that has an operator of its own, as QLinearConv is a Conv."""
    ours, theirs = (any(value.quantization for value in side.head.outputs) for side in (left, right))
    return ours != theirs or bool(left.activation) != bool(right.activation)


def _is_special_case(windowed: Vertex, other: Vertex) -> bool:
    """With just one position, a convolution is a dense layer and a pooling is a reduction."""
    if not windowed.outputs or _WITHOUT_WINDOW.get(windowed.kind) not in (other.kind, other.family):
        return False
    output = windowed.outputs[0]
    sizes = {dim for axis, dim in zip(output.axes, output.shape or (), strict=False) if axis in "dhw"}
    return windowed.operations.is_global or sizes == {1}


def why_inexact(vertices: Iterable[Vertex]) -> str:
    """The reason of the first whose operations may not be all that it does."""
    inexact = (vertex for vertex in vertices if vertex.operations.inexact)
    return next((f"{vertex.nodes[0].op:.100}: {vertex.operations.inexact}" for vertex in inexact), "")


def _precise_kind(vertex: Vertex) -> str:
    """One name for the activations that formats spell in several ways."""
    return activation_name(vertex.activation) if vertex.activation and vertex.family == "activation" else vertex.kind


def _fused_activation(block: Block) -> tuple[str, dict[str, object]]:
    """Its name and settings. Where no operation describes it, the name is the declared one."""
    vertex = block.activation or block.chain[-1]
    declared = vertex.kind if block.activation else len(vertex.nodes) == 1 and vertex.nodes[0].activation
    if declared and vertex.activation:
        return activation_name(vertex.activation), activation_settings(vertex.activation)
    return declared or "none", {}


def _activation_changes(left: Block, right: Block) -> Iterator[Change]:
    ours, theirs = _fused_activation(left), _fused_activation(right)
    if ours[0] == theirs[0]:
        yield from setting_changes(ours[1], theirs[1])
    elif not any(a.activation and clamps_like(b, a.activation) for a, b in ((left, right), (right, left))):
        yield Change("attribute", "activation", ours[0], theirs[0])


def _stated_window_changes(left: Operations, right: Operations) -> Iterator[Change]:
    """Between two layers of one operator, where any padding that is stated otherwise is a change."""
    if left.groups and right.groups:
        yield from setting_change("groups", left.groups, right.groups)
    if left.windows and right.windows:
        yield from size_changes(left.windows, right.windows)
        if not any(window.same for window in (*left.windows, *right.windows)):
            yield from setting_change("padding", padding_text(left.windows), padding_text(right.windows))
