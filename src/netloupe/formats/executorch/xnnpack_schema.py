"""The fields of XNNPACK's nodes."""

from __future__ import annotations

from typing import Any, NamedTuple

from netloupe import limits
from netloupe.errors import ModelError
from netloupe.wire.flatbuffers import Table

ABSENT = 2**32 - 1
"""The id of an optional input that is left out."""

_UNARY = "<input >output flags"
_BINARY = "<input <other >output flags"
_CONVOLUTION = (
    "padding*4 kernel*2 stride*2 dilation*2 group_input_channels group_output_channels groups adjustment*2 "
    "<input <weight <bias >output flags"
)
_POOL = "padding*4 kernel*2 stride*2 dilation*2 <input >output flags"

# fmt: off
_NODES = dict(enumerate((
    ("Add", _BINARY), ("FullyConnected", "<input <weight <bias >output flags"), ("Softmax", _UNARY),
    ("Sigmoid", _UNARY), ("StaticTranspose", "- dims[] <input >output flags"), ("Clamp", _UNARY),
    ("Conv2d", _CONVOLUTION), ("Div", _BINARY), ("StaticResizeBilinear2D", "size*2 <input >output flags"),
    ("StaticConstantPad", "before[] after[] value. <input >output flags"), ("AvgPooling2d", _POOL),
    ("Minimum", _BINARY), ("DepthwiseConv2d", _CONVOLUTION), ("MaxPooling2d", _POOL), ("Multiply", _BINARY),
    ("Subtract", _BINARY), ("Floor", _UNARY), ("Convert", _UNARY), ("GlobalAvgPooling2d", _UNARY),
    ("StaticReshape", "- shape[] <input >output flags"),
    ("ArgMaxPooling2d", "padding*4 kernel*2 <input >output >indices flags"), ("SquareRoot", _UNARY),
    ("Ceiling", _UNARY), ("Hardswish", _UNARY), ("LeakyReLU", "negative_slope. <input >output flags"),
    ("Maximum", _BINARY), ("Negate", _UNARY), ("Square", _UNARY), ("ELU", "alpha. <input >output flags"),
    ("Abs", _UNARY), ("PReLU", "<input <slope >output flags"),
    ("Concatenate2", "axis <input <input2 - - >output flags"),
    ("Concatenate3", "axis <input <input2 <input3 - >output flags"),
    ("Concatenate4", "axis <input <input2 <input3 <input4 >output flags"),
    ("StaticSlice", "- offsets[] sizes[] <input >output flags"),
    ("ScaledDotProductAttention", "<query <key <value <scale <mask >output flags"), ("BatchMatrixMultiply", _BINARY),
    ("Concatenate5", "axis <input <input2 <input3 <input4 >output flags <input5"), ("ConvTranspose2d", _CONVOLUTION),
    ("ReciprocalSquareRoot", _UNARY), ("Log", _UNARY), ("Gelu", _UNARY), ("Tanh", _UNARY), ("Exp", _UNARY),
    ("Sin", _UNARY), ("Copy", _UNARY), ("Cos", _UNARY),
), 1))
"""Each node's name and its fields in order, by its number in the schema's union.

`<` marks an input and `>` an output; `*2` takes two slots, `[]` is a vector, `.` is a float, and `-` is skipped.
"""
# fmt: on


class UnknownNodeError(ModelError):
    """Raised for a node from a newer schema, of which not even the inputs and outputs are known."""


class XnnNode(NamedTuple):
    op: str
    inputs: dict[str, int]
    outputs: list[int]
    attributes: dict[str, Any]
    bounds: tuple[float, float] | None
    """The range that the node's result is clamped to."""


def read_node(union: Table) -> XnnNode:
    number, table, clamp = union.scalar(0, "B"), union.table(1), union.table(3)
    if number not in _NODES or table is None:
        raise UnknownNodeError(f"{union.place} is of type {number}, which is newer than netloupe")
    name, fields = _NODES[number]
    node = XnnNode(f"XNN{name}", {}, [], {}, (clamp.scalar(0, "f", 0.0), clamp.scalar(1, "f", 0.0)) if clamp else None)
    slot = 0
    for field in fields.split():
        name, _, count = field.strip("<>[].").partition("*")
        if field[0] == "<":
            node.inputs[name] = table.scalar(slot, "I")
        elif field[0] == ">":
            node.outputs.append(table.scalar(slot, "I"))
        elif count:
            node.attributes[name] = [table.scalar(slot + step, "I") for step in range(int(count))]
        elif field.endswith("[]"):
            limits.RANK.check(table.count(slot), table.place)
            node.attributes[name] = list(table.numbers(slot, "I"))
        elif field != "-":
            node.attributes[name] = table.scalar(slot, "f", 0.0) if field.endswith(".") else table.scalar(slot, "I")
        slot += int(count or 1)
    return node
