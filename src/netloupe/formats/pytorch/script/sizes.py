"""Queries about a tensor's shape. A known rank is a constant, while a size stays a computed number."""

from __future__ import annotations

from typing import Any

from netloupe.dialects.aten.signatures import Computed
from netloupe.formats.pytorch.script import numbers
from netloupe.formats.pytorch.script.tracer import Tracer
from netloupe.formats.pytorch.script.values import Sizes, Unknown
from netloupe.model import Value

NO_RANK = "the number of a tensor's axes is not known"


def rank(tracer: Tracer, tensor: Value) -> Any:
    shape = tracer.shape(tensor)
    return tracer.emit("dim", tensor) if shape is None else len(shape)


def size(tracer: Tracer, tensor: Value, dim: Any) -> Any:
    shape = tensor.constant.shape if tensor.constant else None
    if shape and type(dim) is int and -len(shape) <= dim < len(shape):
        return shape[dim]
    if isinstance(result := tracer.emit("size", tensor, dim), Computed):
        tracer.never_negative.add(result.value)
    return result


def listed(tracer: Tracer, sizes: Sizes) -> list[Any] | Sizes:
    """A tensor's sizes as a plain list, if its rank is known by now."""
    if (shape := tracer.shape(sizes.tensor)) is None:
        return sizes
    return tracer.heap.made([size(tracer, sizes.tensor, dim) for dim in range(sizes.start, len(shape))])


def call(tracer: Tracer, op: str, sizes: Sizes, arguments: list[Any]) -> Any:
    """Apply a list operator to the sizes of a tensor whose rank is unknown."""
    tensor, start = sizes.tensor, sizes.start
    match op, arguments:
        case "len", []:
            return numbers.compute(tracer, "sub", rank(tracer, tensor), start)
        case "__getitem__", [int(index)]:
            return size(tracer, tensor, index if index < 0 else start + index)
        case "__getitem__", [Computed(type="int") as index] if not start:
            return size(tracer, tensor, index)
        case "list" | "copy", []:
            return sizes
        case "slice", _:
            first, end, step = [*arguments, None, None, None][:3]
            first, end = first or 0, None if end == 2**63 - 1 else end
            if type(first) is int and step in (None, 1):
                if end is None and first >= 0:
                    return Sizes(tensor, start + first)
                end = 0 if end is None else end if end else first
                if type(end) is int and (first < 0 >= end or (first >= 0 < end)) and end - first <= 64:
                    offset = 0 if first < 0 else start
                    return tracer.heap.made([size(tracer, tensor, offset + dim) for dim in range(first, end)])
    return Unknown(NO_RANK, (tensor,))
