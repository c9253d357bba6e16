"""Translating TensorFlowOpLayer, TensorFlow 2.0 to 2.3's wrapper for one operator, into later versions' functions."""

from __future__ import annotations

import base64
import contextlib
import re
from typing import Any

from netloupe.formats.keras.values import Call, references

_SAME_IN_MATH = (
    "Abs Sign Floor Ceil Round Square Sqrt Rsqrt Reciprocal Exp Expm1 Log Log1p Erf Sin Cos Tan Asin Acos Atan "
    "Sinh Cosh Sigmoid Tanh Softplus LogicalNot IsNan"
)
_PAIRS_IN_MATH = "Maximum Minimum Pow SquaredDifference Equal NotEqual Less LessEqual Greater GreaterEqual LogicalAnd"
_REDUCTIONS = ("Sum", "Mean", "Max", "Min", "Prod", "All", "Any")


def _snake(name: str) -> str:
    return re.sub("(?<=.)(?=[A-Z])", "_", name).lower()


_FUNCTIONS = {
    **{op: f"math.{_snake(op)} x" for op in _SAME_IN_MATH.split()},
    **{op: f"math.{_snake(op)} x y" for op in _PAIRS_IN_MATH.split()},
    **{op: f"math.reduce_{op.lower()} input_tensor axis" for op in _REDUCTIONS},
    **{op: f"nn.{_snake(op)} features" for op in ("Relu", "Relu6", "Elu", "Selu", "LeakyRelu", "Softsign")},
    **{op: f"nn.{_snake(op)} input" for op in ("DepthToSpace", "SpaceToDepth")},
    **{op: f"nn.{_snake(op)} logits" for op in ("Softmax", "LogSoftmax")},
    **{op: f"{_snake(op)} input" for op in ("Identity", "StopGradient", "Squeeze", "Shape", "ZerosLike", "OnesLike")},
    **dict.fromkeys(("Add", "AddV2"), "math.add x y"),
    **dict.fromkeys(("MatMul", "BatchMatMul", "BatchMatMulV2"), "linalg.matmul a b"),
    **dict.fromkeys(("Pad", "PadV2", "MirrorPad"), "pad tensor paddings constant_values"),
    "Sub": "math.subtract x y",
    "Mul": "math.multiply x y",
    "RealDiv": "math.truediv x y",
    "FloorDiv": "math.floordiv x y",
    "Neg": "math.negative x",
    "BiasAdd": "nn.bias_add value bias",
    "AddN": "math.add_n *inputs",
    "SelectV2": "where condition x y",
    "Cast": "cast x",
    "ArgMax": "math.argmax input axis",
    "Reshape": "reshape tensor shape",
    "ExpandDims": "expand_dims input axis",
    "Transpose": "transpose a perm",
    "ConcatV2": "concat *values axis",
    "Pack": "stack *values",
    "Unpack": "unstack value",
    "Split": "split axis value",
    "SplitV": "split value num_or_size_splits axis",
    "Tile": "tile input multiples",
    "Fill": "fill dims value",
    "StridedSlice": "strided_slice input_ begin end strides",
    "Slice": "slice input_ begin size",
    "GatherV2": "gather params indices axis",
    "ResizeBilinear": "image.resize images size",
    "ResizeNearestNeighbor": "image.resize images size",
}
"""For each operator, the equivalent function and that function's name for each of the operator's inputs."""
_ATTRIBUTES = {
    "keep_dims": "keepdims",
    "squeeze_dims": "axis",
    "DstT": "dtype",
    "adj_x": "adjoint_a",
    "adj_y": "adjoint_b",
    "num_split": "num_or_size_splits",
}
_OF_TYPES = re.compile("T[a-z]*|SrcT|Index|N|index_type|Truncate|incompatible_shape_error")
_TYPES = {"DT_FLOAT": "float32", "DT_HALF": "float16", "DT_DOUBLE": "float64"}


def _definition(config: dict[str, Any]) -> dict[str, Any]:
    definition = config.get("node_def")
    return definition if isinstance(definition, dict) else {}


def function_of(config: dict[str, Any]) -> str | None:
    op = _definition(config).get("op")
    return f"tf.{_FUNCTIONS[op].split()[0]}" if isinstance(op, str) and op in _FUNCTIONS else None


def as_function_call(config: dict[str, Any], call: Call) -> Call:
    """Rebuild the function's call. The layer's call has only the tensors; its config has the constants, by position."""
    definition, constants = _definition(config), config.get("constants")
    constants = constants if isinstance(constants, dict) else {}
    tensors = references(call.arguments)[::-1]
    places = map(str, range(len(tensors) + len(constants)))
    operands = [constants[place] if place in constants else tensors.pop() if tensors else None for place in places]
    op, names = definition["op"], _FUNCTIONS[definition["op"]].split()[1:]
    if names[0].startswith("*"):
        count = len(operands) - len(names) + 1
        operands = [operands[:count], *operands[count:]]
    stated = definition.get("attr")
    keywords: dict[str, Any] = {
        str(_ATTRIBUTES.get(name, name)): _value(value)
        for name, value in (stated.items() if isinstance(stated, dict) else ())
        if not _OF_TYPES.fullmatch(name)
    }
    if op.startswith("Resize"):  # the function always samples at pixel centres, so other settings stay unread
        keywords["method"] = "bilinear" if op == "ResizeBilinear" else "nearest"
        is_usual = keywords.pop("half_pixel_centers", False) and not keywords.pop("align_corners", False)
        keywords |= {} if is_usual else {"half_pixel_centers": False}
    return Call([], keywords | {name.lstrip("*"): operand for name, operand in zip(names, operands, strict=False)})


def _value(stated: Any) -> Any:
    """Decode an attribute from protobuf's JSON, which writes integers as strings and strings in base64."""
    if not (isinstance(stated, dict) and stated):
        return stated
    kind, value = next(iter(stated.items()))
    with contextlib.suppress(ValueError, TypeError, AttributeError):
        if kind == "list":
            return [int(item) for item in value.get("i", ())]
        if kind == "i":
            return int(value)
        if kind == "s":
            return base64.b64decode(value).decode()
        if kind == "type":
            return _TYPES.get(value, value[3:].lower())
    return value
