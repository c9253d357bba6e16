"""Writes FlatBuffers from plain values, with the `flatbuffers` package.

A table is a dict by slot. Its values are (struct code, number), (struct code, list), text, bytes, a table,
or a list of texts or of tables. `None` leaves a slot out.
"""

import struct

import flatbuffers

_PREPEND = {
    **{code: f"Int{8 * struct.calcsize(code)}" for code in "bhiq"},
    **{code: f"Uint{8 * struct.calcsize(code)}" for code in "BHIQ"},
    "f": "Float32",
    "d": "Float64",
    "?": "Bool",
}


def flat(table, identifier=None):
    builder = flatbuffers.Builder(0)
    builder.Finish(_write(builder, table, {}), identifier)
    return bytes(builder.Output())


def _is_scalar(value):
    return isinstance(value, tuple) and isinstance(value[1], int | float)


def _write(builder, value, written):
    """An object that occurs twice is written once."""
    if id(value) not in written:
        written[id(value)] = _write_new(builder, value, written)
    return written[id(value)]


def _write_new(builder, value, written):
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, bytes):
        builder.Prep(16, len(value))
        return builder.CreateByteVector(value)
    if isinstance(value, dict):
        return _write_table(builder, {slot: item for slot, item in value.items() if item is not None}, written)
    if isinstance(value, tuple):
        code, items = value
        width, prepend = struct.calcsize(code), getattr(builder, f"Prepend{_PREPEND[code]}")
    else:
        items = [_write(builder, item, written) for item in value]
        width, prepend = 4, builder.PrependUOffsetTRelative
    builder.StartVector(width, len(items), width)
    for item in reversed(items):
        prepend(item)
    return builder.EndVector()


def _write_table(builder, table, written):
    offsets = {slot: _write(builder, value, written) for slot, value in table.items() if not _is_scalar(value)}
    builder.StartObject(max(table, default=-1) + 1)
    for slot, value in table.items():
        if slot in offsets:
            builder.PrependUOffsetTRelativeSlot(slot, offsets[slot], 0)
        else:
            getattr(builder, f"Prepend{_PREPEND[value[0]]}Slot")(slot, value[1], None)
    return builder.EndObject()
