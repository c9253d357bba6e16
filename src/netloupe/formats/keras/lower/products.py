"""Products with a layer's own matrix, embeddings, and products of two inputs."""

from __future__ import annotations

import string

from netloupe.formats.keras.lower.activations import activate
from netloupe.formats.keras.lower.operands import (
    argument_at,
    compute_dtype,
    first_of,
    invalid,
    promoted,
    take,
    weight,
)
from netloupe.model import Dim, Fact, Shape
from netloupe.ops import (
    Activation,
    Builder,
    Dense,
    Einsum,
    Flatten,
    Gather,
    Layer,
    LpNorm,
    MatMul,
    Reduce,
    Reshape,
    ShapeError,
    Slot,
    Unary,
    Unsqueeze,
)
from netloupe.ops.compose import cast, reshape, scaled
from netloupe.ops.dims import product
from netloupe.ops.shapes import axis_index, size_along, with_rank
from netloupe.rules import Lowerings

lowers = Lowerings()

EPSILON = 1e-7
"""Keras's global epsilon, which files do not record."""


def quantization_of(layer: Layer) -> str:
    """A layer's quantisation mode, such as "int8"; empty if it has none."""
    policy = layer.raw("dtype")
    return policy.partition("_from_")[0] if isinstance(policy, str) and "_from_" in policy else ""


def matrix(layer: Layer, graph: Builder, label: str, shape: Shape, dtype: str | None) -> Slot:
    """A weight that may be quantised. Codes that are packed, or whose scales are not attached, give only its shape."""
    mode = quantization_of(layer)
    if mode and not (mode == "int8" and layer.has_weight(f"{label}_scale")):
        if layer.weight_labels is None:
            layer.weight(label, shape, mode[:4] if mode.startswith(("int4", "int8")) else None)
        return graph.opaque(f"its {mode:.60} weights are not decoded", [], Fact(shape, dtype))[0]
    return weight(layer, graph, label, shape, dtype)


def _rounded_rows(layer: Layer, graph: Builder, x: Slot) -> Slot:
    """Round each row of an int8 layer's input to 255 levels, unless the layer quantises only its weights."""
    settings = layer.raw("quantization_config")
    if isinstance(settings, dict):
        if "activation_quantizer" not in settings:
            return x
        quantizer = settings["activation_quantizer"]
        usual = {
            "class_name": "AbsMaxQuantizer",
            "value_range": [-127, 127],
            "epsilon": EPSILON,
            "output_dtype": "int8",
        }
        if quantizer not in (usual, usual | {"axis": [-1]}):
            graph.inexact("it rounds its input with a quantiser of its own")
    largest = graph.add(Reduce("max", (-1,), keeps_axes=True), graph.add(Unary("abs"), x))
    scale = graph.binary("div", 127, graph.binary("add", largest, EPSILON))
    return graph.binary("div", graph.add(Unary("round"), graph.binary("mul", x, scale)), scale)


def _affine(layer: Layer, graph: Builder, x: Slot, units: Dim, kernel: str = "kernel", bias: str = "bias") -> Slot:
    factors = matrix(layer, graph, kernel, (size_along(x.shape or None, -1), units), x.dtype)
    offsets = weight(layer, graph, bias, (units,), x.dtype) if layer.flag("use_bias") else None
    return graph.add(Dense("io"), x, factors, offsets)


