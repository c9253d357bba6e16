"""Arithmetic on plain numbers, such as sizes, for which programs use the same operators as for tensors."""

from __future__ import annotations

from netloupe.dialects.aten.signatures import Computed, NumberType
from netloupe.formats.pytorch.recording.layers import Call

_GIVE: dict[str, NumberType] = {
    **dict.fromkeys(("eq", "ne", "lt", "le", "gt", "ge", "__not__", "isnan", "isinf"), "bool"),
    **dict.fromkeys(("div", "truediv", "true_divide", "sqrt", "log", "log2", "exp", "sin", "cos", "round"), "float"),
    **dict.fromkeys(("floor", "ceil", "trunc"), "int"),
}
_KEEP_TYPE = frozenset(
    (
        *("add", "sub", "mul", "floordiv", "floor_divide", "remainder", "fmod", "pow", "neg", "abs"),
        *("sym_max", "sym_min", "prim::max", "prim::min", "prim::abs", "maximum", "minimum"),
        *("__and__", "__or__", "__xor__", "__lshift__", "__rshift__"),
    )
)
ROUNDINGS = ("floor", "ceil", "trunc")
"""Operators that return an int for a number, but keep the type of a tensor."""


def number_type(call: Call) -> NumberType | None:
    """The type of the result, if the call computes one number from others."""
    if call.op not in _GIVE and call.op not in _KEEP_TYPE:
        return None
    operands = [item for item in call.arguments.values() if not isinstance(item, str)]
    types = {item.type if isinstance(item, Computed) else type(item).__name__ for item in operands}
    if not types <= {"int", "float", "bool"} or "rounding_mode" in call.arguments:
        return None
    if call.op in _GIVE:
        return _GIVE[call.op]
    return "float" if "float" in types else "bool" if types == {"bool"} and call.op.startswith("__") else "int"
