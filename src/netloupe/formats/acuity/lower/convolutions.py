"""Convolutions and deconvolutions, with stored filters or with filters that are an input."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from netloupe.formats.acuity.dialect import Dialect, Setting
from netloupe.formats.acuity.lower.common import Image, SettingLowerings, reshaped_weight, unknown_weights
from netloupe.formats.acuity.lower.parameters import count, integers, word
from netloupe.formats.acuity.lower.windows import read_windows, states_padding, suffixes
from netloupe.model import Dim, Fact, Shape
from netloupe.model.shape import conflicts, element_count
from netloupe.ops import Builder, Conv, ConvTranspose, Layer, Pad, ShapeError, Slot, Window
from netloupe.ops.compose import reshape
from netloupe.ops.dims import per_group, product
from netloupe.ops.shapes import image_shape, spatial_indices, spatial_sizes

lowers = SettingLowerings()

_MIRRORS: dict[str, Literal["reflect", "symmetric"]] = {"reflect": "reflect", "symmetric": "symmetric"}


def _kernel(windows: Sequence[Window]) -> Shape:
    return tuple(window.kernel for window in windows)


def _letters(image: Image) -> str:
    return image.layout.replace("n", "").replace("c", "")


def _bias(layer: Layer, filters: Dim) -> Slot | None:
    return layer.weight("bias", (filters,)) if layer.operator.weights and layer.flag("bias") else None


def _given_filters(layer: Layer, graph: Builder, shape: Shape) -> Slot:
    """The second input, if it is laid out as stored filters are."""
    given = layer.optional_input(1)
    if given and given.shape is not None and not conflicts(given.shape, shape):
        return given
    return graph.opaque("the layout of its filters is not known", [given], Fact(shape, layer.input().dtype))[0]


def _convolve(
    layer: Layer,
    graph: Builder,
    image: Image,
    windows: tuple[Window, ...],
    groups: int,
    kernel: Slot,
    bias: Slot | None,
) -> Slot:
    x, mode = image.x, word(layer, "padding_mode")
    if mode in _MIRRORS and states_padding(layer):
        by_axis = dict(zip(spatial_indices(image.layout), windows, strict=True))
        amounts = [(by_axis[i].pad_before, by_axis[i].pad_after) if i in by_axis else (0, 0) for i in range(x.rank)]
        x = graph.add(Pad(tuple(amounts), _MIRRORS[mode]), x)
        windows = tuple(replace(window, pad_before=0, pad_after=0) for window in windows)
    elif mode not in ("", "constant"):
        graph.inexact(f"the effect of its padding_mode {mode:.20} is not known")
    return graph.add(Conv(windows, groups, image.layout, f"{_letters(image)}io"), x, kernel, bias)


@lowers("convolution")
def convolution(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    windows, filters, groups = read_windows(layer, setting), count(layer, "weights"), layer.integer("group_number")
    image = Image(layer, setting, len(windows))
    layer.ignore("multiplier")  # it follows from the filters and the groups
    shape = (*_kernel(windows), per_group(image.channels, groups), filters)
    per_group(filters, groups, "output channels")
    kernel = layer.weight("weight", shape) if layer.operator.weights else _given_filters(layer, graph, shape)
    return _convolve(layer, graph, image, windows, groups, kernel, _bias(layer, filters))


@lowers("convolution_op")
def convolution_op(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    windows, groups = read_windows(layer, setting), layer.integer("group_number")
    image = Image(layer, setting, len(windows))
    kernel = _given_filters(layer, graph, (*_kernel(windows), per_group(image.channels, groups), None))
    return _convolve(layer, graph, image, windows, groups, kernel, layer.optional_input(2))


@lowers("winograd")
def winograd(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    """A Winograd convolution. Its weights are transformed, so they and its cost differ from a plain convolution's."""
    windows, groups = read_windows(layer, setting), layer.integer("group_number")
    image = Image(layer, setting, len(windows))
    plain = Fact((*_kernel(windows), per_group(image.channels, groups), count(layer, "weights")), image.x.dtype)
    (kernel,) = graph.opaque("how its weights are transformed is not known", unknown_weights(layer), plain, macs=None)
    return _convolve(layer, graph, image, windows, groups, kernel, None)


