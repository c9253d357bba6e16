"""Element-wise operations. They keep the current arrangement of their operands' axes."""

from __future__ import annotations

import math
from collections.abc import Sequence

import onnx_ir as ir

from netloupe import ops
from netloupe.convert.emitter import (
    Emits,
    Emitter,
    Result,
    Written,
    arrangement_of,
    leading_arrangement,
    moves_constants,
)
from netloupe.convert.errors import NotConvertibleError
from netloupe.convert.operands import PLAIN, Arrangement, Const, Operand, onnx_type
from netloupe.model.dtypes import integer_range, is_float
from netloupe.model.shape import element_count
from netloupe.ops.dims import differs

emits = Emits()

_NAMES = {
    "is_inf": "IsInf",
    "is_nan": "IsNaN",
    "greater_equal": "GreaterOrEqual",
    "less_equal": "LessOrEqual",
    "leaky_relu": "LeakyRelu",
    "thresholded_relu": "ThresholdedRelu",
    "hard_sigmoid": "HardSigmoid",
}
_PARAMETERS = {
    **dict.fromkeys(("leaky_relu", "thresholded_relu", "elu", "celu"), ("alpha",)),
    "selu": ("alpha", "gamma"),
    "hard_sigmoid": ("alpha", "beta"),
    "shrink": ("lambd", "bias"),
}


def onnx_name(function: str) -> str:
    return _NAMES.get(function, function.capitalize())


def _in_place(out: Emitter, op_type: str, x: Operand, *more: ir.Value | None, **attributes: object) -> Written:
    return Written(out.node(op_type, out.read(x, arrangement_of(x)), *more, **attributes), arrangement_of(x))


def broadcasting(out: Emitter, op_type: str, operands: Sequence[Operand], **attributes: object) -> Written:
    """Write a node whose inputs are broadcast against each other."""
    if all(arrangement_of(x) == PLAIN for x in operands):
        return Written(out.node(op_type, *map(out.read, operands), **attributes))
    rank = max(x.rank for x in operands)
    wanted = leading_arrangement(operands, rank)
    if wanted.order is None:  # an extra leading axis of size 1 broadcasts like any other
        each = [Arrangement(None, arrangement_of(x).batched) for x in operands]
        return Written(out.node(op_type, *map(out.read, operands, each), **attributes), wanted)
    values = []
    for x in operands:
        if isinstance(x, Const) and element_count(x.shape) == 1:
            values.append(out.read(x))
        else:
            values.append(out.read(out.reshaped(x, (1,) * (rank - x.rank) + x.shape), wanted))
    return Written(out.node(op_type, *values, **attributes), wanted)


def along(out: Emitter, vector: Operand, axis: int, rank: int) -> Operand:
    """Reshape a vector so that it broadcasts along `axis` of a value of this rank."""
    size = element_count(vector.shape)
    return out.reshaped(vector, (1,) if size == 1 else (size or -1, *[1] * (rank - 1 - axis % rank)))


@emits(ops.Identity)
@moves_constants
def identity(out: Emitter, op: ops.Identity, x: Operand) -> Result:
    return x


@emits(ops.Constant)
def constant(out: Emitter, op: ops.Constant) -> Result:
    dtype = op.dtype or "float32"
    if all(isinstance(item, int | float) for item in op.values):
        return Const.of(op.values, dtype, op.shape)
    sizes = out.sizes([int(item) if isinstance(item, float) else item for item in op.values])
    sizes = sizes if len(op.shape) == 1 else out.node("Reshape", sizes, out.literal(op.shape))
    return Written(sizes if dtype == "int64" else out.node("Cast", sizes, to=onnx_type(dtype)))


@emits(ops.OnnxOp)
def onnx_op(out: Emitter, op: ops.OnnxOp, *operands: Operand | None) -> Sequence[Result]:
    out.require(op.since, op.name)
    attributes = {name: value for name, value in op.attributes if value != ()}
    inputs = list(map(out.optional, operands))
    if op.name == "Resize" and (sizes := operands[-1]) and (value := inputs[-1]) and value.shape is None:
        out.describe(value, sizes.fact)  # ONNX's checker needs their number, and can't infer it in a subgraph
    return list(map(Written, out.node_outputs(op.name, inputs, len(op.outputs), attributes)))


