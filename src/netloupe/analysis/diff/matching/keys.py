"""Keys by which a vertex's counterpart can be looked up. Each is a hash, and equal for vertices that look alike."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping

from netloupe import ops
from netloupe.analysis.diff.comparing.affine import affine_of_run
from netloupe.analysis.diff.graph.vertices import Vertex
from netloupe.analysis.diff.result import IncomparableError
from netloupe.errors import ModelError
from netloupe.model import Tensor

_SAMPLE = 16

Keys = Mapping[Vertex, int]


def coarse_keys(vertices: Iterable[Vertex]) -> Keys:
    """Keys made only from the properties that survive any conversion."""
    return {vertex: hash(_coarse_key(vertex)) for vertex in vertices}


def converted_keys(vertices: Iterable[Vertex]) -> Keys:
    """Coarse keys, plus the settings that every format expresses in the same way."""
    return {vertex: hash((_coarse_key(vertex), _plain_settings(vertex))) for vertex in vertices}


def exact_keys(vertices: Iterable[Vertex]) -> Keys:
    """Keys made from all that the file says of a vertex, apart from names. Weights are only sampled."""
    texts: dict[int, int] = {}
    keys = {}
    for vertex in vertices:
        op, node = vertex.op, vertex.node
        if (key := texts.get(id(op))) is None:
            key = texts[id(op)] = hash(repr(op))
        if op is None:
            key = hash((vertex.family, *(repr(step.op) for step in vertex.steps)))
        elif node and vertex.is_opaque:
            key = hash((node.op, repr(node.attributes), *map(_sample, node.weights)))
        if len(vertex.operands) > len(vertex.edges):
            for constant in vertex.constants:
                tensor = constant.tensor or constant.main_tensor
                own = repr(constant.op) if tensor is None else tensor.data and _sample(tensor)
                key = hash((key, constant.shape, own))
        keys[vertex] = key
    return keys


def may_match(left: Vertex, right: Vertex) -> bool:
    """Whether two vertices may be partners. Converters also swap a dense layer and an equivalent convolution."""
    if left.family == right.family:
        return True
    if {left.family, right.family} == {"convolution", "dense"}:
        return bool(left.kernel and right.kernel and left.kernel.size == right.kernel.size)
    if left.is_opaque != right.is_opaque and left.node and right.node:
        return left.node.kind == right.node.kind and not (left.is_pointwise or right.is_pointwise)
    return False


def _coarse_key(vertex: Vertex) -> Hashable:
    op, kernel = vertex.op, vertex.kernel
    windows = [(window.kernel, window.stride) for window in getattr(op, "windows", ())]
    function = (
        "" if vertex.family == "affine" else getattr(op, "function", type(op).__name__ if vertex.is_pointwise else "")
    )
    function = op.mode if isinstance(op, ops.Pad) else function
    family = "convolution" if vertex.family == "dense" else vertex.family
    moving = tuple(window for window in windows if window != (1, 1))
    return family, function, moving, kernel.size if kernel else None, len(vertex.edges)


def _plain_settings(vertex: Vertex) -> Hashable:
    op = vertex.op
    if isinstance(op, ops.Activation | ops.Clip):
        return tuple(f"{value:.3g}" for value in ((op.alpha,) if isinstance(op, ops.Activation) else (op.low, op.high)))
    if isinstance(op, ops.LayerNorm):
        return f"{op.epsilon:.0e}"
    if isinstance(op, ops.LRN):
        return op.size, f"{op.alpha:.3g} {op.beta:.3g}"
    if isinstance(op, ops.Pad):
        return op.mode, op.value, *sorted(map(str, filter(any, op.amounts)))
    if vertex.family == "affine" and not vertex.is_opaque:
        try:
            return tuple(f"{part.load().array.max():.2g}" for part in affine_of_run([vertex]))
        except (IncomparableError, ValueError, TypeError):
            return None
    if isinstance(op, ops.Binary):
        return tuple(f"{op.function} {number:.3g}" for c in vertex.constants if (number := c.scalar()) is not None)
    return tuple(window.dilation for window in getattr(op, "windows", ()) if window.kernel > 1)


def _sample(tensor: Tensor) -> Hashable:
    try:
        values = tensor.read(0, _SAMPLE)
    except ModelError:
        return None
    return tuple(values.tolist()) if values.dtype.hasobject else values.tobytes()
