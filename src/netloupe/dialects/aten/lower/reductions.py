"""Reductions, running sums, sorting and searching."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from netloupe import limits
from netloupe.dialects.aten import arithmetic, formulas, movement, reductions
from netloupe.dialects.aten.arithmetic import as_tensor, result_type
from netloupe.dialects.aten.indexing import DEPENDS_ON_DATA
from netloupe.dialects.aten.lower.arguments import (
    NOT_IN_ONNX,
    first_operand,
    fixed_number,
    function_name,
    integer,
    integers,
    keeps_shape,
    named_input,
    open_size,
    operand,
    operand_or,
    required_operand,
    size,
    stated_dtype,
)
from netloupe.dialects.aten.reductions import Dims
from netloupe.model import Fact
from netloupe.model.dtypes import is_integer
from netloupe.ops import Builder, Layer, OnnxOp, Reduce, Slot, Unary, UnknownShapeError
from netloupe.ops.compose import cast, reshape
from netloupe.ops.dims import ceil_quotient
from netloupe.ops.op import like
from netloupe.ops.reductions import ReduceFunction
from netloupe.ops.shapes import size_along
from netloupe.rules import Lowerings

lowers = Lowerings()

_FUNCTIONS: Mapping[str, ReduceFunction] = {
    "mean": "mean",
    "sum": "sum",
    "nansum": "sum",
    "prod": "prod",
    "amin": "min",
    "min": "min",
    "logsumexp": "log_sum_exp",
}


def _axes(layer: Layer, graph: Builder) -> tuple[Dims, bool]:
    """The arguments `dim` and `keepdim`. An empty `dim` also means all axes."""
    return integers(layer, graph, "dim", ()) or None, bool(fixed_number(layer, "keepdim", False))


@lowers("reduce")
def reduce(layer: Layer, graph: Builder) -> Sequence[Slot]:
    name, x = function_name(layer), layer.input()
    if name in ("max", "min"):
        is_unnamed = layer.input_count == 2 and not layer.operator.inputs[1:]
        if (other := layer.input(1) if is_unnamed else operand(layer, "other")) is not None:
            return [arithmetic.binary(graph, f"{name}imum", x, other)]
    dtype = stated_dtype(layer, None)
    x, (dims, keepdim) = cast(graph, x, dtype), _axes(layer, graph)
    if name in ("argmax", "argmin"):
        return [_indices(layer, graph, x)]
    if name in ("var", "std", "var_mean", "std_mean"):
        return _spread(layer, graph, x)
    if name.endswith("norm"):
        return [_norm(layer, graph, x)]
    if name == "aminmax":
        return [reductions.reduce(graph, "min", x, dims, keepdim), reductions.reduce(graph, "max", x, dims, keepdim)]
    if name == "count_nonzero":
        return [reductions.reduce(graph, "sum", cast(graph, x, "bool"), dims, keepdim)]
    if name == "nansum":
        x = arithmetic.masked_fill(graph, x, formulas.is_nan(graph, x), 0)
    result = cast(graph, reductions.reduce(graph, _FUNCTIONS.get(name, "max"), x, dims, keepdim), dtype)
    if name in ("max", "min") and layer.output_count > 1:
        return [result, _indices(layer, graph, x)]
    return [result] * layer.output_count


def _indices(layer: Layer, graph: Builder, x: Slot) -> Slot:
    dims, keepdim = _axes(layer, graph)
    dim = integer(layer, graph, "dim") if dims else None
    return reductions.arg_reduce(graph, x, function_name(layer).endswith("max"), dim, keepdim)


def _spread(layer: Layer, graph: Builder, x: Slot) -> list[Slot]:
    """The variance or the standard deviation, and the mean if the layer has a second output."""
    dims, keepdim = _axes(layer, graph)
    correction = fixed_number(layer, "correction", fixed_number(layer, "unbiased", 1))
    variance = reductions.var(graph, x, dims, correction, keepdim)
    spread = variance if function_name(layer).startswith("var") else graph.add(Unary("sqrt"), variance)
    return [spread, reductions.reduce(graph, "mean", x, dims, keepdim)] if layer.output_count > 1 else [spread]


def _norm(layer: Layer, graph: Builder, x: Slot) -> Slot:
    name, (dims, keepdim) = "ord" if function_name(layer).startswith("linalg") else "p", _axes(layer, graph)
    order = layer.raw(name)
    is_of_matrix = function_name(layer) == "linalg_norm" and order is not None and len(dims or x.known_shape) == 2
    if order != "fro" and is_of_matrix:
        graph.inexact("it takes a norm of matrices")
        return reductions.norm(graph, x, 2, dims, keepdim)
    return reductions.norm(graph, x, 2 if order == "fro" else fixed_number(layer, name, 2), dims, keepdim)


@lowers("any_or_all")
def any_or_all(layer: Layer, graph: Builder) -> Slot:
    """`any` and `all`. Unlike in other reductions, an empty `dim` means no axis."""
    x, (dims, keepdim) = layer.input(), _axes(layer, graph)
    truths = cast(graph, x, "bool")
    if layer.raw("dim") != []:
        function: ReduceFunction = "max" if function_name(layer) == "any" else "min"
        truths = graph.add(Reduce(function, None if x.shape == () else dims, keepdim), truths)
    return cast(graph, truths, "uint8") if x.dtype == "uint8" else truths


@lowers("top_k")
def top_k(layer: Layer, graph: Builder) -> Sequence[Slot]:
    layer.ignore("sorted")  # a sorted result is valid either way
    k, dim = open_size(layer, graph, "k"), integer(layer, graph, "dim", -1)
    return reductions.top_k(graph, layer.input(), k, dim, layer.flag("largest", True))


@lowers("sort")
def sort(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, dim = layer.input(), integer(layer, graph, "dim", -1)
    results = reductions.top_k(graph, x, size_along(x.shape or None, dim), dim, layer.flag("descending"))
    return results[1:] if function_name(layer) == "argsort" else results


@lowers("kth_value")
def kth_value(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """`kthvalue` and `median`. PyTorch's median is the lower of two middle values."""
    x, (dims, keepdim) = layer.input(), _axes(layer, graph)
    x, dim = (x, dims[0]) if dims else (movement.flatten(graph, x, 0, -1), 0)
    is_median = function_name(layer) == "median"
    k = ceil_quotient(size_along(x.shape or None, dim), 2) if is_median else open_size(layer, graph, "k")
    return reductions.kth_value(graph, x, k, dim, keepdim)


