"""Constants and loops."""

from __future__ import annotations

from netloupe.formats.acuity.inputs import known_dtype
from netloupe.formats.acuity.rules.layer import Layer, Rules
from netloupe.rules import Outcome, ShapeError, UnknownShapeError

# Before the carried values come the trip count and the condition.
_LOOP_CONTROLS = 2


def _variable(layer: Layer) -> Outcome:
    shape = () if layer.flag("is_scalar") else tuple(layer.dims("shape"))
    if min(shape, default=0) < 0:
        raise ShapeError("its shape holds a negative number", "invalid-attribute")
    stored = layer.node.stored_weights
    dtype = stored[0].dtype if stored else known_dtype(layer.node.get("type"))
    return Outcome([shape], weights=layer.weights({"data": shape}, dtype=dtype), dtypes=[dtype])


def _loop(layer: Layer) -> Outcome:
    """A carried value that keeps its shape through the body leaves the loop with it."""
    node, outer_names = layer.node, layer.setting.outer_names
    body = node.subgraphs.get("body")
    if body is None or body.parent is not node:
        raise UnknownShapeError("it has no body of its own")
    resized = {value.name: value.current_shape for value in node.inputs if value.is_resized}
    for value in body.inputs:
        value.given_shape = resized.get(outer_names.get(value, ""), value.given_shape)
    body.analyse()
    results = {outer_names.get(value): value.current_shape for value in body.outputs}
    carried = list(zip(node.inputs[_LOOP_CONTROLS:], node.outputs, strict=False))
    return Outcome(
        [start.current_shape if results.get(end.name) == start.current_shape else None for start, end in carried],
        macs=0 if all(inner.current_macs == 0 for inner in body.nodes) else None,
        dtypes=[start.current_dtype for start, _ in carried],
        reason="the size depends on how often the loop runs",
    )


RULES: Rules = {"variable": _variable, "loop": _loop}
