"""Compares runs (chains) of activations and affine operations, which converters merge, split and reorder freely."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from netloupe import ops
from netloupe.analysis.diff.comparing.affine import ONE, ZERO, affine_of_run, compare_affine
from netloupe.analysis.diff.comparing.axes import OperandAxes
from netloupe.analysis.diff.comparing.groups import Findings
from netloupe.analysis.diff.comparing.settings import agree, operation_name, setting_change, setting_text
from netloupe.analysis.diff.comparing.weights import compare_constants
from netloupe.analysis.diff.elements.alignment import IDENTITY, Alignment
from netloupe.analysis.diff.graph.vertices import Edge, Operand, Vertex
from netloupe.analysis.diff.numbers.constants import Constant, number
from netloupe.analysis.diff.result import Change, IncomparableError

_SIGNS = {"add": "+", "sub": "−", "mul": "×", "div": "/", "pow": "^"}
_NAMES_OF_CONSTANTS = {"add": "bias", "sub": "bias", "mul": "scale", "div": "divisor", "pow": "exponent"}
_NORM_NAMES = "", "scale", "bias", "mean", "variance"
_MAX_FORMULA = 200


def compare_pair(left: Vertex, right: Vertex, alignment: Alignment | None) -> Findings:
    """Compares two pointwise vertices, setting by setting if they are alike, and otherwise as functions."""
    found = Findings()
    a, b = left.op, right.op
    if a is not None and a == b and len(left.operands) == len(right.operands) == 1:
        return found
    kinds = list(map(type, left.operands)), list(map(type, right.operands))
    is_alike = kinds[0] == kinds[1] and type(a) is type(b) and a is not None
    if is_alike and getattr(a, "function", "") == getattr(b, "function", ""):
        _compare_alike(found, left, right, alignment)
        if found.changes and (together := compare_runs([left], [right], alignment)).is_equal and _may_cancel(found):
            return together
        return found
    slopes = [slope and slope.scalar() for slope in map(_slope, (left, right))]
    if None not in slopes:
        return Findings(list(setting_change("slope", *slopes)))
    return compare_runs([left], [right], alignment)


def _may_cancel(found: Findings) -> bool:
    """Whether the changes may cancel out, as in a batch norm that is stored differently. One changed weight can't."""
    return len(found.changes) > 1 or found.changes[0].kind != "weights"


def compare_runs(left: Sequence[Vertex], right: Sequence[Vertex], alignment: Alignment | None) -> Findings:
    """Compares two runs by the function that each computes as a whole. `alignment` is that of their inputs."""
    found, both = Findings(), (*left, *right)
    try:
        if all(vertex.family == "affine" for vertex in both):
            ours, theirs = affine_of_run(left), affine_of_run(right)
            is_plain = not (left and right) or all(part.size == 1 for part in theirs)
            axes = None if is_plain else OperandAxes(alignment, left[0].edges[0].fact, right[0].edges[0].fact)
            compare_affine(found, ours, theirs, axes)
            if not (found.changes and is_scalar(both)):
                return found
        elif is_scalar(both):
            from netloupe.analysis.diff.comparing.functions import Function, are_equal

            if are_equal(Function(left), Function(right)):
                return found
        elif len(left) == len(right) == 1 and len(slopes := list(filter(None, map(_slope, both)))) == 2:
            _compare_aligned(found, "slope", left[0], right[0], slopes, alignment)
            return found
    except IncomparableError as reason:
        return Findings(unchecked={"weights": str(reason)})
    except (TypeError, ValueError):
        return Findings(unchecked={"weights": "their constants are no real numbers"})
    return Findings([_change_of_function(left, right)])


def is_scalar(vertices: Sequence[Vertex]) -> bool:
    return all(constant.size == 1 for vertex in vertices for constant in vertex.constants)


def _compare_alike(found: Findings, left: Vertex, right: Vertex, alignment: Alignment | None) -> None:
    a, b = left.op, right.op
    if isinstance(a, ops.Clip) and isinstance(b, ops.Clip):
        if "clip" not in (operation_name(a), operation_name(b)) and not agree(a, b):
            found.changes.append(_change_of_function([left], [right]))
        else:
            found.changes += [*setting_change("min", a.low, b.low), *setting_change("max", a.high, b.high)]
    elif isinstance(a, ops.Activation) and isinstance(b, ops.Activation):
        name = "slope" if a.function in ("leaky_relu", "hard_sigmoid", "hard_swish") else "alpha"
        found.changes += [*setting_change(name, a.alpha, b.alpha), *setting_change("beta", a.beta, b.beta)]
    elif isinstance(a, ops.BatchNorm) and isinstance(b, ops.BatchNorm):
        found.changes += setting_change("epsilon", a.epsilon, b.epsilon)
    names = ("", "slope") if isinstance(a, ops.PRelu) else _NORM_NAMES
    if isinstance(a, ops.Binary):
        names = (_NAMES_OF_CONSTANTS.get(a.function, "constant"),) * 2
    has_same_axis = alignment == IDENTITY and getattr(a, "axis", None) == getattr(b, "axis", None)
    for name, ours, theirs in zip(names, left.operands, right.operands, strict=False):
        if isinstance(ours, Constant) and isinstance(theirs, Constant):
            name = "mask" if ours.is_mask or theirs.is_mask else name
            if has_same_axis and ours.shape == theirs.shape:
                compare_constants(found, name, ours, theirs)
            else:
                _compare_aligned(found, name, left, right, [ours, theirs], alignment)