@lowers("depthwise")
def depthwise(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    windows, multiplier = read_windows(layer, setting), count(layer, "multiplier")
    image = Image(layer, setting, len(windows))
    layer.ignore("weights", "group_number")  # they follow from the channels
    filters = product((image.channels, multiplier))
    shape = (*_kernel(windows), 1, filters)
    if layer.operator.weights:
        kernel = reshaped_weight(layer, graph, "weight", shape)
    else:
        given = layer.optional_input(1)
        fits = given and given.shape and given.shape[:-2] == shape[:-2] and None not in shape
        if given and fits and element_count(given.shape) == element_count(shape):
            kernel = reshape(graph, given, shape)
        else:
            kernel = _given_filters(layer, graph, shape)
    if not isinstance(image.channels, int):
        graph.inexact("the number of its channels is not known")
        graph.macs = None
    groups = image.channels if isinstance(image.channels, int) else 1
    return _convolve(layer, graph, image, windows, groups, kernel, _bias(layer, filters))


@lowers("deconvolution", "deconvolution_op")
def deconvolution(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    windows, groups = read_windows(layer, setting), layer.integer("group_number")
    image, stated = Image(layer, setting, len(windows)), integers(layer, "output_shape")
    if len(stated) != len(image.layout):
        stated = ()
    stated_filters = stated[image.layout.index("c")] if stated else None
    filters = count(layer, "weights") if layer.defines("weights") else stated_filters
    per_group(image.channels, groups)
    shape = (*_kernel(windows), per_group(filters, groups, "output channels"), image.channels)
    kernel = layer.weight("weight", shape) if layer.operator.weights else _given_filters(layer, graph, shape)
    extras = tuple(layer.integer(f"output_padding{suffix}", 0) for suffix in suffixes(layer))
    sizes = spatial_sizes(stated, image.layout) if stated else None
    if doubt := _why_deconvolution_inexact(layer, setting, windows, sizes, extras):
        graph.inexact(doubt)
    if sizes:
        windows, extras = _fitted(layer, graph, windows, image.sizes, sizes)
    op = ConvTranspose(windows, groups, image.layout, f"{_letters(image)}oi", extras if any(extras) else ())
    result = graph.add(op, image.x, kernel, _bias(layer, filters))
    if sizes and spatial_sizes(result.known_shape, image.layout) != sizes:
        fixed = Fact(image_shape(image.layout, result.known_shape, filters, sizes), result.dtype, image.layout)
        return graph.opaque("its output_shape does not follow from the size of its input", [result], fixed)[0]
    return result


def _fitted(
    layer: Layer, graph: Builder, windows: Sequence[Window], sizes: Shape, wanted: Shape
) -> tuple[tuple[Window, ...], tuple[int, ...]]:
    """Windows with explicit padding, and the output padding that then gives the wanted sizes."""
    explicit, extras = tuple(map(Window.with_explicit_padding, windows, wanted)), []
    for window, size, goal in zip(explicit, sizes, wanted, strict=True):
        extra = 0
        if isinstance(size, int) and isinstance(goal, int):
            extra = goal + window.pad_before + window.pad_after - (size - 1) * window.stride - window.reach
        is_reached = 0 <= extra < window.stride
        if not is_reached and layer.is_resized:
            graph.report(ShapeError("its output_shape is fixed for another input size"))
        extras.append(extra if is_reached else 0)
    return explicit, tuple(extras)


def _why_deconvolution_inexact(
    layer: Layer, setting: Setting, windows: Sequence[Window], sizes: Shape | None, extras: Sequence[int]
) -> str:
    """The reason why a deconvolution is inexact, if the toolkit computes something other than its shapes say."""
    if any(window.dilation != 1 for window in windows):
        return "the effect of its dilation is not known"
    if any(extras) and not sizes:
        return "the effect of its output padding is not known without an output_shape"
    if not setting.pads_like_tensorflow:
        is_unclear = any(window.same for window in windows)
    elif setting.dialect is Dialect.TENSORFLOW and states_padding(layer):
        # Only its `padding` counts, so its `pad` must say the same.
        is_same = word(layer, "padding") == "same"
        implied = (Window(w.kernel, w.stride, same="upper" if is_same else None) for w in windows)
        is_unclear = tuple(map(Window.with_explicit_padding, implied, sizes or [None] * len(windows))) != windows
    else:
        is_unclear = False
    return "where it cuts its result is not known" if is_unclear else ""
