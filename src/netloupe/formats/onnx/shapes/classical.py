"""The ai.onnx.ml operators whose models lie in long attributes, and the optimisers."""

from __future__ import annotations

from collections.abc import Mapping

from netloupe.formats.onnx.shapes.operands import dtype_at
from netloupe.model import Dim, Node
from netloupe.rules import Outcome, Rule
from netloupe.rules.dims import input_shape


def _samples(node: Node) -> Dim:
    """An input with one axis is one sample."""
    shape = input_shape(node)
    return None if not shape else shape[0] if len(shape) > 1 else 1


def _classifier(node: Node) -> Outcome:
    names = node.get("classlabels_strings")
    classes = len(names or node.get("classlabels_int64s") or node.get("classlabels_ints") or ())
    scores: Dim = classes or None
    if node.get("vectors_per_class") and not node.get("prob_a") and classes > 2:
        scores = classes * (classes - 1) // 2  # one for each pair of classes
    samples = _samples(node)
    return Outcome([(samples,), (samples, scores)], dtypes=["string" if names else "int64", "float32"])


def _regressor(node: Node) -> Outcome:
    dtype = dtype_at(node, 0) if node.op == "TreeEnsemble" else "float32"
    return Outcome([(_samples(node), node.get("n_targets") or node.get("targets") or 1)], dtypes=[dtype])


def _label_encoder(node: Node) -> Outcome:
    listed = {"values_strings": "string", "values_int64s": "int64", "values_floats": "float32"}
    stated = [dtype for name, dtype in listed.items() if name in node.attributes]
    held = [tensor.dtype for tensor in node.stored_weights or () if tensor.label == "values_tensor"]
    return Outcome([input_shape(node)], dtypes=[*stated, *held, None])


def _feature_vector(node: Node) -> Outcome:
    return Outcome([(_samples(node), sum(node.get("inputdimensions", ())) or None)], dtypes=["float32"])


def _optimizer(node: Node) -> Outcome:
    """After the rate and the step come the weights, their gradients and their states. All but the gradients return."""
    tensors = list(node.inputs[2:])
    count = len(tensors) - len(node.outputs)
    updated = tensors[:count] + tensors[2 * count :]
    return Outcome([value.current_shape for value in updated], dtypes=[value.current_dtype for value in updated])


RULES: Mapping[str, Rule] = {
    "classifier": _classifier,
    "feature_vector": _feature_vector,
    "label_encoder": _label_encoder,
    "optimizer": _optimizer,
    "regressor": _regressor,
    "zip_map": lambda node: Outcome([None], dtypes=["sequence"], reason="it is a sequence of maps, not a tensor"),
}
