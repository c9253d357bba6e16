"""A layer's weights. The file stores them flat, so their shapes follow from the layer's settings."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import islice

from netloupe import budget, limits
from netloupe.catalog import Operator, Weight
from netloupe.formats.coreml.catalog import WeightExtra
from netloupe.formats.coreml.network.encodings import read_stored
from netloupe.formats.coreml.settings import descend
from netloupe.model import Details, Finding, Node, Tensor, format_shape
from netloupe.wire.protobuf import Message


def read_weights(message: Message, operator: Operator, node: Node, findings: list[Finding]) -> Iterator[Tensor]:
    """Read a layer's weights. `node` must already have its attributes."""
    for entry in operator.weights:
        extra = WeightExtra.of(entry)
        if extra.when and not node.attributes.get(extra.when):
            continue
        first = next(islice(message.messages(extra.path[0]), extra.occurrence, None), None)
        shape, axes = _shape(node, operator, entry)
        is_needed = bool(extra.when) or not entry.optional
        if tensor := read_weight(descend(first, extra.path[1:]), entry, shape, axes, node, findings, is_needed):
            yield tensor


def read_weight(
    message: Message | None,
    entry: Weight,
    shape: tuple[int, ...] | None,
    axes: str,
    node: Node,
    findings: list[Finding],
    is_needed: bool = True,
) -> Tensor | None:
    """Read one weight.

    If its values do not fit, it keeps its shape but has no data. Without a shape, it is a vector.
    """
    budget.spend(budget.TENSOR)
    label = entry.name
    details: Details = {"tensor": label}
    stored = read_stored(message, shape, max(axes.find("o"), 0)) if message else None
    if stored is None:
        if not is_needed:
            return None
        findings.append(Finding("error", "weights-missing", f"the file has no values for its {label}", node, details))
        return Tensor(label, shape, role=entry.role, axes=axes)
    shape = shape or (stored.size,)
    tensor = Tensor(label, shape, stored.dtype, role=entry.role, axes=axes, quantization=stored.quantization)
    if stored.fault:
        findings.append(Finding("error", "quantization-mismatch", f"its {label} {stored.fault}", node, details))
    elif stored.data.nbytes != -(-math.prod(shape) * stored.bits // 8):
        cause = f"its {label} has {stored.size:,} values, but its settings need {format_shape(shape)}"
        findings.append(Finding("error", "weight-shape", cause, node, {**details, "expected_shape": shape}))
    else:
        tensor.data = stored.data
    return tensor


def _shape(node: Node, operator: Operator, entry: Weight) -> tuple[tuple[int, ...] | None, str]:
    """A weight's shape, from the layer's settings, and the letters of its axes."""
    sizes: list[int] = []
    for name in WeightExtra.of(entry).shape:
        value = node.attributes.get(name, operator.attribute_by_name[name].default)
        sizes += value if isinstance(value, list) else [] if value is None else [value]
    axes = entry.axes
    if "nGroups" in operator.attribute_by_name and entry.role == "weight":
        groups = max(node.attributes.get("nGroups", 1), 1)
        if node.attributes.get("isDeconvolution"):
            sizes[:2], axes = (sizes[1], sizes[0] // groups), "io" + axes[2:]
        # The 3-D convolution counts the input channels of all groups.
        elif "inputChannels" in operator.attribute_by_name:
            sizes[1] //= groups
    if not sizes or len(sizes) > limits.RANK.most or min(sizes) < 0:
        return None, ""
    return tuple(sizes), axes if len(axes) == len(sizes) else ""
