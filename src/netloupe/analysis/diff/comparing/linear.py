"""Comparing the weights of two convolutions or dense layers, with the affine operations around them folded in."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from netloupe import ops
from netloupe.analysis.diff.comparing.affine import ONE, ZERO, Affine, affine_of_run, plus, times
from netloupe.analysis.diff.comparing.groups import Findings
from netloupe.analysis.diff.comparing.weights import compare_constants
from netloupe.analysis.diff.graph.kernels import kernel_by_output
from netloupe.analysis.diff.graph.vertices import Vertex
from netloupe.analysis.diff.numbers.constants import Constant
from netloupe.analysis.diff.result import IncomparableError

_EXACT = 100.0
"""The ratio in decibels above which weights differ only by the arithmetic of folding."""


class Folded(NamedTuple):
    """One side: a vertex with a kernel, and the affine vertices that are folded into it."""

    vertex: Vertex
    after: Sequence[Vertex] = ()
    before: Affine = Affine()
    """An affine function applied to the vertex's input, in the input's layout."""
    last: Affine = Affine()
    """A scalar affine function, applied last, that the other model has folded in from a later operation."""


class Columns(NamedTuple):
    """How to bring the columns of the right's kernel into the left's order: split them into `sizes`, and transpose."""

    sizes: Sequence[int]
    order: Sequence[int]


def compare_linear(left: Folded, right: Folded, columns: Columns | None = None) -> Findings:
    found = Findings()
    try:
        if _is_plain(left) and _is_plain(right) and columns is None and _is_stored_alike(left.vertex, right.vertex):
            kernels, biases = (left.vertex.kernel, right.vertex.kernel), (_bias(left.vertex), _bias(right.vertex))
        else:
            (ours, our_bias), (theirs, their_bias) = folded_weights(left), folded_weights(right)
            if ours.size == theirs.size and ours.sizes[0] == theirs.sizes[0]:
                theirs = _reordered(theirs, columns).reshaped(ours.sizes)
            kernels, biases = (ours, theirs), (our_bias, their_bias)
        compare_constants(found, "weight", *kernels)
        if found.changes and kernels[0] and kernels[1] and kernels[0].size != kernels[1].size:
            return found
        if biases[0] is not biases[1]:
            if ZERO in biases and not all(bias.has_values for bias in biases) and _is_plain(left) and _is_plain(right):
                compare_constants(found, "bias", *(None if bias is ZERO else bias for bias in biases))
            else:
                found.add(_compare_biases(left, right, _flat(biases[0]), _flat(biases[1])))
    except IncomparableError as reason:
        found.unchecked.setdefault("weights", str(reason))
    return found


def _compare_biases(left: Folded, right: Folded, ours: Constant, theirs: Constant) -> Findings:
    """Compares two biases. If a kernel was rounded to a narrow float, its bias need not be more exact than that."""
    found = Findings()
    compare_constants(found, "bias", ours, theirs, broadcasts=True)
    types = {stored_type(left.vertex), stored_type(right.vertex)} if found.changes else set()
    if len(types) > 1 and found.weights and not types.isdisjoint(("float16", "bfloat16")):
        from netloupe.analysis.diff.numbers.distance import bias_allowance
        from netloupe.analysis.diff.numbers.storage import precision

        found, allowance = Findings(), bias_allowance(folded_weights(left)[0], ours, max(map(precision, types)))
        compare_constants(found, "bias", ours, theirs, broadcasts=True, allowance=allowance)
    return found


def stored_type(vertex: Vertex) -> str | None:
    """The element type in which a vertex's kernel is stored."""
    tensor = vertex.kernel and vertex.kernel.main_tensor
    return tensor.dtype if tensor else None


