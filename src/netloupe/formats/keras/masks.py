"""Following the masks that Keras passes along with sequences, unseen, to the layers that heed them.

A mask that such a layer needs becomes a second output of the Embedding or Masking layer that makes it.
"""

from __future__ import annotations

from typing import Literal

from netloupe.formats.keras.catalog import OperatorExtra
from netloupe.model import Node, Value

UNKNOWN: Literal["unknown"] = "unknown"
Mask = Node | Value | Literal["unknown"]
"""The layer that makes it, or the value that a call has given as one."""
_USE_MASKED_VALUES = ("Maximum", "Minimum", "Multiply")


class Masks:
    def __init__(self, major: int) -> None:
        self.major = major
        self.of: dict[Value, Mask] = {}

    def visit(self, node: Node) -> None:
        """Give a node the masks of its inputs, and pass them on to its outputs."""
        rule = OperatorExtra.of(node.operator).mask
        masks = [self.of.get(value) for value in node.inputs] if self.of else []
        if any(masks):
            self._connect(node)
        first = masks[0] if masks else None
        if node.operator is None or node.operator.rule == "foreign" or "mask" in node.attributes:
            passed: Mask | None = UNKNOWN if any(masks) else None
        elif rule == "makes":
            is_masking = node.attributes.get("mask_zero", node.operator.kind != "embedding")
            passed = (UNKNOWN if node.attributes.get("time_axes") else node) if is_masking else None
        elif rule == "merges":
            passed = self._merged(node, masks)
        elif "time_axes" in node.attributes or rule == "keeps":
            passed = first
        else:
            passed = (
                first if rule == "first" and node.attributes.get("return_sequences", "query" in _ports(node)) else None
            )
        if passed:
            count = 1 + (node.attributes.get("merge_mode") == "none") if rule == "first" else len(node.outputs)
            self.of.update(dict.fromkeys(node.outputs[:count], passed))
        if self.major < 3 and node.kind in ("attention", "softmax") and len(node.inputs) > 1:
            node.attributes = {**node.attributes, "keras_version": self.major}

    def _merged(self, node: Node, masks: list[Mask | None]) -> Mask | None:
        distinct = set(filter(None, masks))
        if not distinct:
            return None
        if self.major >= 3 and node.op in _USE_MASKED_VALUES:
            node.attributes = {**node.attributes, "mask": UNKNOWN}
        if node.kind == "concat" and node.get("axis") != -1:
            return UNKNOWN
        if self.major >= 3 and None in masks:
            return None
        return distinct.pop() if len(distinct) == 1 else UNKNOWN

    def _connect(self, node: Node) -> None:
        ports, inputs = _ports(node), list(node.inputs)
        for index, port in enumerate(ports):
            source = (
                0 if port == "mask" else ports.index(port[:-5]) if port.endswith("_mask") and port[:-5] in ports else -1
            )
            if not 0 <= source < len(inputs) or (index < len(inputs) and not inputs[index].absent):
                continue
            mask = self.of.get(inputs[source])
            if isinstance(mask, str) or (mask and node.attributes.get("time_axes")):
                node.attributes = {**node.attributes, "mask": UNKNOWN}
            elif mask:
                inputs += [Value("", absent=True) for _ in range(index + 1 - len(inputs))]
                inputs[index] = mask if isinstance(mask, Value) else _mask_output(mask)
        node.inputs = inputs


def _ports(node: Node) -> list[str]:
    return [port.name for port in node.operator.inputs] if node.operator else []


def _mask_output(maker: Node) -> Value:
    if len(maker.outputs) == 1:
        maker.outputs = [*maker.outputs, Value(f"{maker.name}:mask")]
    return maker.outputs[1]
