"""Text helpers for a diff's report: the names of matched layers, and the ends of truncated lists."""

from __future__ import annotations

import re
from collections.abc import Sequence

from netloupe.analysis.diff import Match
from netloupe.cli import terminal
from netloupe.model import Node

_MAX_NAME = 72
_CLASS = re.compile(r"^(?:\w+\.)+_?[A-Z][A-Za-z0-9]*_")
"""The class prefix of a module's name, such as all but `fc2` in `torch.nn.modules.conv.Conv2d_fc2`."""


def short_name(name: str) -> str:
    """Shorten a long layer name. litert-torch's names list the path and class of every module fused into the layer."""
    if len(name) <= _MAX_NAME:
        return name
    paths = [path for path in name.split(";") if "/" in path] or [name]
    # The first module comes last, and what follows the last semicolon only tells layers apart.
    parts = [_CLASS.sub("", part) for part in paths[-1].split("/")]
    number = name.rpartition(";")[2]
    text = "/".join(parts[paths != [name] :]) + (f";{number}" if number.isdigit() else "")
    return text if len(text) <= _MAX_NAME else f"…{text[1 - _MAX_NAME :]}"


def layer_names(nodes: Sequence[Node]) -> str:
    return f"{short_name(nodes[0].name)} ({' + '.join(node.op for node in nodes)})" if nodes else ""


def arrowed(left: str, right: str) -> str:
    return f"{left} → {right}" if left and right and left != right else left or right


def match_title(match: Match) -> str:
    """The names of a match's two sides. A side without layers, such as an ONNX input, is named by its tensor."""
    values = (
        [short_name(x.name) for x in (match.outputs[0].left, match.outputs[0].right)] if match.outputs else ["", ""]
    )
    return arrowed(layer_names(match.left) or values[0], layer_names(match.right) or values[1]) or "the model"


def show_rest(count: int, most: int | None) -> None:
    if most is not None and count > most:
        terminal.paragraph(f"and {count - most:,} more; --all lists them", indent=2)
