"""Following values between layers while a graph is being built, before values know their producers and consumers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from netloupe import limits
from netloupe.formats.onnx.encodings import plain_numbers
from netloupe.model import Node, Tensor, Value

MAX_DETOUR = 8
"""Most layers that are followed from one value. Without a cap, a long chain could be walked once for every layer."""


class Stored(NamedTuple):
    """A constant, in the shape in which it reaches a layer."""

    tensor: Tensor
    shape: tuple[int, ...]


class Wiring:
    def __init__(self, nodes: Sequence[Node]) -> None:
        self._nodes = nodes

    @cached_property
    def writers(self) -> dict[Value, Node]:
        return {value: node for node in self._nodes for value in node.outputs}

    @cached_property
    def readers(self) -> dict[Value, list[Node]]:
        readers: dict[Value, list[Node]] = {}
        for node in self._nodes:
            for value in node.inputs:
                readers.setdefault(value, []).append(node)
        return readers

    def only_reader(self, node: Node) -> Node | None:
        """The one layer that reads this layer's result."""
        readers = self.readers.get(node.outputs[0], ()) if node.outputs else ()
        return readers[0] if len(readers) == 1 else None

    def stored(self, value: Value | None) -> Stored | None:
        """The constant that a value is, directly or through Identity and Reshape layers."""
        targets: list[Value | None] = []
        for _ in range(MAX_DETOUR):
            if value is None or value.constant:
                break
            writer = self.writers.get(value)
            if writer is None or writer.kind not in ("identity", "reshape"):
                return None
            if writer.kind == "reshape":
                targets.append(value_at(writer.inputs, 1))
            value = value_at(writer.inputs, 0)
        if value is None or value.constant is None or value.stored_shape is None:
            return None
        shape: tuple[int, ...] | None = tuple(dim for dim in value.stored_shape if isinstance(dim, int))
        for target in reversed(targets):
            shape = None if shape is None else _reshaped(shape, target.constant if target else None)
        return None if shape is None else Stored(value.constant, shape)


def _reshaped(shape: tuple[int, ...], target: Tensor | None) -> tuple[int, ...] | None:
    if target is None or target.dtype != "int64" or (target.size or 0) > limits.RANK.most:
        return None
    if (numbers := plain_numbers(target)) is None:
        return None
    sizes = [shape[axis] if size == 0 and axis < len(shape) else int(size) for axis, size in enumerate(numbers)]
    if -1 in sizes:
        sizes[sizes.index(-1)] = math.prod(shape) // max(1, -math.prod(sizes))
    return tuple(sizes) if min(sizes, default=1) > 0 and math.prod(sizes) == math.prod(shape) else None


def value_at(values: Sequence[Value], index: int) -> Value | None:
    """The value at a port; `None` if the port is omitted."""
    return values[index] if index < len(values) and not values[index].absent else None


def whole(attribute: object, fallback: int) -> int:
    """An attribute's value if it is an integer, and otherwise `fallback`."""
    return attribute if isinstance(attribute, int) else fallback
