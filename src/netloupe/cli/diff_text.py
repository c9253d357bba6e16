"""What the parts of a diff's report have in common: the names of matches, and lists that are cut short."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.analysis.diff import Match
from netloupe.cli import terminal
from netloupe.model import Node


def layer_names(nodes: Sequence[Node]) -> str:
    return f"{nodes[0].name} ({' + '.join(node.op for node in nodes)})" if nodes else ""


def arrowed(left: str, right: str) -> str:
    return f"{left} → {right}" if left and right and left != right else left or right


def match_title(match: Match) -> str:
    """A side without layers, as at an input of an ONNX model, goes by its value."""
    values = (match.outputs[0].left.name, match.outputs[0].right.name) if match.outputs else ("", "")
    return arrowed(layer_names(match.left) or values[0], layer_names(match.right) or values[1]) or "the model"


def show_rest(count: int, most: int | None) -> None:
    if most is not None and count > most:
        terminal.paragraph(f"and {count - most:,} more; --all lists them", indent=2)
