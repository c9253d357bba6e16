"""Shapes and MACs of the StableHLO operators, whose settings are options rather than inputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from netloupe.formats.tflite.shapes.contents import known_operand
from netloupe.model import Dim, Node, Shape
from netloupe.model.shape import element_count
from netloupe.rules import Outcome, Rule, UnknownShapeError, movement
from netloupe.rules.dims import input_shape, quotient, with_rank
from netloupe.rules.reshape import permute
from netloupe.rules.window import Window, window_macs, window_output


def _ranked(node: Node, index: int = 0) -> Shape:
    shape = input_shape(node, index)
    if shape is None:
        raise UnknownShapeError(f"the rank of {node.inputs[index].name} is not known")
    return shape


def _spread(size: Dim, gap: int) -> Dim:
    """An axis with `gap` new elements between each two."""
    return size + max(size - 1, 0) * gap if isinstance(size, int) else None


def _slid(node: Node, sizes: Sequence[Dim], kernel: Sequence[Dim], input_gaps: str, kernel_gaps: str) -> Shape:
    ones = [1] * len(sizes)
    strides, padding = node.get("window_strides") or ones, node.get("padding") or [0, 0] * len(sizes)
    spreads, dilations = node.get(input_gaps) or ones, node.get(kernel_gaps) or ones
    return tuple(
        window_output(
            _spread(size, spreads[i] - 1), Window(reach, strides[i], dilations[i], *padding[2 * i : 2 * i + 2])
        )
        if isinstance(reach, int)
        else None
        for i, (size, reach) in enumerate(zip(sizes, kernel, strict=True))
    )


def _convolution(node: Node) -> Outcome:
    shape, weight, get = _ranked(node), _ranked(node, 1), node.get
    sizes = [shape[axis] for axis in get("input_spatial_dimensions", [])]
    kernel = [weight[axis] for axis in get("kernel_spatial_dimensions", [])]
    positions = _slid(node, sizes, kernel, "lhs_dilation", "rhs_dilation")
    batch = quotient(shape[get("input_batch_dimension")], get("batch_group_count") or 1)
    dims = dict(zip(get("output_spatial_dimensions", []), positions, strict=True))
    dims[get("output_batch_dimension")] = batch
    dims[get("output_feature_dimension")] = weight[get("kernel_output_feature_dimension")]
    is_transposed = any(step > 1 for step in get("lhs_dilation", []))
    macs = window_macs(weight, (batch, *(sizes if is_transposed else positions)))
    return Outcome([tuple(dims[axis] for axis in range(len(shape)))], macs)


def _reduce_window(node: Node) -> Outcome:
    shape = _slid(node, _ranked(node), node.get("window_dimensions"), "base_dilations", "window_dilations")
    return Outcome([shape] * len(node.outputs))


def _reduce_window_by_operands(node: Node) -> Outcome:
    windows = map(Window, known_operand(node, 2), known_operand(node, 3), known_operand(node, 4))
    return Outcome([tuple(map(window_output, _ranked(node), windows))])


def _dot(node: Node) -> Outcome:
    def parts(shape: Shape, side: str) -> tuple[list[Dim], list[Dim], list[Dim]]:
        batch, summed = node.get(f"{side}_batching_dimensions", []), node.get(f"{side}_contracting_dimensions", [])
        free = [dim for axis, dim in enumerate(shape) if axis not in batch and axis not in summed]
        return [shape[axis] for axis in batch], free, [shape[axis] for axis in summed]

    (batch, rows, summed), (_, columns, _) = parts(_ranked(node), "lhs"), parts(_ranked(node, 1), "rhs")
    return Outcome([(*batch, *rows, *columns)], element_count((*batch, *rows, *columns, *summed)))


def _slice(node: Node) -> Outcome:
    ranges = zip(node.get("start_indices"), node.get("limit_indices"), node.get("strides"), strict=True)
    return Outcome([tuple(len(range(*bounds)) for bounds in ranges)])


def _pad(node: Node) -> Outcome:
    gaps = node.get("interior_padding")
    spread = tuple(map(_spread, with_rank(input_shape(node), len(gaps)), gaps))
    edges = zip(node.get("edge_padding_low"), node.get("edge_padding_high"), strict=True)
    return Outcome([movement.pad(spread, list(edges))])


def _gather(node: Node) -> Outcome:
    collapsed, offset_axes = set(node.get("collapsed_slice_dims", [])), set(node.get("offset_dims", []))
    sliced = [size for axis, size in enumerate(node.get("slice_sizes")) if axis not in collapsed]
    batch = [dim for axis, dim in enumerate(_ranked(node, 1)) if axis != node.get("index_vector_dim")]
    rank = len(sliced) + len(batch)
    return Outcome([tuple((sliced if axis in offset_axes else batch).pop(0) for axis in range(rank))])


def _reduce(node: Node) -> Outcome:
    return Outcome([movement.reduce(input_shape(node), node.get("dimensions", []), False)] * len(node.outputs))


RULES: Mapping[str, Rule] = {
    "hlo_convolution": _convolution,
    "hlo_reduce_window": _reduce_window,
    "reduce_window": _reduce_window_by_operands,
    "hlo_dot": _dot,
    "hlo_slice": _slice,
    "hlo_pad": _pad,
    "hlo_gather": _gather,
    "hlo_reduce": _reduce,
    "hlo_dynamic_slice": lambda node: Outcome([tuple(node.get("slice_sizes"))]),
    "hlo_transpose": lambda node: Outcome([permute(input_shape(node), node.get("permutation", []))]),
}