@lowers("cumulative_sum")
@keeps_shape
def cumulative_sum(layer: Layer, graph: Builder) -> Slot:
    dtype = stated_dtype(layer, None)
    return cast(graph, reductions.cumsum(graph, cast(graph, layer.input(), dtype), integer(layer, graph, "dim")), dtype)


@lowers("cumulative")
def cumulative(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """Cumulative products, maxima and minima."""
    x = layer.input()
    widens = function_name(layer) == "cumprod" and (x.dtype == "bool" or is_integer(x.dtype))
    facts = like(x.fact, stated_dtype(layer, "int64" if widens else None)), like(x.fact, "int64")
    if function_name(layer) == "cumprod" and x.shape:
        dim = integer(layer, graph, "dim")
        if isinstance(length := size_along(x.shape, dim), int):
            return [reductions.cumprod(graph, cast(graph, x, facts[0].dtype), dim, length)]
    return graph.opaque(NOT_IN_ONNX, [x], *facts[: layer.output_count])


@lowers("difference")
def difference(layer: Layer, graph: Builder) -> Slot:
    x, dim, count = layer.input(), integer(layer, graph, "dim", -1), integer(layer, graph, "n", 1)
    if count > limits.RANK.most:
        raise UnknownShapeError(f"it takes differences {count:,} times over")
    parts = [part for part in (named_input(layer, "prepend"), x, named_input(layer, "append")) if part]
    x = movement.cat(graph, parts, dim) if count and len(parts) > 1 else x
    for _ in range(count):
        x = reductions.difference(graph, x, dim)
    return x


@lowers("search_sorted")
def search_sorted(layer: Layer, graph: Builder) -> Slot:
    """`searchsorted` and `bucketize`."""
    is_bucketize = function_name(layer) == "bucketize"
    boundaries = required_operand(layer, "boundaries" if is_bucketize else "sorted_sequence")
    values = first_operand(layer) if is_bucketize else required_operand(layer, "input")
    dtype, right = result_type(boundaries, values), layer.flag("right") | (layer.raw("side") == "right")
    found = reductions.search_sorted(graph, as_tensor(graph, boundaries, dtype), as_tensor(graph, values, dtype), right)
    return cast(graph, found, "int32") if layer.flag("out_int32") else found


@lowers("histogram")
def histogram(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, bins = layer.input(), size(layer, graph, "bins")
    low, high = operand_or(layer, "min", 0), operand_or(layer, "max", 0)
    if isinstance(bins, int) and not isinstance(low, Slot) and not isinstance(high, Slot) and low < high:
        return [reductions.histogram(graph, x, bins, low, high)]
    return graph.opaque("its bins are not fixed until the model runs", [x], Fact((bins,), x.dtype))


@lowers("unique")
def unique(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """`unique`: the values, the inverse indices and the counts. A result that is not asked for is empty."""
    x, listed = layer.input(), Fact((None,), "int64")
    layer.ignore("sorted")  # the values are always sorted
    graph.explain(DEPENDS_ON_DATA)
    op = OnnxOp("Unique", (Fact((None,), x.dtype), listed, listed, listed), since=11)
    values, _, inverse, counts = graph.add_all(op, movement.flatten(graph, x, 0, -1))
    empty = graph.constant([], "int64")
    inverse = reshape(graph, inverse, x.known_shape) if layer.flag("return_inverse") else empty
    return [values, inverse, counts if layer.flag("return_counts") else empty]
