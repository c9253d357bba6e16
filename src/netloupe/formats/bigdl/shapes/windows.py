"""Convolutions, poolings and other layers that work on images."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from netloupe.formats.bigdl.catalog import OperatorExtra
from netloupe.formats.bigdl.shapes.settings import Image, number, numbers, require, weight_problem
from netloupe.model import Node
from netloupe.model.shape import element_count
from netloupe.rules import Outcome, Rule, Traits
from netloupe.rules.caffe_style import pooled_sizes, prior_boxes
from netloupe.rules.dims import input_shape, per_group, product, total
from netloupe.rules.window import Window, transposed_output, window_macs

_INT_PARAMS = "nInputPlane nOutputPlane kW kH dW dH padW padH adjW adjH nGroup"
_VOLUMETRIC_INT_PARAMS = "nInputPlane nOutputPlane kT kW kH dT dW dH padT padW padH adjT adjW adjH nGroup"


def _letters(node: Node) -> str:
    """The spatial axes, as the catalogue lists them for this layer."""
    return OperatorExtra.of(node.operator).spatial


def _image(node: Node) -> Image:
    """Temporal layers keep their channels last."""
    letters = _letters(node)
    return Image(node, len(letters), True if letters == "W" else None)


def _windows(node: Node) -> list[Window]:
    """A pad of -1 on every axis means "same"."""
    letters = _letters(node)
    pads = [number(node, f"pad{axis}", f"p{axis}", fallback=0) for axis in letters]
    is_same = all(pad == -1 for pad in pads)
    rounds_up = node.get("ceilMode") or node.get("ceil_mode")
    windows = []
    for axis, pad in zip(letters, [0] * len(pads) if is_same else pads, strict=True):
        kernel = number(node, f"kernel{axis}", f"k{axis}")
        stride = number(node, f"stride{axis}", f"d{axis}", f"s{axis}", fallback=kernel)
        dilation = number(node, f"dilation{axis}", fallback=1)
        stride = kernel if stride == -1 else stride
        windows.append(
            Window(kernel, stride, dilation, pad, pad, "ceil" if rounds_up else "floor", "upper" if is_same else None)
        )
    return windows


def _planes(node: Node, image: Image) -> tuple[int, int]:
    inputs = number(node, "nInputPlane", "nInputChannel", "inputFrameSize")
    require(image.channels, inputs, "input channels")
    return inputs, number(node, "nOutputPlane", "nOutputChannel", "outputFrameSize")


def _convolution(node: Node) -> Outcome:
    """Also the locally connected layers, which do the same work with other weights at each position."""
    image, windows, groups = _image(node), _windows(node), number(node, "nGroup", fallback=1)
    inputs, outputs = _planes(node, image)
    per_group(outputs, groups, "output channels")
    sizes = pooled_sizes(image.sizes, windows)
    weight = (outputs, per_group(inputs, groups), *(window.kernel for window in windows))
    problem = weight_problem(node, element_count(weight)) if node.kind == "convolution" else None
    return Outcome(
        [image.shaped(outputs, sizes)], window_macs(weight, (*image.batch, *sizes)), axes=image.axes, problem=problem
    )


def _separable_convolution(node: Node) -> Outcome:
    image, windows = _image(node), _windows(node)
    inputs, outputs = _planes(node, image)
    sizes = pooled_sizes(image.sizes, windows)
    each = (inputs, number(node, "depthMultiplier"), windows[0].kernel * windows[1].kernel + outputs)
    return Outcome([image.shaped(outputs, sizes)], element_count((*each, *image.batch, *sizes)), axes=image.axes)


def unpacked_settings(attributes: Mapping[str, object]) -> dict[str, object]:
    """A transposed convolution keeps its sizes in one list."""
    packed = attributes.get("intParams")
    for names in map(str.split, (_INT_PARAMS, _VOLUMETRIC_INT_PARAMS)):
        if isinstance(packed, list) and len(packed) == len(names):
            rest = {name: value for name, value in attributes.items() if name != "intParams"}
            return dict(zip(names, packed, strict=True)) | rest
    return dict(attributes)


def _full_convolution(node: Node) -> Outcome:
    """A second input may give the size to reach, in place of `adj`."""
    image, windows, groups = _image(node), _windows(node), number(node, "nGroup")
    inputs, outputs = _planes(node, image)
    adjustments = [number(node, f"adj{axis}") for axis in _letters(node)]
    sizes = tuple(map(transposed_output, image.sizes, windows, adjustments))
    weight = (inputs, per_group(outputs, groups, "output channels"), *(window.kernel for window in windows))
    shape = image.shaped(outputs, sizes if len(node.inputs) == 1 else (None,) * len(sizes))
    problem = weight_problem(node, element_count(weight))
    return Outcome([shape], window_macs(weight, (*image.batch, *image.sizes)), axes=image.axes, problem=problem)


def _pooling(node: Node) -> Outcome:
    image = _image(node)
    sizes = (1, 1) if node.get("globalPooling") else pooled_sizes(image.sizes, _windows(node))
    return Outcome([image.shaped(image.channels, sizes)], axes=image.axes)


def _spatial_batch_norm(node: Node) -> Outcome:
    if input_shape(node) is None:
        return Outcome([None])
    image = _image(node)
    require(image.channels, number(node, "nOutput"), "channels")
    return Outcome([input_shape(node)], axes=image.axes)


def _grown(node: Node, amounts: list[int]) -> Outcome:
    image = _image(node)
    return Outcome(
        [image.shaped(image.channels, tuple(map(total, zip(image.sizes, amounts, strict=True))))], axes=image.axes
    )


def _zero_padding(node: Node) -> Outcome:
    sides = (("padTop", "padBottom"), ("padLeft", "padRight"))
    return _grown(node, [number(node, before) + number(node, after) for before, after in sides])


def _cropping(node: Node) -> Outcome:
    names = ("heightCrop", "widthCrop") if len(_letters(node)) == 2 else ("dim1Crop", "dim2Crop", "dim3Crop")
    return _grown(node, [-sum(numbers(node, name)) for name in names])


def _upsampling(node: Node) -> Outcome:
    image, factors = _image(node), numbers(node, "size") or numbers(node, "length")
    return Outcome(
        [image.shaped(image.channels, tuple(map(product, zip(image.sizes, factors, strict=True))))], axes=image.axes
    )


def _resize(node: Node) -> Outcome:
    image = _image(node)
    return Outcome(
        [image.shaped(image.channels, (number(node, "outputHeight"), number(node, "outputWidth")))], axes=image.axes
    )


def _roi_pooling(node: Node) -> Outcome:
    regions = (input_shape(node, 1) or (None,))[0]
    return Outcome([(regions, _image(node).channels, number(node, "pooledH"), number(node, "pooledW"))], axes="nchw")


def _prior_box(node: Node) -> Outcome:
    smallest, largest, ratios = (node.get(name, []) for name in ("minSizes", "maxSizes", "_aspectRatios"))
    return Outcome([prior_boxes(_image(node).sizes, len(smallest), len(largest), ratios, node.get("isFlip"))])


def _window_traits(node: Node) -> Traits:
    if node.get("globalPooling"):
        return Traits(is_global=True)
    windows = [
        window.with_explicit_padding(size) for window, size in zip(_windows(node), _image(node).sizes, strict=True)
    ]
    return Traits(windows, None if node.category == "Pool" else number(node, "nGroup", fallback=1))


RULES: Mapping[str, Rule] = {
    "convolution": _convolution,
    "separable_convolution": _separable_convolution,
    "full_convolution": _full_convolution,
    "pooling": _pooling,
    "spatial_batch_norm": _spatial_batch_norm,
    "zero_padding": _zero_padding,
    "cropping": _cropping,
    "upsampling": _upsampling,
    "resize": _resize,
    "roi_pooling": _roi_pooling,
    "prior_box": _prior_box,
}
TRAITS: Mapping[str, Callable[[Node], Traits]] = {
    **dict.fromkeys(("convolution", "separable_convolution", "full_convolution", "pooling"), _window_traits),
    "spatial_batch_norm": lambda node: Traits(settings={"epsilon": float(node.get("eps"))}),
    "upsampling": lambda node: Traits(settings={"mode": "nearest"}),
    "resize": lambda node: Traits(settings={"mode": "linear"}),
}
