"""A layer as a kernel sees it."""

from __future__ import annotations

from collections.abc import Mapping

from netloupe.formats.operands import ported_inputs
from netloupe.formats.tflite.checks.fault import REQUANTIZE, Fault, Outcome, port_name
from netloupe.formats.tflite.checks.scales import CODES, Scales
from netloupe.model import Details, Node, Value

_NO_SCALES = Scales()


class CheckedLayer:
    def __init__(self, node: Node, scales: Mapping[Value, Scales], retyped: Mapping[Value, str]) -> None:
        """`retyped` holds the values to which earlier kernels give a different type from the one in the file."""
        self.node = node
        self._scales = scales
        self._retyped = retyped
        self.output = node.outputs[0] if node.outputs else Value("", absent=True)
        self.ports = {port.name: value for port, value in ported_inputs(node)}
        settings = {value for port, value in ported_inputs(node) if port.role == "shape"}
        self.data = [value for value in (*node.inputs, *node.outputs) if not value.absent and value not in settings]
        """The inputs and outputs other than sizes, axes and indices."""
        self.codes = [value for value in self.data if self.dtype(value) in CODES]

    def dtype(self, value: Value) -> str | None:
        return self._retyped.get(value, value.stored_dtype)

    def scales(self, value: Value) -> Scales:
        return self._scales.get(value, _NO_SCALES)

    def name(self, value: Value) -> str:
        return f"its {port_name(self.node, value)}"

    def fault(
        self, value: Value, cause: str, details: Details, outcome: Outcome = "refused", remedy: str = REQUANTIZE
    ) -> Fault:
        """A quantisation fault of a value. `cause` continues a sentence that starts with the port's name."""
        return Fault("quantization-mismatch", f"{self.name(value)} {cause}", remedy, value, details, outcome)