def has_swapped_height_and_width(left: Folded, right: Folded, sizes: Sequence[int], columns: Columns | None) -> bool:
    """Whether the kernels match once height and width (`sizes`) are swapped, as column-major MATLAB saves them."""
    found = Findings()
    try:
        ours, theirs = folded_weights(left)[0], _reordered(folded_weights(right)[0], columns)
        swapped = ours.reshaped([(ours.size or 0) // math.prod(sizes), *sizes]).transposed([0, 2, 1])
        compare_constants(found, "weight", swapped, theirs.reshaped(swapped.sizes))
    except IncomparableError:
        return False
    return found.is_equal


def has_bias(vertex: Vertex) -> bool:
    return len(vertex.operands) > 2 and vertex.operands[2] is not None


def _is_plain(side: Folded) -> bool:
    return not side.after and side.before == side.last == Affine()


def _is_stored_alike(left: Vertex, right: Vertex) -> bool:
    layouts = getattr(left.op, "kernel_layout", ""), getattr(right.op, "kernel_layout", "")
    return type(left.op) is type(right.op) and layouts[0] == layouts[1]


def _flat(bias: Constant) -> Constant:
    return bias if bias.size is None or bias is ZERO else bias.reshaped([bias.size])


def _bias(vertex: Vertex) -> Constant:
    bias = vertex.operands[2] if has_bias(vertex) else ZERO
    if not isinstance(bias, Constant):
        raise IncomparableError("the bias is computed while the model runs")
    return bias


def _reordered(kernel: Constant, columns: Columns | None) -> Constant:
    if columns is None:
        return kernel
    return kernel.reshaped([kernel.sizes[0], *columns.sizes]).transposed([0, *(1 + axis for axis in columns.order)])


def _per_channel(constant: Constant, vertex: Vertex, rank: int) -> Constant:
    """Flattens a constant that broadcasts against an image to one value a channel. It must not vary with position."""
    layout = getattr(vertex.op, "layout", "")
    axis, sizes = layout.index("c") - rank if layout else -1, constant.sizes
    if constant.size != 1 and (len(sizes) < -axis or sizes[axis] != constant.size):
        raise IncomparableError("a scale or a bias varies with the position")
    return _flat(constant) if constant is not ONE else ONE


def _by_input(vector: Constant, vertex: Vertex, kernel: Constant) -> Constant:
    """Reshapes a vector with a value for each input channel so that it broadcasts against the kernel."""
    groups, (outputs, inputs, *window) = getattr(vertex.op, "groups", 1), kernel.sizes
    if vector.size == 1 or groups == 1:
        return vector if vector.size == 1 else vector.along(1, len(kernel.sizes))
    each = vector.reshaped([groups, 1, inputs]).expanded([groups, outputs // groups, inputs])
    return each.reshaped([outputs, inputs, *[1] * len(window)])


def folded_weights(side: Folded) -> tuple[Constant, Constant]:
    """The kernel, with output channels first, and the bias, after folding in the side's affine operations."""
    vertex = side.vertex
    kernel, bias = kernel_by_output(vertex), _flat(_bias(vertex))
    rank, kernel_rank = len(vertex.outputs[0].shape or ()), len(kernel.sizes)
    if side.before != Affine():
        scale, shift = (_by_input(_per_channel(part, vertex, rank), vertex, kernel) for part in side.before)
        if shift is not ZERO:
            windows = getattr(vertex.op, "windows", ())
            if isinstance(vertex.op, ops.ConvTranspose) or any(w.pad_before or w.pad_after or w.same for w in windows):
                raise IncomparableError("a shift before a padded window can't be folded")
            summed = ops.Reduce("sum", tuple(range(1, kernel_rank)))
            shifts = times(kernel, shift)
            bias = plus(bias, shifts.moved(summed, kernel.sizes[:1]))
        kernel = times(kernel, scale)
    if side.after:
        run = affine_of_run(side.after, side.after[0].edges[0].moves)
        scale, shift = (_per_channel(part, vertex, rank) for part in run)
        kernel = kernel if scale is ONE else times(kernel, scale.along(0, kernel_rank))
        bias = plus(times(bias, scale), shift)
    return times(kernel, side.last.scale), plus(times(bias, side.last.scale), side.last.shift)


def closeness(found: Findings) -> float:
    """Scores a way of folding: the sum of the weights' signal-to-noise ratios, in decibels."""
    ratios = [min(each.snr, _EXACT) for each in found.weights]
    # A bias of zeros has no signal.
    total = sum(ratio if ratio > -_EXACT else -_EXACT for ratio in ratios) + _EXACT * (2 - len(ratios))
    return total if ratios and not found.unchecked else -math.inf


def kernel_snr(found: Findings) -> float:
    snr = found.weights[0].snr if found.weights and not found.unchecked else math.nan
    return -math.inf if math.isnan(snr) else snr
