"""Operations imported from TensorFlow or ONNX. Their axes and sizes arrive as further inputs, from constants."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from netloupe.errors import ModelError
from netloupe.formats.bigdl.catalog import OperatorExtra
from netloupe.formats.bigdl.shapes.settings import Image, axis_of, is_channels_last, number, numbers
from netloupe.model import Node
from netloupe.rules import Outcome, Rule, Traits, UnknownShapeError, movement
from netloupe.rules.dims import axis_index, input_shape, product, quotient, replace_dim, total, with_rank
from netloupe.rules.reshape import reshape_copying_zeros
from netloupe.rules.window import Window, window_macs, window_outputs

_LARGEST_CONSTANT = 128
_MASKS = {
    "begin_mask": "beginMask",
    "end_mask": "endMask",
    "ellipsis_mask": "ellipsisMask",
    "new_axis_mask": "newAxisMask",
    "shrink_mask": "shrinkAxisMask",
}


def _constant(node: Node, index: int) -> list[int]:
    input_shape(node, index)
    producer = node.inputs[index].producer
    for tensor in (producer.stored_weights or ()) if producer and producer.kind == "constant" else ():
        if tensor.has_data and "int" in str(tensor.dtype) and (tensor.size or 0) <= _LARGEST_CONSTANT:
            try:
                return [int(value) for value in tensor.numpy().flat]
            except ModelError as error:
                raise UnknownShapeError(str(error)) from None
    raise UnknownShapeError(f"its input {index + 1} is not a constant with known values")


def _reduce(node: Node) -> Outcome:
    first = 0 if node.get("startFromZero") else 1
    axes = [axis - first if axis >= 0 else axis for axis in _constant(node, 1)]
    return Outcome([movement.reduce(input_shape(node), axes, bool(node.get("keepDims") or node.get("keepDim")))])


def _prod(node: Node) -> Outcome:
    return Outcome([movement.reduce(input_shape(node), [number(node, "axis") - 1], bool(node.get("keepDim")))])


def _argmax(node: Node) -> Outcome:
    return Outcome([movement.reduce(input_shape(node), _constant(node, 1), keep_dims=False)], dtypes=["int32"])


def _shape(node: Node) -> Outcome:
    shape = input_shape(node)
    return Outcome([(None if shape is None else len(shape),)], dtypes=["int32"])


def _pad(node: Node) -> Outcome:
    amounts = _constant(node, 1)
    return Outcome([movement.pad(input_shape(node), list(zip(amounts[::2], amounts[1::2], strict=True)))])


def _slice(node: Node) -> Outcome:
    begins, sizes = numbers(node, "begin"), numbers(node, "size")
    ranges = zip(with_rank(input_shape(node), len(sizes)), begins, sizes, strict=True)
    return Outcome([tuple(total((dim, -begin)) if size == -1 else size for dim, begin, size in ranges)])


def _split_and_select(node: Node) -> Outcome:
    shape = input_shape(node)
    if shape is None:
        return Outcome([None])
    axis = axis_of(number(node, "dimension"), len(shape))
    return Outcome([replace_dim(shape, axis, quotient(shape[axis], number(node, "numSplit")))])


def _convolution(node: Node) -> Outcome:
    """The filter is the second input: h, w, input and output channels."""
    image, kernel = Image(node), with_rank(input_shape(node, 1), 4)
    if not image.axes.endswith("c"):
        raise UnknownShapeError("the order of its filter's axes is known only for NHWC")
    windows = []
    for axis, length in zip("HW", kernel[:2], strict=True):
        if not isinstance(length, int):
            raise UnknownShapeError("the size of its filter is not known")
        pad, stride = number(node, f"pad{axis}"), number(node, f"stride{axis}")
        windows.append(Window(length, stride, same="upper") if pad == -1 else Window(length, stride, 1, pad, pad))
    sizes = window_outputs(image.sizes, windows)
    outputs = product(kernel[2:]) if OperatorExtra.of(node.operator).depthwise else kernel[3]
    return Outcome([image.shaped(outputs, sizes)], window_macs(kernel, (*image.batch, *sizes)), axes=image.axes)


def _deconvolution(node: Node) -> Outcome:
    """Its inputs: the output's sizes, the filter and the image."""
    batch, *sample = with_rank(input_shape(node, 2), 4)
    positions = (batch, *(sample[:2] if is_channels_last(node) else sample[1:]))
    return Outcome([with_rank(tuple(_constant(node, 0)), 4)], window_macs(input_shape(node, 1), positions))


