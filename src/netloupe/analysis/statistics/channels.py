"""Finds the channel of each element in a flat chunk of a weight."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple, cast

if TYPE_CHECKING:
    from netloupe.model import Tensor
    from netloupe.model.dtypes import Array

_MAX_CHANNELS = 2**20


class Channels(NamedTuple):
    axis: int
    length: int
    inner: int
    """The number of consecutive elements that belong to one channel."""

    def blocks(self, values: Array, start: int) -> Iterator[tuple[slice, Array]]:
        """Splits the chunk that begins at element `start` into a few views whose middle axis is the channel."""
        while values.size:
            channel, offset = start // self.inner % self.length, start % self.inner
            rows = values.size // self.inner
            if offset or not rows:
                shape = (1, 1, min(self.inner - offset, values.size))
            elif channel or rows < self.length:
                shape = (1, min(self.length - channel, rows), self.inner)
            else:
                shape = (rows // self.length, self.length, self.inner)
            taken = math.prod(shape)
            yield slice(channel, channel + shape[1]), values[:taken].reshape(shape)
            values, start = values[taken:], start + taken


def channels_of(tensor: Tensor) -> Channels | None:
    """A weight's output channels, or else its quantisation axis. `None` if a channel would be one element, or all."""
    shape = cast("tuple[int, ...]", tensor.shape)
    axes = tensor.axes if len(tensor.axes) == len(shape) else ""
    quantization = tensor.quantization
    if "o" in axes:
        last = axes.index("o")
        first = last - 1 if "go" in axes else last
    elif quantization and quantization.axis is not None and not quantization.block_size:
        if not -len(shape) <= quantization.axis < len(shape):
            return None
        first = last = quantization.axis % len(shape)
    else:
        return None
    length = math.prod(shape[first : last + 1])
    if not 1 < length <= _MAX_CHANNELS or length >= math.prod(shape):
        return None
    return Channels(last, length, math.prod(shape[last + 1 :]))
