"""Shapes, weights and MACs of version 3's layers."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from msgspec.structs import replace

from netloupe.formats.dlc.stored import stored_output
from netloupe.model import Dim, Node, Shape, Tensor
from netloupe.model.shape import element_count
from netloupe.rules import Outcome, Rule, Traits, UnknownShapeError, movement
from netloupe.rules.channels_last import explicit_windows, pool_traits, slide
from netloupe.rules.dims import input_shape, per_group, product, with_rank
from netloupe.rules.window import Window, transposed_output, window_macs, window_output

_VALID, _SAME, _EXPLICIT = 2, 3, 4


def _window(strategy: int, kernel: int, stride: int, padding: int, dilation: int = 1) -> Window:
    if strategy not in (_VALID, _SAME, _EXPLICIT):
        raise UnknownShapeError(f"the meaning of padding strategy {strategy} is not known")
    if strategy == _SAME:
        return Window(kernel, stride, dilation, same="upper")
    return Window(kernel, stride, dilation, padding, padding)


def _convolution_windows(node: Node) -> list[Window]:
    get, strategy = node.get, node.get("padding_strategy")
    return [
        _window(strategy, get("kernel_size_y"), get("stride_y"), get("padding_y"), get("dilation_y")),
        _window(strategy, get("kernel_size"), get("stride"), get("padding"), get("dilation_x")),
    ]


def _output_channels(node: Node) -> Dim:
    return (node.outputs[0].stored_shape or (None,))[-1]


def _implied(node: Node, shape: Shape, axes: str) -> list[Tensor]:
    bias = Tensor("bias", (_output_channels(node),), role="bias", axes="o")
    return [Tensor("weight", shape, axes=axes), bias]


def _convolution(node: Node) -> Outcome:
    batch, height, width, channels = shape = with_rank(input_shape(node), 4)
    groups, outputs = node.get("groups"), _output_channels(node)
    is_transposed = node.kind == "deconvolution"
    taken = (
        (channels, per_group(outputs, groups, "output channels"))
        if is_transposed
        else (per_group(channels, groups), outputs)
    )
    kernel = (node.get("kernel_size_y"), node.get("kernel_size"), *taken)
    sizes: Shape
    reason = ""
    try:
        windows = _convolution_windows(node)
        if is_transposed:
            extra = node.get("output_padding_y"), node.get("output_padding_x")
            sizes = tuple(map(transposed_output, (height, width), windows, extra))
        else:
            sizes = slide(shape, windows)[1:3]
    except UnknownShapeError as unknown:
        sizes, reason = with_rank(stored_output(node), 4)[1:3], str(unknown)
    macs = window_macs(kernel, shape[:3] if is_transposed else (batch, *sizes))
    # No file shows how a grouped deconvolution lays out its kernel, so a stored one is not held against this.
    is_doubtful = is_transposed and groups != 1
    weights = None if is_doubtful and node.stored_weights else _implied(node, kernel, "" if is_doubtful else "hwio")
    return Outcome([(batch, *sizes, outputs)], macs, weights, axes="nhwc", reason=reason)


def _dense(node: Node) -> Outcome:
    shape, outputs = input_shape(node), _output_channels(node)
    if not shape or len(shape) == 1:
        matrix = (outputs, shape[0] if shape else None)
        return Outcome([shape and (outputs,)], element_count(matrix), _implied(node, matrix, "oi"))
    matrix = (outputs, product(shape[1:]))
    return Outcome([(shape[0], outputs)], element_count((shape[0], *matrix)), _implied(node, matrix, "oi"), axes="nc")


def _pool_windows(node: Node) -> list[Window]:
    get, strategy = node.get, node.get("padding_size_strategy")
    return [_window(strategy, get(f"size_{axis}"), get(f"stride_{axis}"), get(f"pad_{axis}")) for axis in "yx"]


def _roundings(node: Node) -> list[list[Window]]:
    """The file does not say how explicit padding rounds: these are the ways that give the stored shape."""
    floor = _pool_windows(node)
    if node.get("padding_size_strategy") != _EXPLICIT:
        return [floor]
    before, after = with_rank(node.inputs[0].stored_shape, 4)[1:3], with_rank(node.outputs[0].stored_shape, 4)[1:3]
    ways = [floor, [replace(window, rounding="ceil") for window in floor]]
    return [way for way in ways if tuple(map(window_output, before, way)) == after] or [floor]


def _pool(node: Node) -> Outcome:
    first, *others = (slide(input_shape(node), windows) for windows in _roundings(node))
    shape = tuple(dim if all(other[axis] == dim for other in others) else None for axis, dim in enumerate(first))
    return Outcome([shape], axes="nhwc", reason="the file does not say how it rounds" if shape != first else "")


def _crop(node: Node) -> Outcome:
    counts = node.get("counts")
    shape = with_rank(input_shape(node), len(counts))
    return Outcome([tuple(count or dim for dim, count in zip(shape, counts, strict=True))])


def _slice(node: Node) -> Outcome:
    shape, axis, cuts = input_shape(node), node.get("axis"), node.get("slice_points")
    if cuts:
        return Outcome(movement.split_at(shape, axis, cuts))
    if cuts is None:
        raise UnknownShapeError("it does not state where it cuts")
    return Outcome(movement.split_evenly(shape, axis, len(node.outputs)))


def _pad(node: Node) -> Outcome:
    amounts = node.get("paddings")
    return Outcome([movement.pad(input_shape(node), list(zip(amounts[::2], amounts[1::2], strict=True)))])


def _strided_slice(node: Node) -> Outcome:
    shape = movement.strided_slice(
        input_shape(node),
        list(zip(node.get("begin"), node.get("end"), node.get("strides"), strict=True)),
        begin_mask=node.get("begin_mask"),
        end_mask=node.get("end_mask"),
        new_axis_mask=node.get("new_axis_mask"),
        shrink_mask=node.get("shrink_axis_mask"),
    )
    return Outcome([(1,) if shape == () else shape])


def _constant(node: Node) -> Outcome:
    shape = node.outputs[0].stored_shape
    return Outcome([shape], weights=[Tensor("value", shape, role="constant")])


def _convolution_traits(node: Node) -> Traits:
    image = node.outputs[0] if node.kind == "deconvolution" else node.inputs[0]
    return Traits(explicit_windows(image.current_shape, _convolution_windows(node)), node.get("groups"))


def _pool_traits(node: Node) -> Traits:
    return pool_traits(input_shape(node), _roundings(node)[0])


RULES: Mapping[str, Rule] = {
    "convolution_v3": _convolution,
    "dense_v3": _dense,
    "pool_v3": _pool,
    "crop_v3": _crop,
    "slice_v3": _slice,
    "pad_v3": _pad,
    "strided_slice_v3": _strided_slice,
    "constant_v3": _constant,
}
TRAITS: Mapping[str, Callable[[Node], Traits]] = {"convolution_v3": _convolution_traits, "pool_v3": _pool_traits}
