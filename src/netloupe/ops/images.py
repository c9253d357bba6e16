"""Operations that change an image's resolution, or trade it for channels."""

from __future__ import annotations

import math
from typing import Literal

from netloupe.model import Details, Dim, Fact
from netloupe.model.dtypes import as_float32
from netloupe.ops.dims import per_block, per_group, product, quotient
from netloupe.ops.errors import ShapeError
from netloupe.ops.op import Inferred, Op, image, like, resized
from netloupe.ops.shapes import image_shape, replace_dim, size_along, spatial_sizes, with_rank

Coordinates = Literal["half_pixel", "pytorch_half_pixel", "half_pixel_symmetric", "align_corners", "asymmetric"]
NearestRounding = Literal["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]


class Resize(Op, frozen=True):
    """Resizes `axes` to `sizes` or by `scales`, one for each axis. Scales, if given, also map the coordinates."""

    mode: Literal["nearest", "linear", "cubic"]
    axes: tuple[int, ...]
    sizes: tuple[Dim, ...] = ()
    scales: tuple[float, ...] = ()
    coordinates: Coordinates = "half_pixel"
    nearest_rounding: NearestRounding = "floor"
    cubic_coefficient: float = -0.75
    excludes_outside: bool = False
    antialias: bool = False

    def infer(self, x: Fact) -> Inferred:
        if len(self.sizes or self.scales) != len(self.axes):
            what = f"{len(self.sizes)} sizes" if self.sizes else f"{len(self.scales)} scales"
            details: Details = {"value": len(self.sizes or self.scales), "expected": len(self.axes), "unit": "values"}
            raise ShapeError(f"has {what} for {len(self.axes)} axes", details=details)
        shape = x.shape
        if shape is not None:
            sizes = self.sizes or [
                _scaled(size_along(shape, a), s) for a, s in zip(self.axes, self.scales, strict=True)
            ]
            for axis, size in zip(self.axes, sizes, strict=True):
                shape = replace_dim(shape, axis, size)
        return Inferred([resized(x, shape)])


def _scaled(size: Dim, scale: float) -> Dim:
    # Runtimes multiply in float32: 10 × 0.7 is 7 there, and just under 7 in double precision.
    length = as_float32(as_float32(size if isinstance(size, int) else 1) * as_float32(scale))
    if not 0 <= length < math.inf:
        raise ShapeError(f"can't scale an axis by {scale:g}", "invalid-attribute", details={"value": scale})
    if isinstance(size, int):
        return int(length)
    numerator, denominator = length.as_integer_ratio()
    return quotient(product((size, numerator)), denominator) if denominator <= 1024 else None


class _Blocks(Op, frozen=True):
    block: tuple[int, ...]
    """The block's size along each spatial axis."""
    layout: str
    channels_first: bool = False
    """The order of the channel axis on the depth side. True: by channel and then by position in the block, as in
    PyTorch's pixel shuffle and ONNX's CRD. False: by position and then by channel, as in TensorFlow and ONNX's DCR.
    """

    def __post_init__(self) -> None:
        if min(self.block, default=0) < 1:
            details: Details = {"value": min(self.block, default=0), "minimum": 1}
            message = f"needs a block of at least 1, not {min(self.block, default=0)}"
            raise ShapeError(message, "invalid-attribute", details=details)


class DepthToSpace(_Blocks, frozen=True):
    def infer(self, x: Fact) -> Inferred:
        shape = with_rank(x.shape, len(self.layout))
        channels = per_block(shape[self.layout.index("c")], math.prod(self.block), "a depth")
        sizes = map(product, zip(spatial_sizes(shape, self.layout), self.block, strict=True))
        return Inferred([image(x, image_shape(self.layout, shape, channels, sizes), self.layout)])


class SpaceToDepth(_Blocks, frozen=True):
    def infer(self, x: Fact) -> Inferred:
        shape = with_rank(x.shape, len(self.layout))
        channels = product((shape[self.layout.index("c")], *self.block))
        pairs = zip(spatial_sizes(shape, self.layout), self.block, strict=True)
        sizes = [per_block(size, step, "an axis") for size, step in pairs]
        return Inferred([image(x, image_shape(self.layout, shape, channels, sizes), self.layout)])


class ChannelShuffle(Op, frozen=True):
    """Reshapes `axis` to a matrix with a row for each group, transposes it, and flattens it again."""

    groups: int
    axis: int

    def infer(self, x: Fact) -> Inferred:
        per_group(size_along(x.shape, self.axis), self.groups)
        return Inferred([like(x)])
