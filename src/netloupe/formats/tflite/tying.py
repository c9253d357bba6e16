"""Weights that are tied: several tensors that point at one buffer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from netloupe.model import Node, Tensor
from netloupe.storage import Source

_SAMPLE_BYTES = 256


class Place(NamedTuple):
    buffer: int
    """The number of an external buffer, or the negated index of an internal one."""
    source: Source


def link_tied_weights(nodes: Sequence[Node], places: Mapping[Tensor, Place]) -> None:
    """Make each later tensor of a buffer a view of the first, so that totals count the values once.

    Converters also merge buffers that only happen to be equal, such as biases of zeros. Those tensors stay separate.
    """
    firsts: dict[tuple[int, str | None, int | None], Tensor] = {}
    for tensor in (tensor for node in nodes for tensor in node.stored_weights or ()):
        if tensor.role != "shape" and (place := places.get(tensor)):
            first = firsts.setdefault((place.buffer, tensor.dtype, tensor.size), tensor.base or tensor)
            if first is not tensor and (tensor.role == "weight" or not _is_one_number(tensor, place.source)):
                tensor.base = first


def _is_one_number(tensor: Tensor, source: Source) -> bool:
    """Whether a tensor's first elements are all equal, which learned values never are."""
    width = max(1, source.size // (tensor.size or 1))
    sample = source.fetch(0, min(source.size, _SAMPLE_BYTES))
    return sample[width:] == sample[:-width]
