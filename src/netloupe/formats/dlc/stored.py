"""Rules for the layers whose output size a DLC keeps only in the output's stored shape."""

from __future__ import annotations

from netloupe.model import Dim, Node, Shape
from netloupe.rules import Outcome
from netloupe.rules.channels_last import image_axes
from netloupe.rules.dims import input_shape, with_rank
from netloupe.rules.reshape import reshape

_FIXED = "the file holds this layer's output size only for the original input size"


def stored_output(node: Node) -> Shape | None:
    """The first output's stored shape, unless a given input size has made it stale."""
    is_stale = any(value.is_resized for value in node.inputs)
    return None if is_stale or not node.outputs else node.outputs[0].stored_shape


def reshape_rule(node: Node) -> Outcome:
    shape, original, target = input_shape(node), node.inputs[0].stored_shape, node.outputs[0].stored_shape
    if target is None:
        return Outcome([None], reason="the file does not state its target shape")
    if shape == original or not node.inputs[0].is_resized:
        return Outcome([reshape(shape, target)])
    # A new batch passes through where both shapes begin with it, and no other 1 could be taken for it.
    if shape and original and shape[1:] == original[1:] and target[:1] == original[:1] and target[:2] != (1, 1):
        return Outcome([(shape[0], *target[1:])])
    return Outcome([(None,) * len(target)], reason=_FIXED)


def resize_rule(node: Node) -> Outcome:
    original, target = node.inputs[0].stored_shape, node.outputs[0].stored_shape
    if not target or not original or len(target) != len(original) or stored_output(node):
        return Outcome([stored_output(node)], axes=image_axes(len(target or ())), reason=_FIXED)
    shape = with_rank(input_shape(node), len(target))
    if target[-1] != original[-1]:  # channels are not last
        return Outcome([(None,) * len(target)], reason=_FIXED)
    if _only_batches_changed(node):
        sizes = list(target[1:-1])
    else:
        scales = [node.get("scale_height"), node.get("scale_width")] if len(target) == 4 else [None] * len(target)
        sizes = list(map(_scaled, shape[1:-1], original[1:-1], target[1:-1], scales))
    return Outcome([(shape[0], *sizes, shape[-1])], axes=image_axes(len(target)), reason=_FIXED)


def _only_batches_changed(node: Node) -> bool:
    inputs = node.graph.inputs if node.graph else ()
    return all((value.current_shape or ())[1:] == (value.stored_shape or ())[1:] for value in inputs)


def _scaled(size: Dim, original: Dim, target: Dim, scale: float | None) -> Dim:
    """A scale counts only if it explains the stored sizes."""
    if scale and isinstance(size, int) and isinstance(original, int) and original * scale == target:
        return int(size * scale)
    return None
