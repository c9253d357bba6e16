"""Following the masks that Keras passes implicitly along with sequences, to the layers that use them.

A mask that one of those layers needs becomes a second output of the Embedding or Masking layer that makes it.
"""

from __future__ import annotations

from typing import Literal

from netloupe.catalog import kinds
from netloupe.formats.keras.catalog import OperatorExtra
from netloupe.formats.keras.values import Version
from netloupe.model import Node, Value

UNKNOWN: Literal["unknown"] = "unknown"
Mask = Node | Value | Literal["unknown"]
"""A mask: the layer that makes it, the value that a call passed as one, or "unknown"."""
_USE_MASKED_VALUES = ("Maximum", "Minimum", "Multiply")
_KEEP_SINCE_3 = ("Rescaling", "Normalization", "Identity")


class Masks:
    def __init__(self, version: Version) -> None:
        self.version = version
        self.of: dict[Value, Mask] = {}

    def visit(self, node: Node) -> None:
        """Give a node the masks of its inputs, and pass them on to its outputs."""
        masks = [self.of.get(value) for value in node.inputs]
        if any(masks):
            self._connect(node)
        if passed := self._passed(node, masks):
            is_first = OperatorExtra.of(node.operator).mask == "first"
            count = 1 + (node.attributes.get("merge_mode") == "none") if is_first else len(node.outputs)
            self.of.update(dict.fromkeys(node.outputs[:count], passed))
        has_mask = any(_is_given(node, index) for index, port in enumerate(_ports(node)) if port.endswith("mask"))
        if has_mask and node.kind in ("attention", "softmax") and not self.version.is_at_least(3, 16):
            # Versions differ in what a query gets that may see no key.
            node.attributes = {**node.attributes, "keras_version": str(self.version)}

    def _passed(self, node: Node, masks: list[Mask | None]) -> Mask | None:
        rule, attributes = OperatorExtra.of(node.operator).mask, node.attributes
        if rule == "makes":
            is_masking = attributes.get("mask_zero", node.kind == "masking")
            return (UNKNOWN if "time_axes" in attributes else node) if is_masking else None
        if not any(masks):
            return None
        if node.kind == "custom" or "mask" in attributes:
            return UNKNOWN
        if rule == "merges":
            return self._merged(node, masks)
        if node.kind in kinds.RECURRENT or node.op.startswith("TimeDistributed"):
            gives_steps = node.op.startswith("TimeDistributed") or attributes.get("return_sequences")
            if not gives_steps or self.version.is_at_least(3, 16):  # from Keras 3.16 on, these layers drop the mask
                return None
            return UNKNOWN if self.version == Version(3, None) else masks[0]
        return None if rule == "drops" or (self.version.major < 3 and node.op in _KEEP_SINCE_3) else masks[0]

    def _merged(self, node: Node, masks: list[Mask | None]) -> Mask | None:
        if self.version.major >= 3 and node.op in _USE_MASKED_VALUES:
            node.attributes = {**node.attributes, "mask": UNKNOWN}
        if node.kind == "concat" and node.get("axis") != -1:
            return UNKNOWN
        # Early versions of Keras 3 merge masks differently.
        if self.version.major >= 3 and not self.version.is_at_least(3, 10):
            return UNKNOWN
        if self.version.major >= 3 and None in masks:
            return None
        distinct = set(filter(None, masks))
        return distinct.pop() if len(distinct) == 1 else UNKNOWN

    def _connect(self, node: Node) -> None:
        """Connect a layer's mask ports: `mask` takes the first input's mask, and `query_mask` that of `query`."""
        ports, inputs = _ports(node), list(node.inputs)
        sources = {f"{port}_mask": index for index, port in enumerate(ports)}
        if self.version.major < 3 or len(inputs) == 1:  # Keras 3 passes no mask to a call with an initial state
            sources["mask"] = 0
        for index, port in enumerate(ports):
            if port not in sources or not _is_given(node, sources[port]) or _is_given(node, index):
                continue
            mask = self.of.get(inputs[sources[port]])
            if isinstance(mask, str) or (mask and node.attributes.get("time_axes")):
                node.attributes = {**node.attributes, "mask": UNKNOWN}
            elif mask:
                inputs += [Value("", absent=True) for _ in range(index + 1 - len(inputs))]
                inputs[index] = mask if isinstance(mask, Value) else _mask_output(mask)
        node.inputs = inputs


def _ports(node: Node) -> list[str]:
    return [port.name for port in node.operator.inputs] if node.operator else []


def _is_given(node: Node, index: int) -> bool:
    return index < len(node.inputs) and not node.inputs[index].absent


def _mask_output(maker: Node) -> Value:
    if len(maker.outputs) == 1:
        maker.outputs = [*maker.outputs, Value(f"{maker.name}:mask")]
    return maker.outputs[1]
