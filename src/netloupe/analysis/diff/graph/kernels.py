"""The kernels of convolutions and dense layers, in one order of axes for all formats."""

from __future__ import annotations

from netloupe import ops
from netloupe.analysis.diff.graph.vertices import Vertex
from netloupe.analysis.diff.numbers.constants import Constant, number
from netloupe.analysis.diff.result import IncomparableError
from netloupe.ops.shapes import spatial_indices


def kernel_by_output(vertex: Vertex) -> Constant:
    """A vertex's kernel with its axes in the order: output channel, input channel in a group, depth, height, width."""
    op, kernel = vertex.op, vertex.kernel
    if kernel is None or not isinstance(op, ops.Conv | ops.ConvTranspose | ops.Dense):
        raise IncomparableError("the kernel is computed while the model runs")
    layout = op.kernel_layout
    if len(kernel.sizes) != len(layout):
        raise IncomparableError("the kernel does not fit its layer")
    if not isinstance(op, ops.ConvTranspose):
        return kernel.transposed([layout.index("o"), layout.index("i"), *spatial_indices(layout)])
    kernel = kernel.transposed([layout.index("i"), layout.index("o"), *spatial_indices(layout)])
    inputs, each, *window = kernel.sizes
    grouped = kernel.reshaped([op.groups, inputs // max(op.groups, 1), each, *window])
    swapped = grouped.transposed([0, 2, 1, *range(3, 3 + len(window))])
    return swapped.reshaped([op.groups * each, inputs // op.groups, *window])


def bias_vector(vertex: Vertex, count: int) -> Constant:
    """A vertex's bias as a vector of `count` values. A scalar bias is repeated, and a missing one is zeros."""
    bias = vertex.operands[2] or number(0.0)
    if not isinstance(bias, Constant):
        raise IncomparableError
    return bias.reshaped(()).expanded([count]) if bias.size == 1 else bias.reshaped([count])
