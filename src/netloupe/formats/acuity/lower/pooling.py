"""Poolings. How they treat the edge depends on the framework that the net was imported from."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from netloupe.formats.acuity.dialect import Dialect, Setting
from netloupe.formats.acuity.lower.common import Image, SettingLowerings
from netloupe.formats.acuity.lower.parameters import word
from netloupe.formats.acuity.lower.windows import read_windows, states_padding, suffixes
from netloupe.model import Dim, Shape
from netloupe.ops import AdaptivePool, Builder, Cast, Layer, Pool, Slot, Window
from netloupe.ops.windows import PoolFunction

lowers = SettingLowerings()

_FUNCTIONS: dict[str, PoolFunction] = {"MAX": "max", "max": "max", "AVG": "average", "avg": "average"}


@lowers("pool")
def pool(layer: Layer, graph: Builder, setting: Setting) -> list[Slot]:
    image = Image(layer, setting, len(suffixes(layer)))
    function = "l2" if layer.kind == "lp_pool" else layer.choice("type", _FUNCTIONS, "max")
    layer.ignore("type", "padding_mode", "padding_const", "count_include_pad")
    if layer.flag("global_pooling"):
        layer.ignore(*layer.operator.attribute_by_name)
        windows, kernel = None, image.sizes
    else:
        windows = read_windows(layer, setting)
        kernel = tuple(window.kernel for window in windows)
    if windows is None or all(map(_spans_axis, windows, image.sizes)):
        result = graph.add(AdaptivePool(function, (1,) * len(kernel), image.layout), image.x)
    else:
        result = _slide(layer, graph, setting, image, function, windows)
    if function == "l2":
        result = _root_of_mean(graph, result, kernel)
    if layer.output_count < 2:
        return [result]
    graph.inexact("how it numbers the positions of its maxima is not known")
    return [result, graph.add(Cast("int64"), result)]


def _spans_axis(window: Window, size: Dim) -> bool:
    """Whether a window covers a whole axis. Importers write a global pooling in this way."""
    window = window.with_explicit_padding(size)
    return window.kernel == window.reach == size and not (window.pad_before or window.pad_after)


def _root_of_mean(graph: Builder, root_of_sum: Slot, kernel: Shape) -> Slot:
    sizes = [size for size in kernel if isinstance(size, int)]
    if len(sizes) < len(kernel):
        graph.inexact("it divides by a size that is free")
    return graph.binary("div", root_of_sum, math.sqrt(math.prod(sizes)))


def _slide(
    layer: Layer, graph: Builder, setting: Setting, image: Image, function: PoolFunction, windows: tuple[Window, ...]
) -> Slot:
    is_image = layer.op == "pooling"
    divisor: Literal["input", "kernel"] = "input"
    if function == "average" and is_image and not setting.pads_like_tensorflow and layer.flag("count_include_pad"):
        divisor = "kernel"
    if doubt := _why_inexact(layer, setting, function, windows, image.sizes):
        graph.inexact(doubt)
    return graph.add(Pool(function, windows, image.layout, divisor), image.x)


def _overhang(window: Window, size: Dim) -> int:
    """How far rounding up may take the last window beyond the padded input."""
    if window.rounding == "floor":
        return 0
    if not isinstance(size, int):
        return window.stride - 1
    return (window.reach - size - window.pad_before - window.pad_after) % window.stride


def _why_inexact(
    layer: Layer, setting: Setting, function: PoolFunction, windows: Sequence[Window], sizes: Shape
) -> str:
    """The reason why a pooling is inexact: the toolkit refuses it, or computes something other than its shapes say."""
    is_foreign_image = layer.op == "pooling" and not setting.pads_like_tensorflow
    explicit = list(map(Window.with_explicit_padding, windows, sizes))
    overhangs = list(map(_overhang, explicit, sizes))
    if any(window.dilation != 1 for window in windows) and not (is_foreign_image and function == "max"):
        return "the effect of its dilation is not known"
    if any(max(w.pad_before, w.pad_after + over) >= w.reach for w, over in zip(explicit, overhangs, strict=True)):
        return "one of its windows covers nothing but padding"
    is_same, is_stated = word(layer, "padding") == "same", states_padding(layer)
    is_unpadded = not any(overhangs) and not any(w.same or w.pad_before or w.pad_after for w in explicit)
    drops_padding = setting.dialect is Dialect.TENSORFLOW and not (setting.pads_like_tensorflow or is_stated or is_same)
    if drops_padding and any(layer.raw(f"pad{suffix}") for suffix in suffixes(layer) if suffix):
        is_clear = False
    elif is_foreign_image:  # for the average over an oblong window, the toolkit pads by mirroring
        is_clear = is_unpadded or function == "max" or len({(w.kernel, w.stride) for w in windows}) == 1
    elif is_same and is_stated and layer.op == "pooling":  # SAME wins, so its `pad` must say the same
        implied = map(Window.with_explicit_padding, (Window(w.kernel, w.stride, same="upper") for w in windows), sizes)
        is_clear = not any(overhangs) and list(implied) == [replace(w, rounding="floor") for w in windows]
    elif is_same and not is_stated:
        is_clear = is_unpadded or function != "average" or (setting.pads_like_tensorflow and len(windows) < 3)
    else:
        is_rounded = len(windows) == 3 and any(overhangs)  # which the toolkit does not do for volumes
        is_clear = is_unpadded or (function == "max" and is_stated and not is_same and not is_rounded)
    return "" if is_clear else "how it treats the edge of its input is not known"
