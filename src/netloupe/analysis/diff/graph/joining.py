"""Joins convolutions over slices of one value, whose results are concatenated or summed, into a grouped convolution."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from netloupe import ops
from netloupe.analysis.diff.elements.maps import ElementMap
from netloupe.analysis.diff.elements.moves import known_sizes
from netloupe.analysis.diff.graph.following import joined_slices, map_after, through, without_idle_moves
from netloupe.analysis.diff.graph.forms.adding import apply
from netloupe.analysis.diff.graph.kernels import bias_vector
from netloupe.analysis.diff.graph.vertices import Edge, Operand, Vertex
from netloupe.analysis.diff.graph.writer import Writer
from netloupe.analysis.diff.numbers.constants import Constant, concatenated
from netloupe.model import Fact, Node

_MAX_SUMMED = 64


def join_convolutions(out: Writer, concat: Vertex) -> list[Edge] | None:
    """Joins concatenated convolutions. All may have one activation, and grouped ones may all read the whole value."""
    results = list(concat.edges)
    if not (isinstance(concat.op, ops.Concat) and concat.node and len(results) == len(concat.operands) > 1):
        return None
    activations = [x.source for x in results if _is_plain_activation(x.source)]
    if len(activations) == len(results) and len({vertex.op for vertex in activations}) == 1:
        results = [through(x, x.source.edges[0]) for x in results]
    else:
        activations = []
    parts = [x.source for x in results]
    first, op = parts[0], parts[0].op
    if not isinstance(op, ops.Conv | ops.ConvTranspose) or not all(_is_same_convolution(part, first) for part in parts):
        return None
    if any(x.roundings != results[0].roundings or x.codes for x in results):
        return None
    inputs, axis = [part.edges[0] for part in parts], op.layout.index("c")
    is_shared = all(_content_key(x) == _content_key(inputs[0]) for x in inputs)
    if is_shared and (op.groups == 1 or isinstance(op, ops.ConvTranspose)):
        return None
    if (whole := inputs[0] if is_shared else _rejoined(inputs, axis, concat.node)) is None:
        return None

    # The joined layer's channels are ordered by run (a group of the shared input), then by part.
    runs = op.groups if is_shared else 1
    shape = known_sizes(first.outputs[0].shape) or ()
    kernel_axis = op.kernel_layout.index("o" if isinstance(op, ops.Conv) else "i")
    kernel = _interleaved([part.constants[0] for part in parts], kernel_axis, runs)
    biases = [bias_vector(part, shape[axis]) for part in parts]
    bias = _interleaved(biases, 0, runs) if any(part.operands[2] for part in parts) else None
    fact = Fact((*shape[:axis], shape[axis] * len(parts), *shape[axis + 1 :]), first.outputs[0].dtype)
    out.node = first.node
    joined = replace(op, groups=op.groups * (1 if is_shared else len(parts)))
    (y,) = out.add(first.family, joined, [whole, kernel, bias], [fact])
    y.source.steps = [*parts, concat]
    if activations and activations[0].op:
        out.node = activations[0].node
        (y,) = out.add("activation", activations[0].op, [y], [fact])
        y.source.steps = activations

    out.node = concat.node
    apart = apply(out, ops.Reshape((*shape[:axis], runs, len(parts), -1, *shape[axis + 1 :])), y)
    slices = [
        through(x, _edge(apply(out, ops.Reshape(shape), apply(out, ops.Slice((ops.Span(axis + 1, k, k + 1),)), apart))))
        for k, x in enumerate(results)
    ]
    result = joined_slices(slices, concat.op.axis, concat.node, concat.outputs[0])
    return [without_idle_moves(result)] if result else None


def join_summed_convolutions(out: Writer, total: Vertex) -> list[Edge] | None:
    """Joins a sum of depthwise convolutions, each reading a different channel of each group, into one convolution."""
    parts, sums = list[Vertex](), [total]
    for vertex in sums:
        if vertex.op != ops.Binary("add") or len(vertex.edges) != 2 or len(sums) > _MAX_SUMMED:
            return None
        for x in vertex.edges:
            if x.moves or x.roundings or len(x.source.readers) != 1:
                return None
            (parts if x.source.family == "convolution" else sums).append(x.source)
    first, op = parts[0], parts[0].op
    if not (isinstance(op, ops.Conv) and total.node and all(_is_same_convolution(part, first) for part in parts)):
        return None
    shape, axis = known_sizes(first.edges[0].fact.shape), op.layout.index("c")
    if not shape or shape[axis] != op.groups or any(part.edges[0].fact.shape != shape for part in parts):
        return None
    parts.sort(key=lambda part: _first_element(part.edges[0]))
    apart = ops.Reshape((*shape[: axis + 1], 1, *shape[axis + 1 :]))
    slices = [_edge(apply(out, apart, part.edges[0])) for part in parts]
    if (whole := _rejoined(slices, axis + 1, total.node)) is None:
        return None
    x = without_idle_moves(_edge(apply(out, ops.Reshape((*shape[:axis], -1, *shape[axis + 1 :])), whole)))
    kernel = concatenated([part.constants[0] for part in parts], op.kernel_layout.index("i"))
    count = first.constants[0].sizes[op.kernel_layout.index("o")]
    biases = concatenated([bias_vector(part, count).reshaped([1, count]) for part in parts], 0)
    out.node = first.node
    (y,) = out.add("convolution", op, [x, kernel, biases.moved(ops.Reduce("sum", (0,)), (count,))], total.outputs)
    y.source.steps = [*parts, *sums[::-1]]
    return [y]


def join_slices(_out: Writer, concat: Vertex) -> list[Edge] | None:
    """Rewrites a concatenation that only reassembles the slices of one value as moves."""
    if not (isinstance(concat.op, ops.Concat) and concat.node and len(concat.edges) == len(concat.operands) > 1):
        return None
    if len({x.fact.shape for x in concat.edges}) > 1 or not (shape := concat.edges[0].fact.shape):
        return None
    whole = _rejoined(concat.edges, concat.op.axis % len(shape), concat.node)
    return [whole] if whole else None


def _first_element(x: Edge) -> int:
    return map_after(x.moves, ElementMap.identity(known_sizes(x.source.outputs[x.port].shape) or ())).offset


def _content_key(x: Edge) -> object:
    return x.source, x.port, x.roundings, [move[:2] for move in x.moves]


def _edge(x: Operand) -> Edge:
    assert isinstance(x, Edge)
    return x


def _is_plain_activation(vertex: Vertex) -> bool:
    is_plain = vertex.family == "activation" and vertex.is_pointwise and vertex.op is not None
    return is_plain and len(vertex.operands) == len(vertex.readers) == 1 and not vertex.edges[0].roundings


def _is_same_convolution(part: Vertex, first: Vertex) -> bool:
    if part.op != first.op or not (part.kernel and first.kernel) or len(part.edges) != 1 or len(part.readers) != 1:
        return False
    is_sized = bool(known_sizes(part.outputs[0].shape)) and part.outputs[0].shape == first.outputs[0].shape
    return is_sized and part.kernel.shape == first.kernel.shape


def _rejoined(slices: Sequence[Edge], axis: int, node: Node) -> Edge | None:
    """The concatenation of the slices as one edge, if together they cover the value that they were all cut from."""
    first, shape = slices[0], known_sizes(slices[0].fact.shape)
    steps = enumerate(zip(*(x.moves for x in slices), strict=False))
    shared = next((index for index, moves in steps if any(move[:2] != moves[0][:2] for move in moves)), None)
    if shared is None or shape is None:
        return None
    fact = Fact((*shape[:axis], shape[axis] * len(slices), *shape[axis + 1 :]), first.fact.dtype, first.fact.axes)
    whole = joined_slices([replace(x, moves=x.moves[shared:]) for x in slices], axis, node, fact)
    return whole and replace(whole, moves=first.moves[:shared] + without_idle_moves(whole).moves)


def _interleaved(parts: Sequence[Constant], axis: int, runs: int) -> Constant:
    """Concatenates `parts` along `axis`, interleaved: the first of the `runs` pieces of each, then the second…"""
    before, (size, *after) = parts[0].sizes[:axis], parts[0].sizes[axis:]
    cut = [part.reshaped([*before, runs, size // runs, *after]) for part in parts]
    return concatenated(cut, axis + 1).reshaped([*before, size * len(parts), *after])
