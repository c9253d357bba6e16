"""Adds an operation to the graph: as a constant, as a move, in its canonical form, or unchanged."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from netloupe import ops
from netloupe.analysis.diff.elements.moves import MOVES, known_sizes
from netloupe.analysis.diff.graph import codes
from netloupe.analysis.diff.graph.vertices import Edge, Operand
from netloupe.analysis.diff.graph.writer import Writer, family_of
from netloupe.analysis.diff.numbers.constants import Constant, computed
from netloupe.analysis.diff.result import IncomparableError
from netloupe.model import Fact

Results = Sequence[Operand] | None
"""The outputs of an operation's canonical form, or `None` to add the operation unchanged."""
Facts = Sequence[Fact]
Operands = Sequence[Operand]
_forms: dict[type[ops.Op], Callable[[Writer, Any, Operands, Facts], Results]] = {
    ops.Identity: lambda _out, _op, operands, _facts: operands,
    ops.Quantize: codes.quantize,
    ops.Dequantize: codes.dequantize,
    ops.ChooseScale: codes.choose_scale,
}


def add_operation(out: Writer, op: ops.Op, operands: Operands, facts: Facts) -> Operands:
    """Adds an operation in canonical form and returns its outputs, which are constants if all its operands are."""
    edges = [x for x in operands if type(x) is Edge]
    if facts and facts[0].contents is not None and edges and (known := _known_contents(facts)):
        return known
    if not edges:
        if isinstance(op, ops.Identity):
            return operands
        constants = computed(op, operands, [fact.shape for fact in facts])  # type: ignore[arg-type]
        if constants is not None:
            return constants
    elif isinstance(op, MOVES):
        return out.moved(edges[0], op, facts)
    for edge in edges:
        if edge.codes and not isinstance(op, ops.Dequantize | ops.Identity):
            return _add_on_codes(out, op, operands, facts, edge)
    if canonical_form := _forms.get(type(op)):
        try:
            if (results := canonical_form(out, op, operands, facts)) is not None:
                return results
        except (IncomparableError, ops.ShapeError):
            pass
    return add_plain(out, op, operands, facts)


def add_plain(out: Writer, op: ops.Op, operands: Operands, facts: Facts) -> list[Edge]:
    family = family_of(type(op))
    if family in ("activation", "affine") and (type(operands[0]) is not Edge or Edge in map(type, operands[1:])):
        family = "binary"
    return out.add(family, op, operands, facts)


def _known_contents(facts: Facts) -> list[Operand]:
    """The outputs as constants, if inference knows their values, as it does for shape arithmetic. Else empty."""
    if not all(fact.contents and all(isinstance(item, int | float) for item in fact.contents) for fact in facts):
        return []
    shapes = [known_sizes(fact.shape) or () for fact in facts]
    return [Constant(s, op=ops.Constant(f.contents or (), s, f.dtype)) for f, s in zip(facts, shapes, strict=True)]


def _add_on_codes(out: Writer, op: ops.Op, operands: Operands, facts: Facts, x: Edge) -> Operands:
    assert x.codes is not None
    if narrowed := codes.on_codes(out, op, x, x.codes):
        return [narrowed]
    if real := codes.on_real_numbers(op, operands, x.codes):
        plain = [replace(each, codes=None) if isinstance(each, Edge) else each for each in operands]
        results = add_operation(out, real, plain, facts)
        return [replace(out.rounded(y, x.codes), codes=x.codes) if isinstance(y, Edge) else y for y in results]
    numbers = [codes.as_numbers(out, each) if isinstance(each, Edge) else each for each in operands]
    return add_operation(out, op, numbers, facts)


def form(*classes: type[ops.Op]) -> Callable[[Any], Any]:
    """Registers the decorated function as the canonical form of these classes of operation."""

    def register(function: Any) -> Any:
        _forms.update(dict.fromkeys(classes, function))
        return function

    return register


def apply(out: Writer, op: ops.Op, *operands: Operand) -> Operand:
    """Adds a new operation, inferring its output shapes first, and returns its first output."""
    facts = op.infer(*(x.fact if isinstance(x, Edge) else x and Fact(x.shape) for x in operands)).outputs
    return add_operation(out, op, operands, facts)[0]


def shape_of(x: Operand) -> tuple[Any, ...]:
    shape = None if x is None else x.fact.shape if isinstance(x, Edge) else x.shape
    if shape is None:
        raise IncomparableError
    return shape


def scaled_and_shifted(out: Writer, x: Operand, scale: Operand, bias: Operand) -> list[Operand]:
    x = apply(out, ops.Binary("mul"), x, scale) if scale else x
    return [apply(out, ops.Binary("add"), x, bias) if bias else x]