@lowers("dense")
def dense(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("input_dim", "input_length")
    x = take(layer, graph, as_real=True)
    x = _rounded_rows(layer, graph, x) if quantization_of(layer) == "int8" else x
    return activate(layer, graph, _affine(layer, graph, x, layer.count("units")))


@lowers("ternary_dense")
def ternary_dense(layer: Layer, graph: Builder) -> Slot:
    x, units, threshold = take(layer, graph, as_real=True), layer.count("units"), layer.optional_real("threshold")
    stored = matrix(layer, graph, "kernel", (size_along(x.shape or None, -1), units), x.dtype)
    magnitudes = graph.add(Unary("abs"), stored)
    mean = graph.add(Reduce("mean", None), magnitudes)
    is_large = graph.binary("greater", magnitudes, scaled(graph, mean, 0.5) if threshold is None else threshold)
    kernel = graph.binary("mul", graph.add(Unary("sign"), stored), cast(graph, is_large, x.dtype))
    kernel = graph.binary("mul", kernel, mean) if threshold is None else kernel
    bias = weight(layer, graph, "bias", (units,), x.dtype) if layer.flag("use_bias") else None
    return activate(layer, graph, graph.add(Dense("io"), x, kernel, bias))


@lowers("highway")
def highway(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("input_dim", "transform_bias")
    x = take(layer, graph, as_real=True)
    width = size_along(x.shape or None, -1)
    gate = graph.add(Activation("sigmoid"), _affine(layer, graph, x, width, "carry_kernel", "carry_bias"))
    changed = activate(layer, graph, _affine(layer, graph, x, width))
    return graph.binary("add", x, graph.binary("mul", gate, graph.binary("sub", changed, x)))


@lowers("maxout")
def maxout(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("input_dim")
    x, count, units = take(layer, graph, as_real=True), layer.count("nb_feature"), layer.count("units")
    y = graph.add(MatMul(), x, weight(layer, graph, "kernel", (count, with_rank(x.shape, 2)[1], units), x.dtype))
    if layer.flag("use_bias"):
        y = graph.binary("add", y, graph.add(Unsqueeze((1,)), weight(layer, graph, "bias", (count, units), x.dtype)))
    return graph.add(Reduce("max", (0,)), y)


@lowers("fourier_features")
def fourier_features(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("scale")  # only the initial value of a weight
    x, units = take(layer, graph, as_real=True), layer.count("output_dim")
    scale = weight(layer, graph, "kernel_scale", (1,), x.dtype)
    kernel = weight(layer, graph, "unscaled_kernel", (with_rank(x.shape, 2)[1], units), x.dtype)
    bias = weight(layer, graph, "bias", (units,), x.dtype)
    return graph.add(Unary("cos"), graph.add(Dense("io"), x, graph.binary("div", kernel, scale), bias))


def project(graph: Builder, x: Slot, kernel: Slot, bias: Slot | None, taken: int = 1) -> Slot:
    """Contract the last `taken` axes of `x` with the kernel's first, as one Dense, which is how converters write it."""
    inner, outer = kernel.known_shape[:taken], kernel.known_shape[taken:]
    rows = graph.add(Flatten(-taken, -1), x) if taken > 1 else x
    bias = bias and reshape(graph, bias, (product(outer),))
    y = graph.add(Dense("io"), rows, reshape(graph, kernel, (product(inner), product(outer))), bias)
    return y if len(outer) == 1 else graph.add(Reshape((*[0] * (y.rank - 1), *outer), copies_zeros=True), y)


@lowers("einsum_dense")
def einsum_dense(layer: Layer, graph: Builder) -> Slot:
    x, equation = take(layer, graph, as_real=True), layer.text("equation").replace(" ", "")
    terms, _, result = equation.replace("...", ".").partition("->")
    given, _, own = terms.partition(",")
    stated = layer.raw("output_shape")
    listed = [size if type(size) is int else None for size in (stated if isinstance(stated, list) else [stated])]
    inputs, outputs = given.replace(".", ""), result.replace(".", "")
    is_left = given.startswith(".")
    if len(inputs) > x.rank or not (own.isalpha() and set(own) <= {*inputs, *outputs}):
        raise invalid("equation", f"{equation:.60} does not fit an input with {x.rank} axes")
    sizes: dict[str, Dim] = dict(zip(outputs[::-1], listed[::-1], strict=False))
    sizes |= zip(inputs, x.known_shape[x.rank - len(inputs) :] if is_left else x.known_shape, strict=False)
    kernel, bias = matrix(layer, graph, "kernel", tuple(map(sizes.get, own)), x.dtype), None
    biased = [letter for letter in outputs if letter in layer.text("bias_axes", "")]
    if biased:
        shape = [sizes.get(letter) if letter in biased else 1 for letter in outputs[outputs.index(biased[0]) :]]
        trailing = [1] * (0 if is_left else x.rank - len(inputs))
        bias = weight(layer, graph, "bias", (*shape, *trailing), x.dtype)
    taken = sum(letter in inputs for letter in own)
    is_plain = 0 < taken < len(own) and given.endswith(own[:taken]) and result == given[:-taken] + own[taken:]
    if is_plain and "".join(biased) in ("", own[taken:]):
        return activate(layer, graph, project(graph, x, kernel, bias, taken))
    y = graph.add(Einsum(equation), x, kernel)
    return activate(layer, graph, graph.binary("add", y, bias) if bias else y)


@lowers("embedding")
def embedding(layer: Layer, graph: Builder) -> list[Slot]:
    layer.ignore("input_length", "mask_zero", "quantization_config")
    x, dtype = layer.input(), compute_dtype(layer)
    layer.ignore("time_axes")
    table = matrix(layer, graph, "embeddings", (layer.count("input_dim"), layer.count("output_dim")), dtype)
    is_tied, cap = layer.flag("tie_weights", True), layer.optional_real("logit_soft_cap")
    back = None if is_tied else matrix(layer, graph, "reverse_embeddings", table.known_shape[::-1], dtype)
    if layer.flag("reverse"):
        logits = graph.add(Dense("io" if back else "oi"), cast(graph, x, dtype), back or table)
        return [scaled(graph, graph.add(Activation("tanh"), scaled(graph, logits, 1 / cap)), cap) if cap else logits]
    rows = graph.add(Gather(0), table, x if x.dtype in ("int32", "int64") else cast(graph, x, "int32"))
    return [rows, graph.binary("not_equal", x, 0)] if layer.output_count > 1 else [rows]


def contracted(graph: Builder, a: Slot, b: Slot, pairs: list[tuple[int, int]], shares_batch: bool = False) -> Slot:
    """The sum of products over these pairs of axes. The other axes of `a` come first."""
    if a.rank + b.rank > len(string.ascii_letters):
        raise ShapeError("has operands with too many axes")
    left, right = list(string.ascii_letters[: a.rank]), list(string.ascii_letters[a.rank : a.rank + b.rank])
    summed = {left[axis_index(first, a.rank)] for first, _ in pairs}
    for first, second in [*pairs, *[(0, 0)] * shares_batch]:
        right[axis_index(second, b.rank)] = left[axis_index(first, a.rank)]
    result = "".join(dict.fromkeys(letter for letter in (*left, *right) if letter not in summed))
    return graph.add(Einsum(f"{''.join(left)},{''.join(right)}->{result}"), a, b)


@lowers("dot")
def dot(layer: Layer, graph: Builder) -> Slot:
    a, b, axes = take(layer, graph, 0), take(layer, graph, 1), layer.integers("axes") or (-1,)
    first, second = axis_index(axes[0], a.rank), axis_index(axes[-1], b.rank)
    if layer.flag("normalize"):
        a, b = (graph.add(LpNorm((axis,), 2, 1e-12, "least_sum"), x) for x, axis in ((a, first), (b, second)))
    if a.rank == b.rank == 3 and first and second:
        return graph.add(MatMul(first == 1, second == 2), a, b)
    y = contracted(graph, a, b, [(first, second)], shares_batch=True)
    return graph.add(Unsqueeze((1,)), y) if y.rank == 1 else y


@lowers("matmul_function")
def matmul(layer: Layer, graph: Builder) -> Slot:
    a, b = promoted(graph, [argument_at(layer, 0), argument_at(layer, 1)])
    swaps = [any([layer.flag(f"transpose_{side}"), layer.flag(f"adjoint_{side}")]) for side in "ab"]
    return graph.add(MatMul(*swaps), a, b)


@lowers("tensor_product")
def tensor_product(layer: Layer, graph: Builder) -> Slot:
    a, b = promoted(graph, [argument_at(layer, 0), argument_at(layer, 1)])
    if layer.op in ("ops.Outer", "ops.Vdot"):
        a, b = (graph.add(Reshape((-1,)), x) for x in (a, b))
    axes = layer.raw("axes") if layer.defines("axes") else 0 if layer.op == "ops.Outer" else None
    if not (a.rank and b.rank):
        return graph.binary("mul", a, b)
    if axes is None:
        return contracted(graph, a, b, [(-1, -2 if layer.op == "ops.Dot" and b.rank > 1 else -1)])
    if type(axes) is int and 0 <= axes <= min(a.rank, b.rank):
        return contracted(graph, a, b, [(index - axes, index) for index in range(axes)])
    sides = [side if isinstance(side, list) else [side] for side in axes] if isinstance(axes, list) else []
    if (
        len(sides) != 2
        or len(sides[0]) != len(sides[1])
        or not all(type(axis) is int for side in sides for axis in side)
    ):
        raise invalid("axes", "should be a count, or two lists of axes")
    return contracted(graph, a, b, list(zip(*sides, strict=True)))


@lowers("einsum")
def einsum(layer: Layer, graph: Builder) -> Slot:
    layer.ignore("optimize")
    operands = argument_at(layer, 0)
    equation = layer.text(first_of(layer, "subscripts", "equation"))
    return graph.add(Einsum(equation), *promoted(graph, operands if isinstance(operands, list) else [operands]))
