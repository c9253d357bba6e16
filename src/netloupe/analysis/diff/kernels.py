"""Weights in one order of axes for all formats, with batch norms and scales folded in."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple, cast

from netloupe.analysis.diff.result import IncomparableError
from netloupe.analysis.diff.vertex import Vertex
from netloupe.catalog import kinds
from netloupe.errors import ModelError
from netloupe.model import Tensor, Value
from netloupe.ops import BatchNorm

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

LINEAR_FAMILIES = ("convolution", "deconvolution", "dense")

_AXIS_ORDER = ".goidhw"
_MOST_ELEMENTS = 2**27
_SKETCH = 512
_LEAST_CORRELATION = 0.8
_LEAST_LEAD = 0.05
_MOST_COMPARISONS = 2**22


class Linear(NamedTuple):
    """output = kernel · input + bias, with one row of the kernel for each output channel."""

    kernel: Array
    bias: Array


def fold(chain: Sequence[Vertex]) -> Linear:
    """What a convolution, dense or affine layer, and the affine layers after it, do together."""
    import numpy as np

    try:
        with np.errstate(all="ignore"):
            head = chain[0]
            if head.family == "affine":
                kernel, bias = np.ones((1, 1), np.float32), np.zeros(1)
            else:
                kernel, bias = _kernel(head), _bias(head)
            kernel = kernel if head.gain == 1 else kernel * np.float32(head.gain)
            for vertex in chain if head.family == "affine" else chain[1:]:
                scale, shift = _affine(vertex)
                kernel, bias = kernel * scale.astype(np.float32)[:, None], bias * scale + shift
            rows = max(len(kernel), len(bias))
            return Linear(np.broadcast_to(kernel, (rows, kernel.shape[1])), np.broadcast_to(bias, (rows,)))
    except (ValueError, TypeError):
        raise IncomparableError("their sizes do not fit together") from None
    except ModelError as error:
        raise IncomparableError(str(error)) from None


def real_values(tensor: Tensor) -> Array:
    if not tensor.has_data:
        raise IncomparableError("there are no values on one side or both")
    if (tensor.size or 0) > _MOST_ELEMENTS:
        raise IncomparableError("they are too large to reorder in memory")
    return tensor.dequantized().astype("float32", copy=False)


def _role(vertex: Vertex, role: str, default: float) -> Array:
    import numpy as np

    tensor = next((tensor for tensor in vertex.weights if tensor.role == role), None)
    return np.full(1, default) if tensor is None else real_values(tensor).ravel().astype(np.float64)


def _bias(vertex: Vertex) -> Array:
    """Integers without a scale of their own are added to the products of codes, and so have those products' scale."""
    import numpy as np

    bias, kernel = _role(vertex, "bias", 0.0), main_weight(vertex)
    if not any(t.role == "bias" and "int" in str(t.dtype) and not t.quantization for t in vertex.weights):
        return bias
    if kernel is None or kernel.quantization is None:
        return bias
    if not vertex.links or not (source := vertex.links[0].value.quantization):
        raise IncomparableError("the scale of a bias is not known")
    real: Array = bias * np.asarray(source.scale) * np.asarray(kernel.quantization.scale)
    return real


def _affine(vertex: Vertex) -> tuple[Array, Array]:
    """The scale and the shift, by channel."""
    import numpy as np

    if vertex.kind in kinds.BINARY:
        operand = (
            (real_values(vertex.weights[0]) if vertex.weights else np.array(vertex.scalar())).ravel().astype(float)
        )
        if vertex.kind in ("mul", "div"):
            return operand if vertex.kind == "mul" else 1 / operand, np.zeros(1)
        if vertex.kind == "sub":
            return (-np.ones(1), operand) if vertex.is_reversed else (np.ones(1), -operand)
        return np.ones(1), operand
    if not vertex.weights or len(vertex.links) != 1:
        raise IncomparableError("a scale or batch norm has no weights of its own")
    scale, shift = _role(vertex, "scale", 1.0), _role(vertex, "bias", 0.0)
    if any(tensor.role == "variance" for tensor in vertex.weights):
        factor = _role(vertex, "factor", 1.0)[:1]
        weight = 1 / factor if factor.all() else np.zeros(1)
        norm = vertex.operations.first(BatchNorm)
        epsilon = norm.epsilon if norm else 0.0
        scale = scale / np.sqrt(_role(vertex, "variance", 1.0) * weight + epsilon)
        shift = shift - _role(vertex, "mean", 0.0) * weight * scale
    return scale, shift


def main_weight(vertex: Vertex) -> Tensor | None:
    candidates = [tensor for tensor in vertex.weights if tensor.role in ("weight", "constant")]
    return max(candidates, key=lambda tensor: tensor.size or 0) if candidates and vertex.node else None


