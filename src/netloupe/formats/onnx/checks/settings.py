"""What ONNX Runtime demands of a layer's settings, beyond its signature."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from netloupe.formats.onnx.checks.operators import Use
from netloupe.formats.onnx.checks.results import Type
from netloupe.formats.onnx.checks.signatures import Signature
from netloupe.model import Finding, Value

_FIRST_WITH_LINEAR_GRID = 20
_FIRST_WITH_FLOORED_FLOAT_MOD = 28
_DIRECTIONS = "forward reverse bidirectional"
_CHOICES = {
    "auto_pad": "NOTSET SAME_UPPER SAME_LOWER VALID",
    "BitShift.direction": "LEFT RIGHT",
    "Cast.round_mode": "up down nearest",
    "DepthToSpace.mode": "DCR CRD",
    "Gelu.approximate": "none tanh",
    "GridSample.mode": "linear nearest cubic",
    "GridSample.padding_mode": "zeros border reflection",
    "GRU.direction": _DIRECTIONS,
    "LSTM.direction": _DIRECTIONS,
    "Pad.mode": "constant reflect edge wrap",
    "Resize.coordinate_transformation_mode": (
        "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric tf_half_pixel_for_nn"
        " tf_crop_and_resize"
    ),
    "Resize.keep_aspect_ratio_policy": "stretch not_larger not_smaller",
    "Resize.mode": "nearest linear cubic",
    "RNN.direction": _DIRECTIONS,
    "SpaceToDepth.mode": "DCR CRD",
    "TensorScatter.mode": "linear circular",
    "TfIdfVectorizer.mode": "TF IDF TFIDF",
    "Upsample.mode": "nearest linear bilinear cubic",
}
"""The allowed values of each string attribute, by operator and attribute, or by attribute alone."""


def setting_findings(use: Use, signature: Signature, inputs: Sequence[Type]) -> Iterator[Finding]:
    """Findings for a layer that fits its signature but has invalid settings, usually after a change of opset alone."""
    yield from _choices(use)
    entry, attributes = use.entry, use.attributes
    if entry.op == "Split" and "num_outputs" in signature.attributes:
        yield from _split_sizes(use)
    elif entry.op == "BatchNormalization" and "training_mode" in signature.attributes:
        count, expected = len(entry.outputs), 3 if attributes.get("training_mode") else 1
        if count != expected:
            cause = f"its training_mode is {attributes.get('training_mode', 0)}, which gives {expected} of its outputs"
            message = f"{cause}, but it has {count}. Export the model for inference."
            yield use.error("port-count", message, {"value": count, "expected": expected})
    elif entry.op == "Mod" and use.opset < _FIRST_WITH_FLOORED_FLOAT_MOD and not attributes.get("fmod"):
        if "float" in (inputs[0] or ""):
            message = f"{use.operator} takes {inputs[0]} only with fmod=1. Set that, or export the model again."
            yield use.error("invalid-attribute", message, {"attribute": "fmod", "value": 0, "expected": 1})
    elif entry.op in ("QuantizeLinear", "DequantizeLinear") and (size := attributes.get("block_size", 0)) < 0:
        message = f"its block_size is {size:,}, but can't be negative"
        yield use.error("invalid-attribute", message, {"attribute": "block_size", "value": size, "minimum": 0})
    elif entry.op == "QLinearConcat" and len(entry.inputs) % 3 != 2:
        message = f"has {len(entry.inputs)} inputs, but needs a scale and a zero point for each tensor and the result"
        yield use.error("port-count", message, {"value": len(entry.inputs)})


def _split_sizes(use: Use) -> Iterator[Finding]:
    """Check that a Split has either sizes or `num_outputs`. ONNX Runtime notices only if it knows the axis's size."""
    has_sizes = any(use.entry.inputs[1:])
    if has_sizes != ("num_outputs" in use.attributes):
        return
    value, axis = use.node.inputs[0], use.attributes.get("axis", 0)
    shape = value.shape or ()
    is_noticed = -len(shape) <= axis < len(shape) and isinstance(shape[axis], int) and not _has_given_sizes(value)
    cause = f"{use.operator} needs either the input split or the attribute num_outputs"
    remedy = "Remove one of them." if has_sizes else f"Set num_outputs to {len(use.entry.outputs)}."
    finding = use.error("opset-mismatch", f"{cause}. {remedy}", {"attribute": "num_outputs"})
    yield finding if is_noticed else finding._replace(severity="warning")


def _has_given_sizes(value: Value) -> bool:
    """Whether the user has overridden input sizes, which the runtime would not know when it loads the model."""
    graph = value.graph
    while graph and graph.parent:
        graph = graph.parent.graph
    return bool(graph and any(each.given_shape not in (None, each.stored_shape) for each in graph.inputs))


def _choices(use: Use) -> Iterator[Finding]:
    for name, value in use.attributes.items():
        key = f"{use.entry.op}.{name}"
        choices = (_CHOICES.get(key) or _CHOICES.get(name, "")).split()
        if key == "GridSample.mode" and (use.entry.domain or use.opset < _FIRST_WITH_LINEAR_GRID):
            choices = ["bilinear", "nearest", "bicubic"]
        if choices and value and isinstance(value, str) and value not in choices:
            message = (
                f"its {name} is {value:.100}, which {use.operator} does not have. Use one of {', '.join(choices)}."
            )
            yield use.error("invalid-attribute", message, {"attribute": name, "value": value, "expected": choices})
