"""Settings of [net] and of single layers with which Darknet stops, crashes or computes something else."""

from __future__ import annotations

import difflib
from collections.abc import Iterator

from netloupe import advice
from netloupe.errors import ModelError
from netloupe.formats.darknet.catalog import OperatorExtra, load_catalog
from netloupe.formats.darknet.settings import Settings
from netloupe.formats.darknet.weight_faults import starts_negative
from netloupe.model import Finding, Graph, Node, Tensor

_MAX_SUGGESTIONS = 20
_DEFORMATIONS = ("sway", "rotate", "stretch", "stretch_sway")


def invalid(key: str, message: str, is_error: bool = True) -> Finding:
    return Finding("error" if is_error else "warning", "invalid-attribute", message, details={"attribute": key})


def net_faults(net: Settings) -> Iterator[Finding]:
    stated = net.attributes
    if net.operator is None:
        return
    lacking = [key for key in ("width", "height", "channels") if not _is_positive(stated.get(key))]
    if lacking and not _is_positive(stated.get("inputs")):
        yield invalid(lacking[0], f"[net] needs a positive {' and '.join(lacking)}, or Darknet stops. State the size.")
    elif lacking:
        cause = "today's Darknet divides by zero when it summarises a network without images, and crashes"
        yield Finding("warning", "outdated-format", f"{cause}. Use an older release, or pjreddie's original.")
    if stated.get("subdivisions") == 0:
        yield invalid("subdivisions", "Darknet divides the batch by subdivisions=0, and crashes. Make it 1 or more.")
    steps, scales = (len(value) if isinstance(value := stated.get(key), list) else 0 for key in ("steps", "scales"))
    if stated.get("policy") == "steps" and not (steps and scales):
        yield invalid("policy", "policy=steps needs steps= and scales=, or Darknet stops, also in inference. Add them.")
    elif stated.get("policy") in ("steps", "sgdr") and 0 < scales < steps:
        cause = f"there are {steps} steps but only {scales} in scales, on which Darknet crashes"
        yield invalid("scales", f"{cause}. Give a scale for each step.")


def _is_positive(value: object) -> bool:
    return isinstance(value, int) and value > 0


def layer_faults(graph: Graph) -> Iterator[tuple[Node, Finding]]:
    unknown: dict[str, Finding] = {}
    for node in graph.nodes:
        if node.operator is None:
            if node.op not in unknown:
                unknown[node.op] = _unknown_section(node.op, suggests=len(unknown) < _MAX_SUGGESTIONS)
            yield node, unknown[node.op]
        else:
            yield from ((node, finding) for finding in _faults(node))
    yield from _without_image(graph)


def _without_image(graph: Graph) -> Iterator[tuple[Node, Finding]]:
    vectors = {value for value in graph.inputs if value.stored_axes == "nc"}
    for node in graph.nodes:
        extra, reads_vector = OperatorExtra.of(node.operator), bool(node.inputs) and node.inputs[0] in vectors
        if extra.needs_image and reads_vector:
            message = "it needs an image, but Darknet keeps no width and height for its input. Is a [route] missing?"
            yield node, Finding("error", "shape-mismatch", message)
        elif extra.gives_no_image or (reads_vector and node.op in ("dropout", "empty", "activation", "route")):
            vectors.update(node.outputs)


def _unknown_section(op: str, suggests: bool) -> Finding:
    if op in ("net", "network"):
        return Finding("error", "unknown-operator", f"only the first section can be [{op}]. Were two files joined?")
    names = [operator.name for operator in load_catalog()] if suggests else []
    close = difflib.get_close_matches(op[:60], names, 1, 0.75)
    remedy = f"Did you mean [{close[0]}]?" if close else f"If it is a fork's, {advice.DESCRIBE_LAYERS}."
    return Finding("error", "unknown-operator", f"Darknet has no section [{op:.60}], and crashes on it. {remedy}")


def _faults(node: Node) -> Iterator[Finding]:
    stated = node.attributes
    if stated.get("activation") == "relu6":
        message = "Darknet has relu6 only on a GPU, and gives zeros for it on a CPU. It is shown as on a GPU."
        yield invalid("activation", message, is_error=False)
    if stated.get("weights_type", "none") != "none" and node.get("weights_normalization") == "none":
        cause = "today's Darknet stops at a weights_type without a weights_normalization of relu or softmax"
        yield Finding("warning", "outdated-format", f"{cause}. It is shown with its weights as they are.")
    deformations = [key for key in _DEFORMATIONS if stated.get(key)]
    if len(deformations) > 1 or (deformations and node.get("size") == 1):
        yield invalid(deformations[0], f"Darknet allows one of {', '.join(_DEFORMATIONS)}, and none with size=1.")
    if node.op == "reorg" and not stated:
        message = "without a stride it does nothing in Darknet, and is shown so. YOLOR takes 2. State the stride."
        yield invalid("stride", message, is_error=False)
    if node.op == "contrastive" and not stated.get("yolo_layer"):
        yield invalid("yolo_layer", "today's Darknet crashes on it without a yolo_layer. Name the head.")
    if node.index == 0 and node.op in ("dropout", "empty", "silence"):
        yield Finding("error", "runtime-rejects", "Darknet crashes if this is the first layer. Remove it.")
    if any(map(_has_negative_variance, node.stored_weights or ())):
        message = "it has negative variances, so Darknet computes NaN. Is the weight file another model's?"
        yield Finding("error", "weight-file-mismatch", message)


def _has_negative_variance(tensor: Tensor) -> bool:
    try:
        return tensor.role == "variance" and tensor.data is not None and starts_negative(tensor.data, tensor.size or 0)
    except ModelError:  # the check of the values says that the file can't be read
        return False
