"""Derives the scopes that a layer is in from its containers or its name."""

from __future__ import annotations

import re
from collections.abc import Sequence

from netloupe.model.node import Node

Path = tuple[str, ...]

MAX_DEPTH = 16
# A number stays with the word before it: "layers.0" and "block_3" are one step each.
_DOTTED_STEP = re.compile(r"[^.]+(?:\.[0-9]+(?=\.|$))?")
_NUMBERED_STEP = re.compile(r"[^_]*?[^_0-9](?:[0-9][^_]*|_[0-9]+)(?:_[0-9]+)*(?=_|$)")
_LONGEST_NUMBERED_NAME = 200
_FUNCTION_NAME = re.compile(r"(?:F|Tensor|torch\w*|nn|pnnx)\.[\w.]+_[0-9]+$")
"""The name that pnnx gives a layer that is not a module, such as "torch.cat_12"."""


def scope_paths(nodes: Sequence[Node]) -> list[Path]:
    """For each node, its scopes, outermost first."""
    if any(node.scope for node in nodes):
        return [node.scope[:MAX_DEPTH] for node in nodes]
    names = [_steps(node.name) for node in nodes]
    scopes = {steps[:-1] for steps in names}
    # A layer named like a scope ("conv1" beside "conv1/bn") belongs to it.
    return [steps if steps in scopes else steps[:-1] for steps in names]


def _steps(name: str) -> Path:
    # Converters join the names of fused layers with semicolons.
    name = name.partition(";")[0]
    if _FUNCTION_NAME.match(name):
        steps = [name]
    elif "/" in name:
        steps = [step for step in name.split("/") if step]
    elif "." in name:
        steps = _DOTTED_STEP.findall(name)
    else:
        steps = _numbered_steps(name)
    return tuple(steps[: MAX_DEPTH + 1])


def _numbered_steps(name: str) -> list[str]:
    """Splits a name at its numbered words: "stage2_unit1_conv" has two scopes, but "conv_12" has none."""
    steps, start = [], 0
    while len(name) <= _LONGEST_NUMBERED_NAME and (step := _NUMBERED_STEP.match(name, start)):
        steps.append(step[0])
        start = step.end() + 1
    return [*steps, name[start:]] if start < len(name) else steps
