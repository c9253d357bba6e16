"""Shapes and MACs of the operators that have windows or weights."""

from __future__ import annotations

from collections.abc import Mapping

from netloupe.formats.operands import matrix_elements
from netloupe.formats.tflite.catalog import OperatorExtra
from netloupe.formats.tflite.shapes.contents import operand
from netloupe.model import Dim, Node, Shape, format_shape
from netloupe.model.shape import element_count
from netloupe.rules import Outcome, Rule, ShapeError, UnknownShapeError
from netloupe.rules.channels_last import channel_problem, image_axes, slide
from netloupe.rules.dense import matmul
from netloupe.rules.dims import input_shape, per_group, product, total, with_rank
from netloupe.rules.window import Window, window_macs


def _windows(node: Node, kernel: Mapping[str, Dim]) -> list[Window]:
    windows = []
    for axis, size in kernel.items():
        if not isinstance(size, int):
            raise UnknownShapeError("the size of its kernel is not known")
        stride, dilation = node.get(f"stride_{axis}"), node.get(f"dilation_{axis}_factor", 1)
        windows.append(Window(size, stride, dilation, same="upper" if node.label("padding") == "SAME" else None))
    return windows


def kernel_of(node: Node) -> dict[str, Dim]:
    """The weight's dimensions by the letters that its port gives them."""
    port = node.operator.input_port(1) if node.operator else None
    axes = port.axes if port else ""
    return dict(zip(axes, with_rank(input_shape(node, 1), len(axes)), strict=True))


def kernel_windows(node: Node) -> list[Window]:
    return _windows(node, {axis: size for axis, size in kernel_of(node).items() if axis in "dhw"})


def groups_of(node: Node) -> int | None:
    """No option states them: they are what the input has more channels than the kernel."""
    channels, taken = (input_shape(node) or (None,))[-1], kernel_of(node)["i"]
    return channels // taken if isinstance(channels, int) and isinstance(taken, int) else None


def _convolution(node: Node) -> Outcome:
    kernel = kernel_of(node)
    *positions, channels = slide(input_shape(node), kernel_windows(node))
    weight, groups = tuple(kernel.values()), groups_of(node)
    problem = None
    if groups is not None:
        if not groups or channels != product((groups, kernel["i"])):
            problem = channel_problem(channels, kernel["i"], weight)
        else:
            per_group(kernel["o"], groups, "output channels")
    macs = None if problem else window_macs(weight, positions)
    return Outcome([(*positions, kernel["o"])], macs, axes=image_axes(len(weight)), problem=problem)


def _deconvolution(node: Node) -> Outcome:
    kernel = kernel_of(node)
    weight = tuple(kernel.values())
    *positions, channels = with_rank(input_shape(node, 2), len(weight))
    shape = (*with_rank(operand(node, 0), len(weight))[:-1], kernel["o"])
    problem = channel_problem(channels, kernel["i"], weight)
    return Outcome([shape], window_macs(weight, positions), axes=image_axes(len(weight)), problem=problem)


def pool_windows(node: Node) -> list[Window]:
    return _windows(node, {"h": node.get("filter_height"), "w": node.get("filter_width")})


def _dense(node: Node) -> Outcome:
    made, taken = weight = with_rank(input_shape(node, 1), 2)
    shape = input_shape(node)
    size = element_count(shape)
    rows: Dim = shape[0] if shape and element_count(shape[1:]) == taken else None
    if taken == 0:
        raise ShapeError(f"its weight of {format_shape(weight)} takes empty rows", "weight-shape")
    if size is not None and isinstance(taken, int):
        rows, rest = divmod(size, taken)
        if rest:
            message = f"its weight of {format_shape(weight)} takes rows of {taken}, but it gets {format_shape(shape)}"
            raise ShapeError(message, "weight-shape")
    if not node.get("keep_num_dims"):
        return Outcome([(rows, made)], element_count((rows, *weight)))
    problem = channel_problem(shape[-1], taken, weight) if shape else None
    return Outcome([shape and (*shape[:-1], made)], element_count((rows, *weight)), problem=problem)


def _matmul(node: Node) -> Outcome:
    shape, macs = matmul(input_shape(node), input_shape(node, 1), node.get("adj_x"), node.get("adj_y"))
    return Outcome([shape], macs)


def _recurrent(node: Node) -> Outcome:
    """The catalogue names a recurrent matrix of each direction, whose columns are that direction's outputs."""
    if node.label("kernel_type") == "BASIC":
        return _basic_lstm(node)
    ports = OperatorExtra.of(node.operator).recurrent_matrices
    widths = [with_rank(input_shape(node, port), 2)[1] for port in ports]
    if node.get("merge_outputs"):
        widths = [total(widths)]
    shape = input_shape(node)
    if not shape or not ports:
        return Outcome([None])
    shapes: list[Shape | None] = [(*shape[:-1], width) for width in widths]
    return Outcome(shapes, element_count((*shape[:-1], matrix_elements(node))))


def _basic_lstm(node: Node) -> Outcome:
    """One matrix serves all four gates. Its outputs: activation, state, joined input and gates."""
    batch = with_rank(input_shape(node), 2)[0]
    gates, joined = with_rank(input_shape(node, 2), 2)
    state = (batch, per_group(gates, 4, "gate rows"))
    return Outcome([state, state, (batch, joined), (batch, gates)], element_count((batch, gates, joined)))


def _svdf(node: Node) -> Outcome:
    batch = with_rank(input_shape(node), 2)[0]
    filters, features = with_rank(input_shape(node, 1), 2)
    macs = element_count((batch, filters, total((features, with_rank(input_shape(node, 2), 2)[1]))))
    return Outcome([(batch, per_group(filters, node.get("rank"), "filters"))], macs)


RULES: Mapping[str, Rule] = {
    "convolution": _convolution,
    "deconvolution": _deconvolution,
    "pool": lambda node: Outcome([slide(input_shape(node), pool_windows(node))], axes="nhwc"),
    "dense": _dense,
    "batch_matmul": _matmul,
    "recurrent": _recurrent,
    "svdf": _svdf,
}
