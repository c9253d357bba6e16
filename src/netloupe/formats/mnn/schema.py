"""The constants from MNN's schema that the code needs. The slots of the layers' settings are in the catalogue."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from netloupe.wire.flatbuffers import Table

# Parameter tables, by their numbers in the union OpParameter.
BLOB, CONVOLUTION, PLUGIN, EXTRA, LOOP, FUSED_LINEAR = 7, 9, 30, 78, 92, 103

NCHW, NHWC, NC4HW4 = "NCHW", "NHWC", "NC4HW4"
_FORMATS = {0: NCHW, 1: NHWC, 2: NC4HW4, 3: "NHWC4"}

# fmt: off
_RUNTIME_TYPES = {
    1: "float32", 2: "float32", 3: "int32", 4: "uint8", 5: "int16", 6: "int8", 7: "string", 9: "int32", 10: "int32",
    11: "int8", 12: "uint8", 13: "int32", 14: "bfloat16", 15: "int16", 16: "uint16", 17: "uint16", 19: "float32",
}
# fmt: on


def format_name(number: int) -> str:
    return _FORMATS.get(number, "UNKNOWN")


def runtime_type(number: int) -> str | None:
    """The type that MNN computes in for a `DataType`: booleans and int64 are int32, and all floats float32."""
    return _RUNTIME_TYPES.get(number)


def nested(table: Table | None, slots: tuple[int, ...]) -> Table | None:
    for slot in slots:
        table = table and table.table(slot)
    return table