@emits(ops.Unary)
def unary(out: Emitter, op: ops.Unary, x: Operand) -> Result:
    if op.function == "square":
        return out.binary("mul", x, x)
    if op.function == "rsqrt":
        return out.apply(ops.Unary("reciprocal"), out.apply(ops.Unary("sqrt"), x))
    if op.function in ("floor", "ceil", "round", "trunc") and not is_float(x.dtype):
        return x
    if op.function == "trunc":
        whole = out.apply(ops.Unary("floor"), out.apply(ops.Unary("abs"), x))
        return out.binary("mul", out.apply(ops.Unary("sign"), x), whole)
    return _in_place(out, onnx_name(op.function), x)


@emits(ops.Activation)
def activation(out: Emitter, op: ops.Activation, x: Operand) -> Result:
    function = op.function
    if function == "hard_swish" and out.opset >= 14 and math.isclose(op.alpha, 1 / 6, rel_tol=1e-6) and op.beta == 0.5:
        return _in_place(out, "HardSwish", x)
    if function in ("gelu", "gelu_tanh") and out.opset >= 20:
        return _in_place(out, "Gelu", x, approximate="tanh" if function == "gelu_tanh" else None)
    if function == "relu" and not is_float(x.dtype):
        return out.binary("max", x, 0)
    if function == "log_sigmoid":
        return out.apply(ops.Unary("neg"), out.apply(ops.Activation("softplus"), out.apply(ops.Unary("neg"), x)))
    if (gate := _gate(out, op, x)) is not None:
        return out.binary("mul", x, gate)
    parameters = zip(_PARAMETERS.get(function, ()), (float(op.alpha), float(op.beta)), strict=False)
    return _in_place(out, onnx_name(function), x, **dict(parameters))


def _gate(out: Emitter, op: ops.Activation, x: Operand) -> Operand | None:
    """The factor f in x × f, for an activation that this opset has no operator for."""
    if op.function == "swish":
        return out.apply(ops.Activation("sigmoid"), x)
    if op.function == "hard_swish":
        return out.apply(ops.Activation("hard_sigmoid", op.alpha, op.beta), x)
    if op.function == "mish" and out.opset < 18:
        return out.apply(ops.Activation("tanh"), out.apply(ops.Activation("softplus"), x))
    if op.function == "gelu":
        curve = out.apply(ops.Unary("erf"), out.binary("div", x, math.sqrt(2)))
    elif op.function == "gelu_tanh":
        cubic = out.binary("add", x, out.binary("mul", out.binary("pow", x, 3), 0.044715))
        curve = out.apply(ops.Activation("tanh"), out.binary("mul", cubic, math.sqrt(2 / math.pi)))
    else:
        return None
    return out.binary("mul", out.binary("add", curve, 1), 0.5)


@emits(ops.Clip)
def clip(out: Emitter, op: ops.Clip, x: Operand) -> Result:
    low, high = -math.inf, math.inf
    if x.dtype.startswith(("int", "uint")):
        low, high = integer_range(x.dtype)
    lower = out.literal(op.low, x.dtype) if op.low > low else None
    return _in_place(out, "Clip", x, lower, out.literal(op.high, x.dtype) if op.high < high else None)


@emits(ops.PRelu)
def prelu(out: Emitter, op: ops.PRelu, x: Operand, slope: Operand) -> Result:
    return broadcasting(out, "PRelu", [x, slope if op.axis is None else along(out, slope, op.axis, x.rank)])


