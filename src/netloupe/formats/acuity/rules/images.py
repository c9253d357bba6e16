"""Layers that resize images, move blocks of pixels, or work on regions."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.acuity.loose import as_integers, as_list
from netloupe.formats.acuity.rules.layer import Image, Layer, Rules, TraitRules
from netloupe.model import Dim
from netloupe.rules import Outcome, ShapeError, Traits, UnknownShapeError
from netloupe.rules.dims import product, quotient, total

_RESIZE_MODES = {"bilinear": "linear", "bicubic": "cubic"}


def _sized(layer: Layer, sizes: Sequence[Dim]) -> Outcome:
    return layer.gives(layer.image()._replace(sizes=sizes))


def _pair(layer: Layer, name: str) -> list[int]:
    """Height and width; one number serves for both."""
    numbers = layer.integers(name)
    if len(numbers) not in (1, 2) or min(numbers) < 1:
        raise ShapeError(f"its {name} must be one or two positive numbers", "invalid-attribute")
    return numbers * (2 // len(numbers))


def _scaled(sizes: Sequence[Dim], factors: Sequence[int]) -> list[Dim]:
    return list(map(product, zip(sizes, factors, strict=True)))


def _divided(dim: Dim, divisor: int) -> Dim:
    if isinstance(dim, int) and dim % divisor:
        raise ShapeError(f"blocks of {divisor} do not fill an axis of {dim}")
    return quotient(dim, divisor)


def _resize(layer: Layer) -> Outcome:
    sizes = layer.integers("new_size")
    if len(sizes) == 2:
        return _sized(layer, sizes)
    outcome = _sized(layer, (None, None))
    outcome.reason = "it states no new_size of height and width"
    return outcome


def _unpool(layer: Layer) -> Outcome:
    sizes = layer.integer("upsample_h"), layer.integer("upsample_w")
    if min(sizes) > 0:
        return _sized(layer, sizes)
    factors = [layer.integer(f"scale_{axis}") or layer.count("scale") for axis in "hw"]
    cuts = [-layer.flag(f"pad_{axis}") for axis in "hw"]
    return _sized(layer, list(map(total, zip(_scaled(layer.image().sizes, factors), cuts, strict=True))))


def _depth_to_space(layer: Layer) -> Outcome:
    (batch, channels, sizes), block = layer.image(), _pair(layer, "block_size")
    return layer.gives(Image(batch, _divided(channels, block[0] * block[1]), _scaled(sizes, block)))


def _space_to_depth(layer: Layer, parameter: str) -> Outcome:
    (batch, channels, sizes), block = layer.image(), _pair(layer, parameter)
    return layer.gives(Image(batch, product((channels, *block)), list(map(_divided, sizes, block))))


def _blocks(layer: Layer, parameter: str) -> tuple[list[int], list[int]]:
    """The block's height and width, and the sum of the margins along each."""
    margins = [sum(as_integers(pair)) for pair in as_list(layer.node.get(parameter))]
    if len(margins) != 2 or len(layer.integers("block_shape")) != 2:
        raise UnknownShapeError("its blocks are not over height and width")
    return _pair(layer, "block_shape"), margins


def _batch_to_space(layer: Layer) -> Outcome:
    block, crops = _blocks(layer, "block_crops")
    batch, channels, sizes = layer.image()
    sizes = [total((size, -crop)) for size, crop in zip(_scaled(sizes, block), crops, strict=True)]
    return layer.gives(Image(_divided(batch, block[0] * block[1]), channels, sizes))


def _space_to_batch(layer: Layer) -> Outcome:
    block, paddings = _blocks(layer, "block_paddings")
    batch, channels, sizes = layer.image()
    padded = map(total, zip(sizes, paddings, strict=True))
    return layer.gives(Image(product((batch, *block)), channels, list(map(_divided, padded, block))))


def _proposal(layer: Layer) -> Outcome:
    regions = layer.count("post_nms_top_n")
    return Outcome([(regions, 5), (regions, 1)])


def _roi_pool(layer: Layer) -> Outcome:
    regions, sizes = layer.shape(1), (layer.count("pooled_h"), layer.count("pooled_w"))
    return layer.gives(Image(product(regions[:-1]) if regions else None, layer.image().channels, sizes))


def _mode(mode: str) -> Traits:
    return Traits(settings={"mode": _RESIZE_MODES.get(mode, mode)})


RULES: Rules = {
    **dict.fromkeys(("resize", "resize_linear", "resize_nearest"), _resize),
    "upsampling": lambda layer: _sized(layer, _scaled(layer.image().sizes, _pair(layer, "factor"))),
    "unpool": _unpool,
    "depth_to_space": _depth_to_space,
    "space_to_depth": lambda layer: _space_to_depth(layer, "block_size"),
    "reorg": lambda layer: _space_to_depth(layer, "stride"),
    "batch_to_space": _batch_to_space,
    "space_to_batch": _space_to_batch,
    "proposal": _proposal,
    "roi_pool": _roi_pool,
}
TRAITS: TraitRules = {
    "resize": lambda layer: _mode(layer.word("type")),
    "resize_linear": lambda layer: _mode("linear"),
    "resize_nearest": lambda layer: _mode("nearest"),
    "upsampling": lambda layer: _mode("nearest"),
}
