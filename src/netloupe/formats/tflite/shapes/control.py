"""Shapes and MACs of the operators that run subgraphs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from netloupe.model import Graph, Node, Shape, Value
from netloupe.model.shape import conflicts, merge
from netloupe.rules import Outcome, Rule, ShapeError, UnknownShapeError


def _enter(node: Node, body: Graph, operands: Sequence[Value], is_loop: bool = False) -> bool:
    """Give a body the shapes of its operands, and work it out. False if it was worked out for other shapes."""
    if len(operands) != len(body.inputs):
        message = f"passes {len(operands)} values to {body.name}, which takes {len(body.inputs)}"
        raise ShapeError(message, "port-count")
    if body.parent is node and not body.is_analysed:
        for index, (operand, parameter) in enumerate(zip(operands, body.inputs, strict=True)):
            if _differs(operand, parameter.stored_shape):
                shape = _in_every_round(operand, parameter) if is_loop else operand.current_shape
                parameter.current_shape, parameter.is_resized = shape, True
            elif not is_loop or _passes_through(node, index):
                parameter.current_shape = merge(parameter.stored_shape, operand.current_shape)
            if parameter.current_shape != parameter.stored_shape:
                parameter.current_origin = "unknown" if parameter.current_shape is None else "inferred"
                parameter.current_unknown = operand.current_unknown
    body.analyse()
    return body.is_analysed and (body.parent is node or all(map(_covers, body.inputs, operands)))


def _in_every_round(operand: Value, parameter: Value) -> Shape | None:
    """An axis that is fixed outside a loop and dynamic inside it changes from round to round."""
    shape, outside, inside = operand.current_shape, operand.stored_shape, parameter.stored_shape
    if not shape or not outside or not inside or not len(shape) == len(outside) == len(inside):
        return shape
    return tuple(None if b is None and a is not None else dim for dim, a, b in zip(shape, outside, inside, strict=True))


def _differs(operand: Value, shape: Shape | None) -> bool:
    """Whether a shape that was stored for this operand can't be relied on."""
    has_changed = operand.is_resized and operand.current_shape != operand.stored_shape
    return conflicts(operand.current_shape, shape) or (has_changed and operand.current_shape != shape)


def _covers(parameter: Value, operand: Value) -> bool:
    """Whether all that is assumed of a body's input is true of this operand."""
    return _common([parameter.current_shape, operand.current_shape]) == parameter.current_shape


def _passes_through(loop: Node, index: int) -> bool:
    body = _body(loop, "body")
    return index < min(len(body.inputs), len(body.outputs)) and body.inputs[index] is body.outputs[index]


def _common(shapes: Sequence[Shape | None]) -> Shape | None:
    """What is true of each of these shapes."""
    known = [shape for shape in shapes if shape is not None]
    if len(known) < len(shapes) or len({len(shape) for shape in known}) != 1:
        return None
    return tuple(dims[0] if len(set(dims)) == 1 else None for dims in zip(*known, strict=True))


def _body(node: Node, name: str) -> Graph:
    if name not in node.subgraphs:
        raise UnknownShapeError(f"its {name} can't be followed")
    return node.subgraphs[name]


def _macs(node: Node, body: Graph) -> int | None:
    """A body is added up once, by its first caller."""
    first = body.parent
    if first is not None and first is not node:
        return first.current_macs if first.kind == "call" or first.current_macs == 0 else None
    figures = [inner.current_macs for inner in body.nodes]
    return None if None in figures else sum(filter(None, figures))


def _choose(node: Node, bodies: Sequence[Graph], operands: Sequence[Value]) -> Outcome:
    """One of the bodies runs, once."""
    entered = [_enter(node, body, operands) for body in bodies]
    if not bodies or not all(entered):
        raise UnknownShapeError("its subgraph is shared with a layer that has other shapes")
    results = zip(*(body.outputs for body in bodies), strict=False)
    shapes = [_common([value.current_shape for value in values]) for values in results]
    macs = {_macs(node, body) for body in dict.fromkeys(bodies)}
    reason = "it depends on the branch that is taken" if len(bodies) > 1 else ""
    return Outcome(shapes, macs.pop() if len(macs) == 1 else None, reason=reason)


def _while(node: Node) -> Outcome:
    condition, body = _body(node, "condition"), _body(node, "body")
    entered = [_enter(node, graph, node.inputs, is_loop=True) for graph in (condition, body)]
    # The number of rounds is not known, so only a loop that has no products has a figure.
    macs = 0 if _macs(node, condition) == 0 == _macs(node, body) else None
    reason = "it may change from one round of the loop to the next"
    if not all(entered) or not all(map(_covers, body.inputs, body.outputs)):
        return Outcome([None] * len(node.outputs), macs, reason=reason)
    pairs = zip(node.inputs, body.outputs, strict=False)
    return Outcome([_common([first.current_shape, last.current_shape]) for first, last in pairs], macs, reason=reason)


RULES: Mapping[str, Rule] = {
    "call": lambda node: _choose(node, [_body(node, "body")], node.inputs),
    # What runs once, before the first input, is no part of an inference.
    "call_once": lambda node: Outcome([], macs=0),
    "if": lambda node: _choose(node, [_body(node, "then"), _body(node, "else")], node.inputs[1:]),
    "case": lambda node: _choose(node, list(node.subgraphs.values()), node.inputs[1:]),
    "while": _while,
}
