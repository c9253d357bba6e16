"""Passing a call of an operator of tensors on to the recorder."""

from __future__ import annotations

from typing import Any

from netloupe import budget, limits
from netloupe.dialects.aten.catalog import OperatorExtra
from netloupe.dialects.aten.signatures import Computed
from netloupe.formats.pytorch.recording.layers import Call
from netloupe.formats.pytorch.script import containers, dtypes, packed, sizes
from netloupe.formats.pytorch.script.tracer import Tracer
from netloupe.formats.pytorch.script.values import (
    CONSTANT_TYPES,
    Boxed,
    Instance,
    NotFollowedError,
    Sizes,
    Unknown,
    describe,
    graph_values,
)
from netloupe.model import Value

_TAKE_NUMBERS = frozenset(("add", "sub", "rsub", "mul", "div", "floor_divide", "true_divide", "remainder", "fmod"))
"""Operators whose second operand means the same as a number and as a tensor without axes."""
_INTEGER_CODES = (0, 1, 2, 3, 4, 11)


def record(tracer: Tracer, op: str, arguments: list[Any], keywords: dict[str, Any], count: int | None) -> Any:
    if packed.is_involved(op):
        if (result := packed.without_layer(tracer, op, arguments)) is not NotImplemented:
            return result
        op, arguments = packed.spread(tracer, op, arguments)
    if op.removesuffix("_") in _TAKE_NUMBERS and len(arguments) > 1 and isinstance(arguments[0], Value | Boxed):
        arguments = [tracer.unboxed(arguments[0]), _as_number(tracer, arguments[1]), *arguments[2:]]
    if op == "slice" and not keywords and _takes_all(arguments):
        return arguments[0]
    # The argument is a device, not an element type.
    if op == "to" and len(arguments) > 1 and isinstance(arguments[1], str):
        arguments = [arguments[0], *(arguments[2:] or [None])]
    if tracer.version < 5:
        keywords = _with_old_defaults(tracer, op, arguments, keywords)
    positional = [_argument(tracer, argument) for argument in arguments]
    call = tracer.recorder.resolve(op, positional, {name: _argument(tracer, each) for name, each in keywords.items()})
    if tracer.lacks_sizes and call.operator and call.operator.kind in ("convolution", "deconvolution"):
        _suppose_batch(tracer, call)
    if call.results == ("tensors",):
        return tracer.heap.made(tracer.record(call, _list_length(tracer, call)))
    results = tracer.record(call, count if call.results is None else None)
    return results[0] if len(results) == 1 else tuple(results)


def _takes_all(arguments: list[Any]) -> bool:
    """Whether a slice takes a whole axis. PyTorch prints each `:` in `x[:, :, 0]` as a slice."""
    tensor, _, start, end, step = [*arguments, *[None] * 5][:5]
    return isinstance(tensor, Value) and start in (None, 0) and end in (None, 2**63 - 1) and step in (None, 1)


def _as_number(tracer: Tracer, operand: Any) -> Any:
    if isinstance(operand, Boxed) and operand.tensor is None:
        return operand.number
    return tracer.wrapped_numbers.get(operand, operand) if isinstance(operand, Value) else operand


def _with_old_defaults(tracer: Tracer, op: str, arguments: list[Any], keywords: dict[str, Any]) -> dict[str, Any]:
    """Apply old defaults: up to PyTorch 1.6, `full` always made floats, and up to 1.5, `div` truncated integers."""
    if op == "full" and keywords.get("dtype") is None:
        return {**keywords, "dtype": 6}
    if op in ("div", "div_") and tracer.version < 4 and not keywords:
        codes = (dtypes.settled_code(tracer, x) if isinstance(x, Value) else _code_of(x) for x in arguments)
        if all(code in _INTEGER_CODES for code in codes):
            return {"rounding_mode": "trunc"}
    return keywords


def _code_of(number: Any) -> int:
    return 4 if isinstance(number, int) or (isinstance(number, Computed) and number.type == "int") else 7


def _argument(tracer: Tracer, value: Any, depth: int = 0) -> Any:
    if type(value) in CONSTANT_TYPES or (isinstance(value, Value | Computed) and depth < 2):
        return value
    if isinstance(value, Boxed) and depth < 2:
        return tracer.unboxed(value)
    if isinstance(value, Instance) and not depth:  # the operator is not known, so its weights are all we can show
        return graph_values(value)
    value = containers.as_plain_list(tracer, value)
    if isinstance(value, Sizes) and not (value.start or depth):
        return tracer.emit("size", value.tensor)
    if isinstance(value, list | tuple) and not tracer.heap.has_steps(value):
        budget.spend(budget.RECORD + 2 * len(value))
        limits.RANK.check(depth, tracer.file)
        if isinstance(value, list):
            tracer.heap.note_read(value)
        return [_argument(tracer, item, depth + 1) for item in value]
    if isinstance(value, Unknown | Sizes):
        raise NotFollowedError(value.reason if isinstance(value, Unknown) else sizes.NO_RANK)
    raise NotFollowedError(f"an operator gets {describe(value)} in a form that a layer can't take")


def _suppose_batch(tracer: Tracer, call: Call) -> None:
    """Assume that a convolution's input is a batch if its size is unknown, although it may be a single sample."""
    tensor, weight = call.arguments.get("input"), call.arguments.get("weight")
    spatial = OperatorExtra.of(call.operator).spatial
    shape = weight.constant.shape if isinstance(weight, Value) and weight.constant else None
    if isinstance(tensor, Value) and (spatial or shape):
        tracer.suppose_rank(tensor, len(shape) if shape else 2 + len(spatial))


def _list_length(tracer: Tracer, call: Call) -> int:
    """The length of the list of tensors that a call returns."""
    first, second = [*call.arguments.values(), None, None][:2]
    if isinstance(first, list):  # such as meshgrid
        return len(first)
    is_cut_at_indices = call.op in ("tensor_split", "hsplit", "vsplit", "dsplit")
    if isinstance(second, list):
        return len(second) + is_cut_at_indices
    if is_cut_at_indices:
        return max(1, tracer.fixed_integer(second, "the number of parts"))
    if (
        call.op in ("where", "nonzero_numpy")
        and isinstance(first, Value)
        and (shape := tracer.shape(first)) is not None
    ):
        return max(1, len(shape))
    raise NotFollowedError(f"the number of tensors that {call.op} gives is not known")
