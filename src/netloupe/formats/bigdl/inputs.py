"""What the first layers imply about an input. Most files state no size."""

from __future__ import annotations

from netloupe.formats.bigdl.catalog import OperatorExtra
from netloupe.formats.bigdl.lower import pointwise
from netloupe.formats.bigdl.lower.settings import CHANNELS_LAST
from netloupe.model import Node, Shape, Value

_LOOKAHEAD = 8
"""How many layers that keep their input's shape are skipped in search of one that implies a size."""
_KEEP_SHAPE = frozenset({
    "same", "route", "reverse", "scale", "multiply_by_weight", "add_weight",
    "add_to_samples", "layer_norm", "normalize", "normalize_scale", "softmax", "channel_softmax", "feed_forward",
    "tf_bias_add", *pointwise.lowers,
})  # fmt: skip


def describe_input(value: Value) -> None:
    if value.stored_shape:
        value.suggested_shape = (1, *value.stored_shape[1:])
    reader = value
    for _ in range(_LOOKAHEAD):
        node = next(iter(reader.consumers), None)
        if node is None or not node.outputs:
            return
        if guess := _implied(node):
            value.suggested_shape = value.suggested_shape or guess
            if len(guess) == 4 and node.kind == "convolution":
                value.stored_axes = "nhwc" if _is_channels_last(node) else "nchw"
            return
        if node.operator is None or node.operator.rule not in _KEEP_SHAPE:
            return
        reader = node.outputs[0]


def _is_channels_last(node: Node) -> bool:
    return node.get("format", node.get("dataFormat")) in CHANNELS_LAST


def _implied(node: Node) -> Shape | None:
    rule = node.operator.rule if node.operator else ""
    sizes = node.get("size") if rule == "reshape" else node.get("sizes")
    if (
        isinstance(sizes, list)
        and len(sizes) < _LOOKAHEAD
        and all(isinstance(size, int) and size > 0 for size in sizes)
    ):
        return (1, *sizes)
    names = (
        "nInputPlane",
        "nInputChannel",
        "inputFrameSize",
        "inputSize",
        *(("nOutput",) if "batch_norm" in rule else ()),
    )
    features = next(filter(None, map(node.get, names)), None)
    if node.operator is None or not isinstance(features, int) or features < 0:
        return None
    if rule in ("linear", "cosine", "euclidean", "batch_norm"):
        return 1, features
    spatial = (None,) * (1 if rule.endswith("recurrent") else len(OperatorExtra.of(node.operator).spatial))
    return (1, *spatial, features) if len(spatial) == 1 or _is_channels_last(node) else (1, features, *spatial)
