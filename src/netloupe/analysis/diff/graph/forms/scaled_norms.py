"""Moves the learned scale of a decomposed normalisation to its end. TensorFlow multiplies it into the divisor first."""

from __future__ import annotations

from typing import NamedTuple

from netloupe import ops
from netloupe.analysis.diff.graph.forms.adding import apply, scaled_and_shifted
from netloupe.analysis.diff.graph.vertices import Edge, Operand, Vertex
from netloupe.analysis.diff.graph.writer import Writer
from netloupe.analysis.diff.numbers.constants import Constant

_MUL, _ADD, _SUB = ops.Binary("mul"), ops.Binary("add"), ops.Binary("sub")


class _Term(NamedTuple):
    """The expression ± value × scale + shift."""

    value: Edge
    scale: Constant
    shift: Constant | None = None
    is_negated: bool = False


def with_scale_last(out: Writer, function: str, a: Edge, b: Edge) -> Operand:
    """Rewrites a product or a sum so that the scale comes last. `None` if it is not part of a normalisation."""
    for x, other in ((a, b), (b, a)):
        if not (term := _scaled(other)):
            continue
        if function == "mul" and term.value.source.op == ops.Unary("rsqrt"):
            # x × (r × scale), where x may be the negated mean
            if negation := _source(x, ops.Unary("neg")):
                product = apply(out, ops.Unary("neg"), apply(out, _MUL, negation.edges[0], term.value))
            else:
                product = apply(out, _MUL, x, term.value)
            return apply(out, _MUL, product, term.scale)
        if function == "add" and (offset := _shifted(x)) and offset.scale is term.scale:
            # x × r × scale + (shift − mean × r × scale)
            normalized = apply(out, _SUB if offset.is_negated else _ADD, term.value, offset.value)
            return scaled_and_shifted(out, normalized, term.scale, offset.shift)[0]
    return None


def _source(x: Edge, op: ops.Op) -> Vertex | None:
    return x.source if x.source.op == op and len(x.source.edges) == 1 and not (x.moves or x.codes) else None


def _scaled(x: Edge) -> _Term | None:
    product = _source(x, _MUL)
    return _Term(product.edges[0], product.constants[0]) if product else None


def _shifted(x: Edge) -> _Term | None:
    vertex = _source(x, _ADD) or _source(x, _SUB)
    if not vertex or not (term := _scaled(vertex.edges[0])):
        return None
    is_negated = vertex.op == _SUB
    if is_negated and vertex.operands[0] is vertex.edges[0]:
        return None
    return term._replace(shift=vertex.constants[0], is_negated=is_negated)
