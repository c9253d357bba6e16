"""The advice that is added to findings whose messages give only the cause."""

from __future__ import annotations

from collections.abc import Mapping

from netloupe.model import Code, Finding

_REMEDIES: Mapping[Code, str] = {
    "shape-mismatch": "Does the model take this input size, and are the layer's inputs and settings right?",
    "window-too-large": "Is the input too small?",
    "group-mismatch": "Choose a number of groups that divides both the input and the output channels.",
    "weight-shape": "Do the weights, and the size of the input, belong to this model?",
    "stored-shape": "Is it from another input size?",
    "invalid-attribute": "Correct the setting, or convert the model again.",
    "port-count": "Correct its inputs and outputs, or convert the model again.",
    "repeated-value": "Give one of them another name.",
    "damaged-file": "Download or convert the model again.",
}


def with_remedy(finding: Finding) -> Finding:
    """Appends the advice for a finding's code, if its message is one sentence and so has none yet."""
    message = finding.message
    if finding.code not in _REMEDIES or ". " in message or message.endswith("?"):
        return finding
    return finding._replace(message=f"{message.removesuffix('.')}. {_REMEDIES[finding.code]}")
