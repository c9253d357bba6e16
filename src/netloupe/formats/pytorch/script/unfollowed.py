"""Replacing the part of a function that can't be followed with one unknown layer, which gives the reason."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from netloupe.dialects.aten.signatures import Computed
from netloupe.formats.pytorch.script.frame import Frame
from netloupe.formats.pytorch.script.known_functions import only_checks
from netloupe.formats.pytorch.script.syntax import Expression, type_arguments, type_name
from netloupe.formats.pytorch.script.tracer import Tracer
from netloupe.formats.pytorch.script.types import NUMBER_TYPES
from netloupe.formats.pytorch.script.values import NotFollowedError, RaisedError, Unknown, graph_values
from netloupe.model import Finding, Value


def stand_in(tracer: Tracer, frame: Frame, error: NotFollowedError | RaisedError) -> Any:
    """The result of a function that has stopped at `error`. If a caller can do better, the error is raised again."""
    function, result = frame.function, frame.function.signature[1]
    has_result = type_name(result) != "NoneType"
    if isinstance(error, RaisedError):
        if tracer.is_in_subgraph:
            raise error
        tracer.report_raised(str(error))
        if not has_result:
            return None
    elif not has_result and only_checks(function):
        return None
    elif tracer.open_attempts or not has_result:  # the side effects of a function without a result can't be shown
        raise error
    reason = f"it raises an exception: {error}" if isinstance(error, RaisedError) else str(error)
    live = [value for name, value in frame.variables.items() if frame.is_used_from(name, frame.line)]
    is_method = function.signature[0][:1] and function.signature[0][0].name == "self"
    op = f"{function.owner.rpartition('.')[2]}.{function.name}" if is_method else function.name
    outputs = unfollowed_layer(tracer, op, live, _count(result), reason)
    return _typed(result, iter(outputs), f"it needs a result of {op:.200}, which is not followed")


def unfollowed_layer(tracer: Tracer, op: str, operands: Any, count: int, reason: str) -> list[Value]:
    outputs = tracer.unknown_layer(op, graph_values(operands), count, {"reason": f"{reason:.300}"})
    tracer.unfollowed.update(outputs)
    message = f"{op:.200} is shown only in part, since {reason:.300}. An unknown layer stands for the rest."
    hint = " Giving the sizes of the inputs may help." if tracer.lacks_sizes else ""
    tracer.report(Finding("warning", "not-followed", message + hint, details={"operator": op}))
    return outputs


def _count(type: Expression | None) -> int:
    return sum(map(_count, type_arguments(type))) if type_name(type) == "Tuple" else 1


def _typed(type: Expression | None, outputs: Iterator[Value], reason: str) -> Any:
    name = type_name(type)
    if name == "Tuple":
        return tuple([_typed(item, outputs, reason) for item in type_arguments(type)])
    value = next(outputs)
    if name in NUMBER_TYPES:
        return Computed(value, NUMBER_TYPES[name])
    return value if name == "Tensor" else Unknown(reason, (value,))
