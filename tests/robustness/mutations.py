"""Damage that keeps a file's outer form, and so gets past the first checks of a reader."""

import contextlib
import io
import json
import re
import struct
import zipfile

from netloupe import ModelError
from netloupe.storage import BytesSource
from netloupe.wire import protobuf

NUMBERS = (0, 1, 2, 3, 4, 5, 7, 8, 16, 255, -1, -2, -233, 2**16, 10**6, 10**9, 2**31 - 1, -(2**31), 2**40, 2**63 - 1)
SPELLINGS = (b"", b"nan", b"inf", b"1e999", b"0.5", b"-0.0", b"9" * 400, b"9" * 5000, b"true", b'"a"', "²".encode())
JSON_VALUES = (None, True, "", "a", 0.5, float("nan"), float("inf"), [], {}, [[]], [None], ["a"], {"a": 1}, "@a:out0")
_TOKEN = re.compile(rb"-?[0-9][0-9.]*|[A-Za-z_][\w.]*")


def mutated(data, random, words=()):
    """`data` with one change. `words` may take the place of its names, as operators of the same format do."""
    if not data:
        return random.randbytes(4)
    if data.startswith(b"PK\3\4"):
        change = _zip_entry
    elif data.isascii() and b"\0" not in data:
        change = _json if data.lstrip()[:1] in (b"{", b"[") and random.random() < 0.8 else _text
    else:
        change = _safetensors if data[8:10] == b'{"' else _protobuf
    if random.random() < 0.85:
        with contextlib.suppress(Exception):  # the file is not of that form, or no longer
            return change(data, random, words)
    return _bytes(data, random)


def _bytes(data, random):
    at, choice = random.randrange(len(data)), random.random()
    if choice < 0.4:
        width = random.choice((1, 2, 4, 4, 4, 8))
        at -= at % min(width, 4) if random.random() < 0.8 else 0
        return data[:at] + (random.choice(NUMBERS) % 256**width).to_bytes(width, "little") + data[at + width :]
    if choice < 0.85:
        byte = random.choice((data[at] ^ 1 << random.randrange(8), data[at] + 1, data[at] - 1, random.randrange(256)))
        return data[:at] + bytes([byte % 256]) + data[at + 1 :]
    return data[:at] + random.randbytes(random.randrange(3)) + data[at + random.randrange(9) :]


def _text(data, random, words):
    if random.random() < 0.25:
        return b"\n".join(_rearranged(data.split(b"\n"), random))
    tokens = list(_TOKEN.finditer(data))
    token, other = random.choice(tokens), random.choice(tokens)
    if not token[0][:1].isalpha():
        new = random.choice(SPELLINGS) if random.random() < 0.2 else b"%d" % random.choice(NUMBERS)
    else:
        new = random.choice(words).encode() if words and random.random() < 0.6 else other[0]
    return data[: token.start()] + new + data[token.end() :]


def _rearranged(items, random):
    """One item is dropped, moved or repeated."""
    index = random.randrange(len(items))
    item = items[index] if random.random() < 0.4 else items.pop(index)
    if random.random() < 0.6:
        items.insert(random.randint(0, len(items)), item)
    return items


def _json(data, random, words):
    places = [([json.loads(data)], 0)]
    for holder, key in places:
        item = holder[key]
        if isinstance(item, dict | list):
            places += [(item, inner) for inner in (item if isinstance(item, dict) else range(len(item)))]
    (holder, key), (other, other_key) = random.choice(places[1:]), random.choice(places)
    choices = [random.choice(NUMBERS), random.choice(JSON_VALUES), json.loads(json.dumps(other[other_key]))]
    if words and isinstance(holder[key], str):
        choices += random.choices(words, k=3)
    if words and isinstance(holder, dict) and random.random() < 0.2:
        key = random.choice(words)
    holder[key] = random.choice(choices)
    if random.random() < 0.1:
        del holder[key]
    return json.dumps(places[0][0][0]).encode()


def _safetensors(data, random, words):
    end = 8 + int.from_bytes(data[:8], "little")
    header = _json(data[8:end], random, words)
    return struct.pack("<Q", len(header)) + header + data[end:]


def _protobuf(data, random, words):
    fields = [
        (number, kind, first if kind == protobuf.VARINT else data[first:last])
        for number, (kind, first, last) in protobuf.scan(BytesSource("", data))
    ]
    index = random.choices(range(len(fields)), [len(str(value)) ** 0.7 for *_, value in fields])[0]
    number, kind, value = fields[index]
    choice = random.random()
    if choice < 0.08:
        fields = _rearranged(fields, random)
    elif choice < 0.11:
        fields[index] = random.randint(1, number + 8), kind, value
    elif kind == protobuf.VARINT:
        fields[index] = number, kind, random.choice((*NUMBERS, random.randrange(32), value + 1))
    elif kind != protobuf.BYTES:
        fields[index] = number, kind, _bytes(value, random).ljust(len(value))[: len(value)]
    else:
        fields[index] = number, kind, _payload(value, random, words)
    return b"".join(_field(*field) for field in fields)


def _payload(data, random, words):
    if re.fullmatch(rb"[\w.]*", data):
        return random.choice(words).encode() if words and random.random() < 0.7 else random.choice((b"", b"x", b"y"))
    try:
        return _protobuf(data, random, words)
    except ModelError:
        return _bytes(data, random)


def _field(number, kind, value):
    if kind == protobuf.VARINT:
        return _varint(number << 3) + _varint(value)
    return _varint(number << 3 | kind) + (_varint(len(value)) if kind == protobuf.BYTES else b"") + value


def _varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _zip_entry(data, random, words):
    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(packed, "w") as new:
        chosen = random.choice(old.infolist())
        for entry in old.infolist():
            content = old.read(entry) if entry.file_size < 2**20 else b""
            new.writestr(entry, mutated(content, random, words) if entry is chosen else content)
    return packed.getvalue()