def _compare_aligned(
    found: Findings,
    name: str,
    left: Vertex,
    right: Vertex,
    constants: Sequence[Constant],
    alignment: Alignment | None,
) -> None:
    ours, theirs = constants
    try:
        ours, theirs = _broadcastable(left, ours), _broadcastable(right, theirs)
        if theirs.size != 1:
            theirs = OperandAxes(alignment, left.edges[0].fact, right.edges[0].fact).as_on_left(theirs)
    except IncomparableError as reason:
        found.unchecked.setdefault("weights", str(reason))
        return
    before = len(found.changes)
    compare_constants(found, name, ours, theirs, broadcasts=True)
    places = [[axis - len(c.sizes) for axis, size in enumerate(c.sizes) if size != 1] for c in (ours, theirs)]
    if len(found.changes) > before and len(places[0]) == len(places[1]) == 1 and places[0] != places[1]:
        axes = OperandAxes(IDENTITY, left.edges[0].fact, left.edges[0].fact)
        found.changes[before:] = [axes.change_of_axes(*places)]


def _broadcastable(vertex: Vertex, constant: Constant) -> Constant:
    axis, shape = getattr(vertex.op, "axis", None), vertex.edges[0].fact.shape
    if axis is None or constant.size == 1:
        return constant
    if not shape:
        raise IncomparableError("the shape of its input is not known")
    return constant.along(axis, len(shape))


def _slope(vertex: Vertex) -> Constant | None:
    op = vertex.op
    if isinstance(op, ops.Activation) and op.function == "leaky_relu":
        return number(op.alpha, "float32")
    return vertex.constants[0] if isinstance(op, ops.PRelu) else ZERO if op == ops.Clip(0.0) else None


def _change_of_function(left: Sequence[Vertex], right: Sequence[Vertex]) -> Change:
    is_fused = any(vertex.node and vertex.node.activation for vertex in (*left, *right))
    texts = function_text(left), function_text(right)
    return Change("attribute", "activation", *texts) if is_fused else Change("op", "function", *texts)


def function_text(vertices: Sequence[Vertex]) -> str:
    """Describes what the vertices compute: a name such as "relu", or else a formula in x."""
    text = "x"
    for vertex in _as_named(vertices) or vertices:
        steps = (_as_named([vertex]) or vertex.steps) if vertex.op is None else [vertex]
        texts: dict[Vertex, str] = {}
        for step in steps:
            texts[step] = _formula(step, [_operand_text(x, text, texts) for x in step.operands if x])[:_MAX_FORMULA]
        text = texts[steps[-1]]
    return "none" if text == "x" else text.removesuffix("(x)") if text.count("(") == 1 and " " not in text else text


def _as_named(vertices: Sequence[Vertex]) -> list[Vertex]:
    """The named activation that these vertices compute, as a list of one vertex. Empty if there is none."""
    if any(vertex.op is None for vertex in vertices) and is_scalar(vertices):
        from netloupe.analysis.diff.comparing.functions import known_activation

        with contextlib.suppress(IncomparableError, TypeError, ValueError):
            return known_activation(vertices)
    return []


def _operand_text(x: Operand, outer: str, texts: dict[Vertex, str]) -> str:
    if isinstance(x, Edge):
        return texts.get(x.source, outer)
    value = (x or ONE).scalar()
    return "mask" if x and x.is_mask else "weights" if value is None else setting_text(value)


def _formula(step: Vertex, operands: Sequence[str]) -> str:
    op = step.op
    assert op is not None
    if isinstance(op, ops.Binary) and op.function in _SIGNS:
        return f" {_SIGNS[op.function]} ".join(f"({x})" if " + " in x or " − " in x else x for x in operands)
    name = operation_name(op)
    settings = (op.low, op.high) if name == "clip" and isinstance(op, ops.Clip) else ()
    if isinstance(op, ops.Activation) and op.function == "leaky_relu":
        settings = (op.alpha,)  # type: ignore[assignment]
    shown = operands[:1] if isinstance(op, ops.BatchNorm | ops.ChannelAffine | ops.PRelu) else operands
    return f"{name}({', '.join([*shown, *map(setting_text, settings)])})"