def _pool(node: Node) -> Outcome:
    """Kernel and strides have a number for each axis of the input."""
    image = Image(node)
    spatial = slice(1, 3) if is_channels_last(node) else slice(2, 4)
    pairs = zip(numbers(node, "ksize")[spatial], numbers(node, "strides")[spatial], strict=True)
    windows = [Window(*pair, same="upper" if node.get("padding") == "SAME" else None) for pair in pairs]
    return Outcome([image.shaped(image.channels, window_outputs(image.sizes, windows))], axes=image.axes)


def _strided_slice(node: Node) -> Outcome:
    if not node.get("startFromZero"):
        raise UnknownShapeError("its ranges are known only where they start from zero")
    ranges = list(zip(*(_constant(node, index) for index in (1, 2, 3)), strict=True))
    masks = {mask: number(node, name) for mask, name in _MASKS.items()}
    return Outcome([movement.strided_slice(input_shape(node), ranges, **masks)])


def _one_hot(node: Node) -> Outcome:
    shape = input_shape(node)
    if shape is None:
        return Outcome([None])
    axis = axis_index(number(node, "axis", fallback=0), len(shape) + 1)
    return Outcome([(*shape[:axis], _constant(node, 1)[0], *shape[axis:])], dtypes=[node.inputs[2].current_dtype])


def _top_k(node: Node) -> Outcome:
    shape = input_shape(node)
    top = shape and replace_dim(shape, axis_of(number(node, "dim"), len(shape)), number(node, "k"))
    return Outcome([top, top], dtypes=[node.inputs[0].current_dtype, "int32"])


def _gather(node: Node) -> Outcome:
    return Outcome([movement.gather(input_shape(node), input_shape(node, 1), number(node, "dim") - 1)])


def _select(node: Node) -> Outcome:
    """One condition picks a whole value, so only what both have in common is certain."""
    first, second = input_shape(node, 1), input_shape(node, 2)
    if first != second:
        raise UnknownShapeError("it depends on the condition")
    return Outcome([first], dtypes=[node.inputs[1].current_dtype])


def _reshape(node: Node) -> Outcome:
    target = _constant(node, 1) if len(node.inputs) > 1 else numbers(node, "shape")
    return Outcome([reshape_copying_zeros(input_shape(node), target)])


RULES: Mapping[str, Rule] = {
    "tf_reduce": _reduce,
    "tf_prod": _prod,
    "tf_argmax": _argmax,
    "tf_shape": _shape,
    "tf_pad": _pad,
    "tf_slice": _slice,
    "tf_split": _split_and_select,
    "tf_convolution": _convolution,
    "tf_deconvolution": _deconvolution,
    "tf_pool": _pool,
    "tf_strided_slice": _strided_slice,
    "tf_one_hot": _one_hot,
    "tf_top_k": _top_k,
    "tf_gather": _gather,
    "tf_select": _select,
    "onnx_reshape": _reshape,
    "tf_tile": lambda node: Outcome([movement.tile(input_shape(node), _constant(node, 1))]),
    "tf_fill": lambda node: Outcome([tuple(_constant(node, 0))], dtypes=[node.inputs[-1].current_dtype]),
    "tf_rank": lambda node: Outcome([()], dtypes=["int32"]),
    "tf_cast": lambda node: Outcome([input_shape(node)], dtypes=[None]),
}
TRAITS: Mapping[str, Callable[[Node], Traits]] = {}
