"""Comparing the weights of matched layers, allowing for how they are stored."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from netloupe.analysis.diff.kernels import (
    LINEAR_FAMILIES,
    fold,
    main_weight,
    with_height_and_width_swapped,
)
from netloupe.analysis.diff.result import Change, IncomparableError, WeightComparison
from netloupe.analysis.diff.vertex import Vertex, is_vector
from netloupe.catalog import kinds
from netloupe.errors import ModelError
from netloupe.model import Tensor, format_shape
from netloupe.model.dtypes import is_float

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

# Relative to a tensor's largest value: about one step of each type there.
_FLOAT_TOLERANCES = {"float64": 1e-12, "float32": 2e-7, "float16": 1e-3, "bfloat16": 8e-3}
_TINY_FLOAT_TOLERANCE = 0.25
_FOLDING_TOLERANCE = 2e-5
_LEAST_NORMAL_FLOAT16 = 2.0**-14
_NO_VALUES = "there are no values on one side or both"


class WeightReport(NamedTuple):
    comparisons: Sequence[WeightComparison] = ()
    size_changes: Sequence[Change] = ()
    uncompared: str = ""
    cause: str = ""
    """What has happened to the kernel, where that can be told."""

    @property
    def is_equal(self) -> bool:
        """Whether values were compared, and all agree."""
        return bool(self.comparisons) and not self.changes()

    def changes(self) -> list[Change]:
        changed = [entry for entry in self.comparisons if entry.is_changed]
        return [*self.size_changes, *(_as_change(e, self.cause if e.name == "weight" else "") for e in changed)]


def _as_change(entry: WeightComparison, cause: str) -> Change:
    detail = f"differs by up to {entry.max_difference:.3g}, where storage explains {entry.tolerance:.2g}"
    noise = f"; signal to noise {entry.snr:.1f} dB" if math.isfinite(entry.snr) else ""
    return Change("weights", entry.name, entry.left_dtype, entry.right_dtype, detail + noise + (cause and f"; {cause}"))


def compare_weights(left: Sequence[Vertex], right: Sequence[Vertex], is_converted: bool) -> WeightReport:
    """Each side is a layer and the affine layers that are folded into it."""
    ours, theirs = ([tensor for vertex in chain for tensor in vertex.weights] for chain in (left, right))
    first, second = left[0], right[0]
    if is_converted and first.node and first.node.subgraphs:
        return WeightReport(uncompared="subgraphs are not compared across a conversion")
    if not ours and not theirs and not first.family == second.family == "affine":
        return WeightReport()
    is_one_operator = first.node and second.node and first.node.op == second.node.op and len(left) == len(right) == 1
    if is_one_operator and not is_converted:
        return compare_tensors(ours, theirs)
    families = {first.family, second.family}
    if families <= set(LINEAR_FAMILIES) or families == {"affine"}:
        return _compare_folded(left, right, max(_FOLDING_TOLERANCE, _tolerance([*ours, *theirs])))
    ours, theirs = ([t for t in tensors if t.role not in ("shape", "quantization")] for tensors in (ours, theirs))
    if not ours or not theirs:  # what one format holds in a constant, another holds in an attribute
        return WeightReport()
    is_plain = first.family not in kinds.PRODUCTS and len(ours) == len(theirs)
    if is_plain and (all(map(is_vector, (*ours, *theirs))) or [t.shape for t in ours] == [t.shape for t in theirs]):
        pairs = zip(*(sorted(side, key=lambda tensor: tensor.role == "bias") for side in (ours, theirs)), strict=True)
        return _compare_pairs(list(pairs), _tolerance([*ours, *theirs]), by_size=True)
    return WeightReport(uncompared="the two formats arrange them differently")


def compare_tensors(ours: Sequence[Tensor], theirs: Sequence[Tensor]) -> WeightReport:
    """The weights of one operator in one format, role by role."""
    by_role: defaultdict[str, tuple[list[Tensor], list[Tensor]]] = defaultdict(lambda: ([], []))
    for side, tensors in enumerate((ours, theirs)):
        for tensor in tensors:
            by_role[tensor.role][side].append(tensor)
    scales = by_role.pop("quantization", ([], []))
    pairs = [pair for sides in by_role.values() for pair in zip(*sides, strict=False)]
    if [tensor.shape for tensor in scales[0]] == [tensor.shape for tensor in scales[1]]:
        pairs += zip(*scales, strict=True)
    report = _compare_pairs(pairs, _tolerance([*ours, *theirs]))
    lone = [
        Change("weights", tensor.label, *(("none", shape) if side else (shape, "none")))
        for sides in by_role.values()
        for side in (0, 1)
        for tensor in sides[side][len(sides[1 - side]) :]
        for shape in [format_shape(tensor.shape)]
    ]
    return report._replace(size_changes=[*report.size_changes, *lone])


def _compare_pairs(pairs: Sequence[tuple[Tensor, Tensor]], tolerance: float, by_size: bool = False) -> WeightReport:
    comparisons, size_changes, uncompared = [], [], ""
    for a, b in pairs:
        if a.size is None or b.size is None:
            uncompared = _NO_VALUES
        elif a.size != b.size or (not by_size and _trimmed(a) != _trimmed(b)):
            size_changes.append(Change("weights", a.label, format_shape(a.shape), format_shape(b.shape)))
        elif not a.has_data or not b.has_data:
            uncompared = _NO_VALUES
        else:
            try:
                chunks = zip(a.chunks(real=True), b.chunks(real=True), strict=True)
                exact = not is_float(a.dtype) and not is_float(b.dtype) and not _tolerance([a, b])
                comparisons.append(_measure(a.label, a.dtype, b.dtype, chunks, 0.0 if exact else tolerance))
            except ModelError as error:
                uncompared = str(error)
    return WeightReport(comparisons, size_changes, uncompared)


def _trimmed(tensor: Tensor) -> list[object]:
    return [dim for dim in tensor.shape or () if dim != 1]


def _compare_folded(left: Sequence[Vertex], right: Sequence[Vertex], tolerance: float) -> WeightReport:
    import numpy as np

    is_affine = left[0].family == "affine"
    a, b = (next(iter(c[0].weights), None) if is_affine else main_weight(c[0]) for c in (left, right))
    resized = [Change("weights", "weight", format_shape(a.shape), format_shape(b.shape))] if a and b else []
    if a and b and not is_affine and a.size is not None and b.size is not None and a.size != b.size:
        return WeightReport(size_changes=resized)
    try:
        ours, theirs = fold(left), fold(right)
        kernels, biases = np.broadcast_arrays(ours.kernel, theirs.kernel), np.broadcast_arrays(ours.bias, theirs.bias)
    except IncomparableError as reason:
        return WeightReport(uncompared=str(reason))
    except ValueError:
        return WeightReport(size_changes=resized)
    dtypes = a.dtype if a else "float32", b.dtype if b else "float32"
    comparisons = [
        _measure("scale" if is_affine else "weight", *dtypes, zip(*map(_blocks, kernels), strict=True), tolerance)
    ]
    if biases[0].any() or biases[1].any():
        bias_dtypes = (_bias_dtype(chain) for chain in (left, right))
        comparisons.append(_measure("bias", next(bias_dtypes), next(bias_dtypes), [(biases[0], biases[1])], tolerance))
    swapped = with_height_and_width_swapped(left[0], kernels[0]) if comparisons[0].is_changed else None
    is_swapped = swapped is not None and not _measure("", None, None, [(swapped, kernels[1])], tolerance).is_changed
    cause = "its height and width are swapped" if is_swapped else ""
    if comparisons[0].is_changed and "float16" in dtypes and comparisons[0].max_difference <= _LEAST_NORMAL_FLOAT16:
        cause = "its smallest values are below the range of float16"
    return WeightReport(comparisons, cause=cause)


def _blocks(kernel: Array) -> list[Array]:
    rows = max(1, 2**20 // max(1, kernel.shape[1]))
    return [kernel[start : start + rows] for start in range(0, len(kernel), rows)]


def _bias_dtype(chain: Sequence[Vertex]) -> str | None:
    return next((t.dtype for vertex in chain for t in vertex.weights if t.role == "bias"), "float32")


def _tolerance(tensors: Iterable[Tensor]) -> float:
    """That of the coarsest type among them."""
    return max((_storage_tolerance(tensor) for tensor in tensors if tensor.role != "quantization"), default=0.0)


def _storage_tolerance(tensor: Tensor) -> float:
    dtype = tensor.dtype or "float32"
    if tensor.quantization:
        bits = tensor.quantization.bits
    elif is_float(dtype):
        return _FLOAT_TOLERANCES.get(dtype, _TINY_FLOAT_TOLERANCE)
    else:
        return 0.0
    return max(1 / max(1, 2 ** (min(bits, 64) - 1) - 1), _FLOAT_TOLERANCES["float32"])


def _measure(
    name: str, left_dtype: str | None, right_dtype: str | None, chunks: Iterable[tuple[Array, Array]], tolerance: float
) -> WeightComparison:
    import numpy as np

    peak = largest = signal = noise = 0.0
    with np.errstate(all="ignore"):
        for a, b in chunks:
            if a.dtype.kind in "OSU" or b.dtype.kind in "OSU":
                largest = largest if a.tolist() == b.tolist() else math.inf
                continue
            wide = np.complex128 if "c" in (a.dtype.kind, b.dtype.kind) else np.float64
            ours, theirs = a.astype(wide), b.astype(wide)
            distance = np.abs(ours - theirs)
            if not np.isfinite(distance).all():
                alike = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
                distance = np.where(alike, 0.0, np.where(np.isfinite(distance), distance, np.inf))
                ours, theirs = (np.where(np.isfinite(side), side, 0) for side in (ours, theirs))
            sizes = np.abs(ours)
            peak = max(peak, float(sizes.max(initial=0)), float(np.abs(theirs).max(initial=0)))
            largest = max(largest, float(distance.max(initial=0)))
            signal, noise = signal + float(np.square(sizes).sum()), noise + float(np.square(distance).sum())
        snr = math.inf if not largest else float(10 * np.log10(np.divide(signal, noise)))
    return WeightComparison(name, left_dtype or "?", right_dtype or "?", largest, snr, tolerance * peak)
