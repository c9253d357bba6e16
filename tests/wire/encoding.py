"""Writing binary protobuf by field number, for fixtures."""

import struct


def varint(value):
    value %= 2**64
    data = bytearray()
    while value > 127:
        data.append(value & 127 | 128)
        value >>= 7
    return bytes(data) + bytes([value])


def field(number, *values):
    """One occurrence for each value: an int is a varint, a float a float32, and text or bytes length-delimited."""
    data = b""
    for value in values:
        if isinstance(value, int):
            data += varint(number << 3) + varint(value)
        elif isinstance(value, float):
            data += varint(number << 3 | 5) + struct.pack("<f", value)
        else:
            payload = value.encode() if isinstance(value, str) else value
            data += varint(number << 3 | 2) + varint(len(payload)) + payload
    return data


def packed(number, values, code=None):
    """Varints, or with `code` that type of `struct`."""
    values = list(values)
    return field(number, struct.pack(f"<{len(values)}{code}", *values) if code else b"".join(map(varint, values)))
