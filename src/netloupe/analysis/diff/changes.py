"""How the operator, settings, shapes and types of two matched blocks differ."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

from netloupe.analysis.diff.fusion import Block, clamps_like
from netloupe.analysis.diff.result import Change
from netloupe.analysis.diff.signatures import attribute_key, stated_attributes
from netloupe.analysis.diff.skeleton import Vertex
from netloupe.catalog import kinds
from netloupe.model import Dim, Model, Node, Value, format_shape
from netloupe.model.shape import conflicts
from netloupe.model.text import attribute_text, format_value

# The spellings of the settings that a change of window or groups has already told of.
_WINDOW_WORDS = re.compile(r"kernel|ksize|filter_size|stride|pad|dilat|group", re.IGNORECASE)
_ACTIVATION_SETTINGS = ("slope", "min", "max")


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
        first_links = (side.vertices[0].links[:1] for side in (left, right))
        types_differed = any(_types_differ(a.value, b.value) for a, b in zip(*first_links, strict=False))
        shapes_differed = self.inputs_differ(left, right)
        for a, b in zip(left.vertices[-1].outputs, right.vertices[-1].outputs, strict=False):
            name = f"input {a.name}" if left.head.node is None else "output"
            if not shapes_differed and self.shapes_differ(a, b):
                yield Change("shape", name, format_shape(a.shape), format_shape(b.shape))
            if not types_differed and _types_differ(a, b):
                yield Change("dtype", f"{name} type", a.dtype or "", b.dtype or "")

    def setting_changes(self, left: Block, right: Block) -> list[Change]:
        a, b = left.head.node, right.head.node
        if a is None or b is None:
            return []
        is_fused = len(left.vertices) + len(right.vertices) > 2
        if self._is_converted or is_fused or a.op != b.op:
            return [*self._operator_changes(left, right, a, b), *self._neutral_changes(left, right)]
        spelled = attribute_changes(a, b)
        neutral = (
            list(_window_changes(left.head, right.head, with_padding=True, outputs_agree=False)) if spelled else []
        )
        return neutral + [change for change in spelled if not (neutral and _WINDOW_WORDS.search(change.name))]

    def _operator_changes(self, left: Block, right: Block, a: Node, b: Node) -> Iterator[Change]:
        if left.head.family == right.head.family and left.head.family in ("affine", "reshape", "dense"):
            differs = not self._is_converted and a.op != b.op and len(left.chain) == len(right.chain)
        else:
            ours, theirs = (_precise_kind(side.head.node, side.head) for side in (left, right))
            is_vague = not kinds.VAGUE.isdisjoint((ours, theirs)) or "pool" in (ours, theirs)
            differs = (ours != theirs and not is_vague) if self._is_converted else a.op != b.op
        if differs:
            names = (a.op, b.op) if a.op.lower() != b.op.lower() else (a.kind, b.kind)
            yield Change("op", "operator", *names)

    def _neutral_changes(self, left: Block, right: Block) -> Iterator[Change]:
        # Padding that a format works out from the input's size can be compared only at equal sizes.
        with_padding = not (left.pad or right.pad or self.inputs_differ(left, right))
        outputs = list(zip(left.head.outputs, right.head.outputs, strict=False))
        outputs_agree = all(a.shape and b.shape and not self.shapes_differ(a, b) for a, b in outputs)
        yield from _window_changes(left.head, right.head, with_padding, outputs_agree)
        ours, theirs = _activation(left), _activation(right)
        if ours[0] != theirs[0]:
            if not any(a.activation and clamps_like(b, a.activation) for a, b in ((left, right), (right, left))):
                yield Change("attribute", "activation", ours[0], theirs[0])
        else:
            yield from _differing(ours[1], theirs[1])
        # A batch norm's epsilon shows in its folded weights.
        names = ("mode", "scalar", *_ACTIVATION_SETTINGS, *(() if left.head.family == "affine" else ("epsilon",)))
        settings = [{name: side.head.traits.settings.get(name) for name in names} for side in (left, right)]
        yield from _differing(*settings) if ours[0] == theirs[0] == "none" else ()
        axes = [side.head.traits.settings.get("axis") for side in (left, right)]
        if all(isinstance(axis, str) for axis in axes) and axes[0] != axes[1]:
            yield Change("attribute", "axis", str(axes[0]), str(axes[1]))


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


def _precise_kind(node: Node | None, vertex: Vertex, kind: str | None = None) -> str:
    """One name for the activations that formats spell in several ways."""
    kind, settings = kind or (node.kind if node else ""), vertex.traits.settings
    if kind in ("relu", "leaky_relu") and "slope" in settings:
        return "leaky_relu" if settings["slope"] else "relu"
    if kind == "clip" and settings.get("min") == 0 and settings.get("max") == 6:
        return "relu6"
    return kind


def _activation(block: Block) -> tuple[str, dict[str, Any]]:
    vertex = block.activation or block.chain[-1]
    kind = vertex.node and (vertex.node.kind if block.activation else vertex.node.activation)
    if not kind:
        return "none", {}
    return _precise_kind(vertex.node, vertex, kind), {n: vertex.traits.settings.get(n) for n in _ACTIVATION_SETTINGS}


def _differing(left: dict[str, Any], right: dict[str, Any]) -> Iterator[Change]:
    """Of the settings that both state."""
    for name, a in left.items():
        b = right.get(name)
        are_numbers = isinstance(a, int | float) and isinstance(b, int | float)
        if a is not None and b is not None and not (math.isclose(a, b, rel_tol=1e-4) if are_numbers else a == b):
            yield Change("attribute", name, format_value(a), format_value(b))


def _window_changes(left: Vertex, right: Vertex, with_padding: bool, outputs_agree: bool) -> Iterator[Change]:
    ours, theirs = left.traits, right.traits
    if ours.groups and theirs.groups and ours.groups != theirs.groups:
        yield Change("attribute", "groups", str(ours.groups), str(theirs.groups))
    if not ours.windows or not theirs.windows or ours.is_global or theirs.is_global:
        return
    for name in ("kernel", "stride", "dilation"):
        a, b = (tuple(getattr(window, name) for window in side.windows) for side in (ours, theirs))
        if a != b:
            yield Change("attribute", name, format_shape(a), format_shape(b))
    if with_padding and not any(window.same for window in (*ours.windows, *theirs.windows)):
        # Where the outputs agree, padding at the far end is just another way to round up.
        pads = [[(w.pad_before, 0 if outputs_agree else w.pad_after) for w in side.windows] for side in (ours, theirs)]
        if pads[0] != pads[1]:
            yield Change("attribute", "padding", _padding_text(left), _padding_text(right))


def _padding_text(vertex: Vertex) -> str:
    pads: Sequence[tuple[int, int]] = [(window.pad_before, window.pad_after) for window in vertex.traits.windows]
    return ", ".join(str(before) if before == after else f"{before}+{after}" for before, after in pads)
