"""Following each tensor's layout from the inputs on, as the runtime does. The file states it only where it changes."""

from __future__ import annotations

from typing import Any

from netloupe.catalog import kinds
from netloupe.formats.mnn.schema import NC4HW4, NCHW, NHWC, format_name
from netloupe.model import Node, Value

_FOLLOWED_INPUT = {"Fill": 1, "Select": 1, "ScatterNd": 1, "TensorArrayRead": 2, "TensorArrayGather": 2}
_FOLLOWED_INPUT |= {"TensorArraySplit": 1, "TensorArrayInsert": 2, "TensorArrayWrite": 2, "TensorArrayScatter": 2}
"""The input whose layout an operator's result takes, where that is not the first."""
_RETURN_SIZES = ("Shape", "Rank", "Size")
_ALWAYS_PACKED = ("Moments", "DetectionOutput")


class Layouts:
    def __init__(self) -> None:
        self.of: dict[Value, str] = {}
        self._data: set[Value] = set()
        """The values that depend on the elements of an input, unlike constants and sizes."""

    def state(self, value: Value, layout: str, is_data: bool = True) -> None:
        self.of[value] = layout
        if is_data:
            self._data.add(value)

    def visit(self, node: Node, attributes: dict[str, Any], own: str) -> None:
        """Work out the layout of a layer's outputs, and tell the layer those of its inputs if it depends on them.

        `own` is the layer's default layout.
        """
        layouts = [self.of.get(value, own) for value in node.inputs]
        known = node.operator.attribute_by_name if node.operator else {}
        layout = self._result(node, layouts, own)
        if "inputFormats" in known:
            attributes["inputFormats"] = layouts
        if node.op == "ConvertTensor" and layouts:
            attributes["conversion"] = f"{layouts[0]} to {layout}"
        elif node.op == "BinaryOp" and len(set(layouts)) > 1:
            attributes["inputFormats"] = [*layouts, layout]
        is_data = node.op not in _RETURN_SIZES and not self._data.isdisjoint(node.inputs)
        for value in node.outputs:
            self.state(value, layout, is_data)
        if node.op == "Identity":
            self.of.update(zip(node.outputs, layouts, strict=False))

    def _result(self, node: Node, layouts: list[str], own: str) -> str:
        op = node.op
        if op == "ConvertTensor":
            return format_name(node.attributes.get("dest", 0))
        if op in ("Raster", "While") and isinstance(stated := node.attributes.get("format"), int):
            return format_name(stated)
        if op in _RETURN_SIZES or not layouts:
            return own
        if op in _ALWAYS_PACKED or node.attributes.get("output_c4") or (op == "LayerNorm" and own == NC4HW4):
            return NC4HW4
        if op == "RoPE":
            return NHWC
        if op == "BinaryOp" and len(layouts) == 2 and layouts[0] != layouts[1]:
            # The runtime follows the input with more axes. Its lowering knows the ranks, and checks this guess.
            first, second = map(self._likely_rank, node.inputs)
            return layouts[second > first]
        return layouts[min(_FOLLOWED_INPUT.get(op, 0), len(layouts) - 1)]

    def _likely_rank(self, value: Value) -> float:
        return len(value.stored_shape) if value.stored_shape is not None else 4 if value in self._data else 1

    def name_input_axes(self, nodes: list[Node], inputs: list[Value]) -> None:
        """Name the axes of the inputs that reach an image layer. A layout alone is no sign: every tensor has one."""
        images: set[Value] = set()
        for node in reversed(nodes):
            port = node.operator.input_port(0) if node.operator else None
            keeps_axes = node.op in ("ConvertTensor", "Padding") or node.kind in kinds.KEEPS_AXES
            if node.inputs and ((port and port.axes) or (keeps_axes and not images.isdisjoint(node.outputs))):
                images.update(node.inputs if node.op == "BinaryOp" else node.inputs[:1])
        for value in inputs:
            if value in images and len(value.stored_shape or ()) == 4:
                value.stored_axes = {NHWC: "nhwc", NCHW: "nchw", NC4HW4: "nchw"}.get(self.of[value], "")
