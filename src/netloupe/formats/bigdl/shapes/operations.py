"""Operations imported from TensorFlow. Their axes and sizes arrive as further inputs, from constants."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from netloupe.errors import ModelError
from netloupe.formats.bigdl.shapes.settings import Image, axis_of, number, numbers
from netloupe.model import Node
from netloupe.rules import Outcome, Rule, Traits, UnknownShapeError, movement
from netloupe.rules.dims import input_shape, product, quotient, replace_dim, total, with_rank
from netloupe.rules.window import Window, window_macs, window_outputs

_LARGEST_CONSTANT = 128


def _constant(node: Node, index: int) -> list[int]:
    input_shape(node, index)
    producer = node.inputs[index].producer
    for tensor in (producer.current_weights or ()) if producer and producer.kind == "constant" else ():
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
    outputs = product(kernel[2:]) if node.operator and node.operator.extra.get("depthwise") else kernel[3]
    return Outcome([image.shaped(outputs, sizes)], window_macs(kernel, (*image.batch, *sizes)), axes=image.axes)


RULES: Mapping[str, Rule] = {
    "tf_reduce": _reduce,
    "tf_prod": _prod,
    "tf_argmax": _argmax,
    "tf_shape": _shape,
    "tf_pad": _pad,
    "tf_slice": _slice,
    "tf_split": _split_and_select,
    "tf_convolution": _convolution,
    "tf_tile": lambda node: Outcome([movement.tile(input_shape(node), _constant(node, 1))]),
    "tf_fill": lambda node: Outcome([tuple(_constant(node, 0))], dtypes=[node.inputs[-1].current_dtype]),
    "tf_rank": lambda node: Outcome([()], dtypes=["int32"]),
    "tf_cast": lambda node: Outcome([input_shape(node)], dtypes=[None]),
}
TRAITS: Mapping[str, Callable[[Node], Traits]] = {}