@emits(ops.Binary)
def binary(out: Emitter, op: ops.Binary, x: Operand, *others: Operand) -> Result:
    function = op.function
    if len(others) > 1 and (function in ("max", "min") or (function == "add" and is_float(x.dtype))):
        return broadcasting(out, "Sum" if function == "add" else onnx_name(function), [x, *others])
    if len(others) != 1:
        for other in others:
            x = out.binary(function, x, other)
        return x
    y = others[0]
    if function != "pow" and x.dtype != y.dtype:
        raise NotConvertibleError(f"it combines {x.dtype} with {y.dtype}")
    if function == "not_equal":
        return out.apply(ops.Unary("not"), out.binary("equal", x, y))
    if function == "squared_difference":
        return out.apply(ops.Unary("square"), out.binary("sub", x, y))
    if function == "atan2":
        return _atan2(out, x, y)
    if function == "floor_div":
        if is_float(x.dtype):
            return out.apply(ops.Unary("floor"), out.binary("div", x, y))
        return out.binary("div", out.binary("sub", x, out.binary("mod", x, y)), y)
    if function == "mod" and is_float(x.dtype):  # for floats, ONNX has only fmod
        rest = out.binary("fmod", x, y)
        has_wrong_sign = out.binary("less", out.binary("mul", rest, out.apply(ops.Unary("sign"), y)), 0)
        return out.apply(ops.Where(), has_wrong_sign, out.binary("add", rest, y), rest)
    if function == "fmod":
        return broadcasting(out, "Mod", [x, y], fmod=1)
    return broadcasting(out, onnx_name(function), [x, y])


def _atan2(out: Emitter, y: Operand, x: Operand) -> Operand:
    def choose(condition: Operand, first: Operand | float, second: Operand | float) -> Operand:
        choices = (item if isinstance(item, Operand) else Const.of(item, y.dtype) for item in (first, second))
        return out.apply(ops.Where(), condition, *choices)

    angle = choose(out.binary("equal", y, 0), 0, out.apply(ops.Unary("atan"), out.binary("div", y, x)))
    turned = out.binary("add", angle, choose(out.binary("less", y, 0), -math.pi, math.pi))
    return choose(out.binary("less", x, 0), turned, angle)


@emits(ops.Where)
def where(out: Emitter, op: ops.Where, condition: Operand, x: Operand, y: Operand) -> Result:
    if x.dtype == "bool":  # ONNX Runtime has no Where for booleans
        otherwise = out.binary("and", out.apply(ops.Unary("not"), condition), y)
        return out.binary("or", out.binary("and", condition, x), otherwise)
    return broadcasting(out, "Where", [condition, x, y])


@emits(ops.Cast)
def cast(out: Emitter, op: ops.Cast, x: Operand) -> Result:
    return x if x.fact.dtype == op.dtype else _in_place(out, "Cast", x, to=onnx_type(op.dtype))


@emits(ops.Quantize, ops.Dequantize)
def quantize(
    out: Emitter, op: ops.Quantize | ops.Dequantize, x: Operand, scale: Operand, zero_point: Operand | None = None
) -> Result:
    code_type = op.dtype if isinstance(op, ops.Quantize) else x.dtype
    if op.block_size or code_type not in ("int8", "uint8", "int32") or scale.dtype != "float32":
        out.require(21, f"quantising {scale.dtype} to {code_type} in this way")
    is_single = element_count(scale.shape) == 1 and not op.block_size
    if not is_single and not -x.rank <= op.axis < x.rank:
        raise NotConvertibleError(f"its input has no axis {op.axis} for its scales")
    if not is_single and not op.block_size and differs(x.shape[op.axis], element_count(scale.shape)):
        raise NotConvertibleError(f"it has {element_count(scale.shape)} scales for an axis of {x.shape[op.axis]}")
    if zero_point is None and isinstance(op, ops.Quantize):
        zero_point = out.apply(ops.Expand(scale.shape), Const.of(0, code_type))
    if is_single:
        scale, zero_point = out.reshaped(scale, ()), out.reshaped(zero_point, ()) if zero_point else None
    arrangement = PLAIN if op.block_size else arrangement_of(x)
    axis = None if is_single else arrangement.position(op.axis, x.rank)
    inputs = out.read(x, arrangement), out.read(scale), out.optional(zero_point)
    return Written(
        out.node(f"{type(op).__name__}Linear", *inputs, axis=axis, block_size=op.block_size or None), arrangement
    )
