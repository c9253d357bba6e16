"""Common mistakes in adapting a detector to other classes, other anchors, or another image size."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

from netloupe.formats.darknet.checks.sections import invalid
from netloupe.model import Finding, Graph, Node

_HEADS = ("yolo", "Gaussian_yolo", "region")
_MAX_LAYERS_TRACED = 1000


def head_faults(graph: Graph) -> Iterator[tuple[Node, Finding]]:
    heads = [node for node in graph.nodes if node.op in _HEADS]
    for head in heads:
        yield from ((head, finding) for finding in (*_anchor_faults(head), *_activation_faults(head)))
        classes, last, counters = head.get("classes"), heads[-1].get("classes"), head.get("counters_per_class")
        if classes != last:
            message = f"it has classes={classes}, but {heads[-1].name} has {last}. Change every head alike."
            yield head, invalid("classes", message, is_error=False)
        if isinstance(counters, list) and len(counters) != classes:
            cause = f"it has {len(counters)} counters_per_class for {classes} classes, so Darknet stops"
            yield head, invalid("counters_per_class", f"{cause}. Give one for each.")


def _anchor_faults(head: Node) -> Iterator[Finding]:
    total, mask, anchors = head.get("num"), head.get("mask", []), head.get("anchors", [])
    if not (isinstance(total, int) and isinstance(mask, list) and isinstance(anchors, list)):
        return
    if outside := [index for index in mask if not 0 <= index < total]:
        cause = f"its mask names anchor {outside[0]}, but with num={total} they go from 0 to {total - 1}"
        yield invalid(
            "mask", f"{cause}. Darknet takes the boxes' sizes from other memory. Is num the number of anchors?"
        )
    elif len(anchors) != 2 * total:
        cause = f"num={total} needs {2 * total} numbers in anchors, but there are {len(anchors)}"
        outcome = "Darknet ignores the rest" if len(anchors) > 2 * total else "Darknet takes 0.5 for the others"
        # Training can do without anchors, but not with a list that has lost its end.
        is_used = 0 < len(anchors) < 2 * (max(mask, default=total - 1) + 1)
        yield invalid("anchors", f"{cause}. {outcome}.", is_error=is_used)


def _activation_faults(head: Node) -> Iterator[Finding]:
    before = head.inputs[0].producer
    if before and before.op in ("conv", "convolutional"):
        has, needs = before.get("activation"), "logistic" if head.get("new_coords") else "linear"
        if has != needs:
            reason = "With new_coords=1 it applies no sigmoid" if needs == "logistic" else "It applies its own sigmoid"
            message = f"the convolution before it has activation={has}. {reason}, so that should be {needs}."
            yield invalid("new_coords", message, is_error=False)


def with_remedy(finding: Finding, node: Node, graph: Graph, line_of: Callable[[Node | None, str], int]) -> Finding:
    """A shape error with the line to change added, if its cause is one of the common mistakes."""
    remedy, needed = "", finding.details.get("expected")
    before = node.inputs[0].producer if node.inputs else None
    if finding.code == "shape-mismatch" and node.kind == "detection_output" and before and needed:
        if key := {"convolution": "filters", "dense": "output"}.get(before.kind):
            remedy = f"Set {key}={needed} on line {line_of(before, key)}, or correct the head."
    elif finding.code == "shape-mismatch" and node.op in ("route", "shortcut", "reorg", "reorg3d"):
        remedy = _size_remedy(node, graph)
    return finding._replace(message=f"{finding.message}. {remedy}") if remedy else finding


def _size_remedy(node: Node, graph: Graph) -> str:
    stride, sizes = _total_stride(graph, node), (graph.inputs[0].shape or ())[2:]
    for key, size in zip(("height", "width"), sizes, strict=False):
        if isinstance(size, int) and size % stride:
            below = size - size % stride
            options = f"{below} or {below + stride}" if below else stride
            return f"The input's {key} of {size} is no multiple of the network's stride of {stride}: take {options}."
    return ""


def _total_stride(graph: Graph, last: Node) -> int:
    """The largest factor by which the layers up to this one shrink the input."""
    strides: dict[Node | None, float] = {}
    for node in graph.nodes[: min(last.index + 1, _MAX_LAYERS_TRACED)]:
        before = strides.get(node.inputs[0].producer, 1) if node.inputs else 1
        step = node.get("stride", 1)
        step = step if isinstance(step, int) and step > 0 else 1
        grows = node.op == "upsample" or (node.kind == "space_to_depth" and node.get("reverse"))
        strides[node] = before / step if grows else min(before * step, 2**31)
    return math.ceil(max(1, *strides.values()))
