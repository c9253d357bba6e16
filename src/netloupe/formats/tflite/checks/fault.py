"""What a check has found in one layer."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

from netloupe.model import Code, Details, Finding, Node, Value
from netloupe.model.finding import Detail

Outcome = Literal["refused", "nonsense", "needs-xnnpack", "xnnpack-refuses", "suspect"]
"""What LiteRT does with the layer. It is the `outcome` in a finding's details."""

REQUANTIZE = "Quantise the model again."


class Fault(NamedTuple):
    code: Code
    cause: str
    remedy: str
    value: Value | None
    """The tensor to blame."""
    details: Details
    outcome: Outcome = "refused"

    @property
    def is_error(self) -> bool:
        return self.outcome in ("refused", "nonsense")

    def finding(self, node: Node | None, more: int = 0) -> Finding:
        """The fault as a finding. `more` counts the other places that have the same fault."""
        message = (
            f"{self.cause}{f' ({more:,} more like it)' if more else ''}. {_CONSEQUENCES[self.outcome]}{self.remedy}"
        )
        numbers = {key: _finite(detail) for key, detail in self.details.items()}
        details = {**({"tensor": self.value.name} if self.value else {}), **numbers, "outcome": self.outcome}
        details |= {"places": more + 1} if more else {}
        return Finding("error" if self.is_error else "warning", self.code, message, node, details)


Faults = Iterator[Fault]

_CONSEQUENCES: dict[Outcome, str] = {
    "refused": "",
    "nonsense": "LiteRT computes nonsense, or fails. ",
    "needs-xnnpack": "LiteRT runs it only with XNNPACK. ",
    "xnnpack-refuses": "LiteRT runs it only without XNNPACK, which is on by default. ",
    "suspect": "",
}


def _finite(detail: Detail) -> Detail:
    """Replace NaN and infinity with `None`. A scale may be either, and JSON can't represent them."""
    if isinstance(detail, list):
        return list(map(_finite, detail))
    return None if isinstance(detail, float) and not math.isfinite(detail) else detail


def port_name(node: Node, value: Value) -> str:
    """A port in words, such as "bias conv1/b"."""
    if value in node.outputs:
        return "output" if len(node.outputs) == 1 else f"output {value.name}"
    port = node.operator.input_port(node.inputs.index(value)) if node.operator else None
    noun = port.name.replace("_", " ") if port and len(port.name) > 1 and not port.variadic else "input"
    return noun if noun == value.name else f"{noun} {value.name}"