def _kernel(vertex: Vertex) -> Array:
    """One row for each output channel, running over input channels, then depth, height and width."""
    tensor = main_weight(vertex)
    if tensor is None:
        raise IncomparableError("there is no kernel on one side")
    values = real_values(tensor)
    is_plain_matrix = vertex.kind == "matmul" and not tensor.axes and values.ndim == 2
    axes = ("oi" if vertex.is_reversed else "io") if is_plain_matrix else tensor.axes.rjust(values.ndim, ".")
    if "o" not in axes or len(axes) != values.ndim or not set(axes) <= set(_AXIS_ORDER):
        raise IncomparableError("the order of a kernel's axes is not known")
    groups = vertex.operations.groups or 1
    if vertex.family == "deconvolution" and groups > 1 and axes.startswith("io"):
        values, axes = values.reshape(groups, -1, *values.shape[1:]), f"g{axes}"
    rows = math.prod(size for letter, size in zip(axes, values.shape, strict=True) if letter in "go")
    order = sorted(range(values.ndim), key=lambda axis: (axes[axis] not in "go", _AXIS_ORDER.index(axes[axis])))
    kernel = values.transpose(order).reshape(rows, -1)
    image = _flattened_image(vertex) if vertex.family == "dense" else None
    if image and image.axes.endswith("c") and math.prod(sizes := _sample_sizes(image)) == kernel.shape[1]:
        kernel = kernel.reshape(rows, -1, sizes[-1]).transpose(0, 2, 1).reshape(rows, -1)
    return kernel


def with_height_and_width_swapped(vertex: Vertex, kernel: Array) -> Array | None:
    """A folded kernel as a column-major framework, such as MATLAB, would have saved it."""
    image = _flattened_image(vertex) if vertex.family == "dense" else None
    if image:
        sizes = [
            size
            for letter, size in zip(image.axes.replace("n", ""), _sample_sizes(image), strict=True)
            if letter in "hw"
        ]
    else:
        sizes = [window.kernel for window in vertex.operations.windows]
    if len(sizes) != 2 or not kernel.size or not math.prod(sizes) or kernel.shape[1] % math.prod(sizes):
        return None
    return kernel.reshape(len(kernel), -1, *sizes).swapaxes(2, 3).reshape(kernel.shape)


def _flattened_image(vertex: Vertex) -> Value | None:
    """The image whose elements a dense layer reads in a row: their order decides that of its columns."""
    value = vertex.links[0].value if vertex.links else None
    while value and "h" not in value.axes:
        producer = value.producer
        if not producer or not producer.inputs or producer.kind not in kinds.RESHAPES | kinds.PASS_THROUGH:
            return None
        earlier = producer.inputs[0]
        value = earlier if not earlier.producer or earlier.producer.index < producer.index else None
    return value if value and all(isinstance(dim, int) for dim in _sample_sizes(value)) else None


def _sample_sizes(value: Value) -> list[int]:
    return cast("list[int]", [dim for letter, dim in zip(value.axes, value.shape or (), strict=False) if letter != "n"])


def similar_kernels(left: Sequence[Vertex], right: Sequence[Vertex]) -> Iterator[tuple[Vertex, Vertex]]:
    """The pairs whose kernels are clearly each other's, whatever was folded into them and however they are stored."""
    by_size: defaultdict[int | None, tuple[list[Vertex], list[Vertex]]] = defaultdict(lambda: ([], []))
    for side, vertices in enumerate((left, right)):
        for vertex in vertices:
            if vertex.family in LINEAR_FAMILIES and (tensor := main_weight(vertex)) and tensor.has_data:
                by_size[tensor.size][side].append(vertex)
    for size, (ours, theirs) in by_size.items():
        if size and 0 < len(ours) * len(theirs) <= _MOST_COMPARISONS:
            yield from _mutual_best(ours, theirs, size)


def _mutual_best(ours: Sequence[Vertex], theirs: Sequence[Vertex], size: int) -> Iterator[tuple[Vertex, Vertex]]:
    import numpy as np

    scores = np.stack([_sketch(v, size) for v in ours]) @ np.stack([_sketch(v, size) for v in theirs]).T
    for row, column in enumerate(scores.argmax(axis=1)):
        bar = scores[row, column] - _LEAST_LEAD
        if (
            scores[row, column] > _LEAST_CORRELATION
            and (scores[row] > bar).sum() == (scores[:, column] > bar).sum() == 1
        ):
            yield ours[row], theirs[column]


def _sketch(vertex: Vertex, size: int) -> Array:
    """A unit vector from a sample of the kernel, which scaling its rows does not change."""
    import numpy as np

    places = np.linspace(0, size - 1, min(size, _SKETCH)).astype(np.int64)
    try:
        kernel = fold([vertex]).kernel
    except IncomparableError:
        return np.zeros(len(places), np.float32)
    with np.errstate(all="ignore"):
        rows, columns = np.divmod(places, kernel.shape[1])
        sample = np.nan_to_num(np.abs(kernel[rows, columns]) / np.linalg.norm(kernel, axis=1)[rows], posinf=0)
        sample -= sample.mean()
        sketch: Array = np.nan_to_num(sample / np.linalg.norm(sample))
    return sketch
