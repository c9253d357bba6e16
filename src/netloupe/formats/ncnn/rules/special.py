"""Layers for detection, sampling and signals."""

from __future__ import annotations

from netloupe.formats.ncnn.rules.blobs import seen_as, size_of
from netloupe.formats.ncnn.settings import UNSET
from netloupe.model import Node, format_shape
from netloupe.rules import Outcome, Rule, ShapeError, UnknownShapeError
from netloupe.rules.dims import input_shape, product, total
from netloupe.rules.window import Window, window_output

_COUNT_VARIES = "the number of boxes depends on the data"


def _prior_box(node: Node) -> Outcome:
    shape = input_shape(node)
    smallest, largest, ratios = (len(node.get(name)) for name in ("min_sizes", "max_sizes", "aspect_ratios"))
    numbers = 4, size_of(shape, "h"), size_of(shape, "w")
    if len(node.inputs) == 1 and node.get("image_width") == node.get("image_height") == UNSET and not largest:
        return Outcome([(product((*numbers, smallest - 1 + ratios)),)])  # MXNet's form
    boxes = smallest * (1 + ratios * (2 if node.get("flip") else 1)) + largest
    return Outcome([(2, product((*numbers, boxes)))])


def _roi_pool(node: Node) -> Outcome:
    channels = node.get("output_dim", size_of(input_shape(node), "c"))
    return Outcome([(channels, node.get("pooled_height"), node.get("pooled_width"))], axes="chw")


def _pyramid(node: Node) -> Outcome:
    raise UnknownShapeError("the runtime's own size for this layer does not fit what it writes")


def _statistics_pooling(node: Node) -> Outcome:
    return Outcome([(product((size_of(input_shape(node), "c"), 2 if node.get("include_stddev") else 1)),)])


def _grid_sample(node: Node) -> Outcome:
    shape, grid = input_shape(node), input_shape(node, 1)
    if shape and grid and (len(shape) != len(grid) or len(shape) < 3):
        raise ShapeError(f"can't sample {format_shape(shape)} with a grid of {format_shape(grid)}")
    if grid is None:
        return Outcome([shape and (shape[0], *(None,) * (len(shape) - 1))])
    return Outcome([(size_of(shape, "c"), *(grid[1:] if node.get("permute_fusion") else grid[:-1]))])


def _diag(node: Node) -> Outcome:
    shape, offset = input_shape(node), node.get("diagonal")
    if shape is None or len(shape) == 1:
        return Outcome([shape and (total((shape[0], abs(offset))),) * 2])
    height, width = seen_as(shape, 2)
    if not isinstance(height, int) or not isinstance(width, int):
        return Outcome([(None,)])
    return Outcome([(min(height + min(offset, 0), width - max(offset, 0)),)])


def _spectrogram(node: Node) -> Outcome:
    size = node.get("n_fft")
    pad = size // 2 if node.get("center") else 0
    frames = window_output(size_of(input_shape(node), "w"), Window(size, node.get("hoplen", size // 4), 1, pad, pad))
    shape = size // 2 + 1 if node.get("onesided") else size, frames
    return Outcome([shape if node.get("power") else (*shape, 2)])


def _inverse_spectrogram(node: Node) -> Outcome:
    size = node.get("n_fft")
    hops = product((total((size_of(input_shape(node), "h"), -1)), node.get("hoplen", size // 4)))
    length = total((hops, size % 2 if node.get("center") else size))
    return Outcome([(length,) if node.get("returns") else (length, 2)])


RULES: dict[str, Rule] = {
    "argmax": lambda node: Outcome([(2 if node.get("out_max_val") else 1, node.get("topk"))]),
    "detections": lambda node: Outcome([(None, 6)], reason=_COUNT_VARIES),
    "proposal": lambda node: Outcome([(None, 1, 4), (None, 1, 1)], reason=_COUNT_VARIES),
    "prior_box": _prior_box,
    "roi_pool": _roi_pool,
    "pyramid": _pyramid,
    "statistics_pooling": _statistics_pooling,
    "grid_sample": _grid_sample,
    "diag": _diag,
    "spectrogram": _spectrogram,
    "inverse_spectrogram": _inverse_spectrogram,
}
