"""Convolution, pooling and whatever else slides a window along an axis."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from netloupe.model import Dim, Shape
from netloupe.model.shape import element_count
from netloupe.rules.protocol import ShapeError


class Window(Struct, frozen=True):
    kernel: int
    stride: int = 1
    dilation: int = 1
    pad_before: int = 0
    pad_after: int = 0
    rounding: Literal["floor", "ceil", "truncate"] = "floor"
    same: Literal["upper", "lower"] | None = None
    """Padding that makes the output ceil(size / stride). An odd rest goes after (upper) or before (lower)."""

    def __post_init__(self) -> None:
        if isinstance(self.kernel + self.stride + self.dilation + self.pad_before + self.pad_after, float):
            raise ShapeError("its kernel, stride, dilation and padding must be whole numbers", "invalid-attribute")
        if self.kernel < 1 or self.stride < 1 or self.dilation < 1:
            settings = f"kernel {self.kernel}, stride {self.stride} and dilation {self.dilation}"
            raise ShapeError(f"{settings} must all be at least 1", "invalid-attribute")

    @property
    def reach(self) -> int:
        return self.dilation * (self.kernel - 1) + 1

    def with_explicit_padding(self, size: Dim) -> Window:
        """The same window with "same" padding in numbers, where they can be known."""
        if self.same is None or not (isinstance(size, int) or self.stride == 1):
            return self
        last_step = (size - 1) % self.stride + 1 if isinstance(size, int) else 1
        padding = max(self.reach - last_step, 0)
        before = padding // 2 if self.same == "upper" else padding - padding // 2
        return replace(self, pad_before=before, pad_after=padding - before, rounding="floor", same=None)


def window_output(size: Dim, window: Window) -> Dim:
    """The length of one axis after a convolution or pooling window has slid over it."""
    growth = window.pad_before + window.pad_after - window.reach
    if not isinstance(size, int):
        return size if window.stride == 1 and (window.same or growth == -1) else None
    if window.same:
        return -(-size // window.stride)
    room = size + growth
    rounds_up = window.rounding == "ceil" or (window.rounding == "truncate" and room < 0)
    steps = -(-room // window.stride) if rounds_up else room // window.stride
    if steps < 0:
        raise ShapeError(
            f"a window of {window.reach} does not fit an axis of {size}. Is the input too small?", "window-too-large"
        )
    return steps + 1


def window_outputs(sizes: Sequence[Dim], windows: Sequence[Window]) -> Shape:
    return tuple(map(window_output, sizes, windows))


def transposed_output(size: Dim, window: Window, output_padding: int = 0) -> Dim:
    """The length of one axis after a deconvolution."""
    if not isinstance(size, int):
        return None
    if window.same:
        return size * window.stride
    length = (size - 1) * window.stride + window.reach + output_padding - window.pad_before - window.pad_after
    if length < 1:
        raise ShapeError(f"its padding leaves nothing of an axis of {size}", "window-too-large")
    return length


def window_macs(weight: Shape | None, positions: Sequence[Dim]) -> int | None:
    """`positions` are the batch and spatial sizes: of a convolution's output, or of a deconvolution's input."""
    return None if weight is None else element_count((*weight, *positions))
