"""The rows with which one panel links to another part of the graph."""

from __future__ import annotations

from msgspec.structs import replace

from netloupe.model import Node, Quantization, Tensor, Value, format_shape
from netloupe.model.text import format_value, plural
from netloupe.render.theme import colour_key
from netloupe.viewer.open_graph import OpenGraph
from netloupe.viewer.protocol.common import Fact, Link, NodePart, TensorPart, ValuePart

MAX_LINKS = 500
_FEW_SCALES = 64


def node_name(node: Node) -> str:
    """A layer's name or, if it has none, the name of its first output."""
    return node.name or next((value.name for value in node.outputs), "")


def type_text(typed: Value | Tensor) -> str:
    return f"{format_shape(typed.shape)} {typed.dtype or ''}".rstrip()


def node_link(opened: OpenGraph, node: Node) -> Link:
    """A link to a layer. A layer of another graph, such as a loop's body, can't be selected, so it has no part."""
    part = NodePart(node.index) if node.graph is opened.graph else None
    return Link(part=part, name=node_name(node), detail=node.op, colour=colour_key(node))


def value_link(opened: OpenGraph, value: Value, label: str = "") -> Link:
    if value.absent:
        return Link(part=None, label=label, name="left out", detail="")
    return Link(part=ValuePart(opened.value_ids[value]), label=label, name=value.name, detail=type_text(value))


def tensor_link(tensor: Tensor, node: Node | None, slot: int, label: str = "") -> Link:
    part = TensorPart(node.index if node else None, slot)
    return Link(part=part, label=label, name=tensor.name, detail=type_text(tensor))


def quantization_facts(opened: OpenGraph, quantization: Quantization | None) -> list[Fact]:
    """A quantisation's rows for a panel. Long lists of scales are summarised once, since many values may share one."""
    if quantization is None:
        return []
    if len(quantization.scale) + len(quantization.zero_point) <= _FEW_SCALES:
        return _facts(quantization)
    lists = id(quantization.scale), id(quantization.zero_point), id(quantization.table)
    key = (*lists, replace(quantization, scale=(), zero_point=(), table=None))
    return opened.remember(key, lambda: _facts(quantization))


def _facts(quantization: Quantization) -> list[Fact]:
    low, high = quantization.code_range
    facts = [("Scheme", quantization.scheme)] if quantization.scheme else []
    if quantization.table is not None:
        facts.append(("Codes", f"index a table of {plural(len(quantization.table), 'value')}"))
    else:
        facts.append(("Codes", f"{quantization.bits}-bit, {low:,} to {high:,}"))
        if len(quantization.scale) > 1:
            blocks = f", in blocks of {quantization.block_size}" if quantization.block_size else ""
            facts.append(("Scales", f"{len(quantization.scale):,} along axis {quantization.axis}{blocks}"))
        for label, numbers in (("Scale", quantization.scale), ("Zero point", quantization.zero_point)):
            if ends := sorted({min(numbers), max(numbers)} if len(numbers) else ()):
                facts.append((label, " to ".join(format_value(float(end)) for end in ends)))
    if real := quantization.real_range:
        facts.append(("Real range", f"{real[0]:.5g} to {real[1]:.5g}"))
    return facts
