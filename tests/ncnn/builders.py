"""Small ncnn files of our own."""

import struct

import numpy as np

import netloupe

MAGIC = 7767517
FLOAT32, FLOAT16, BFLOAT16, INT8, TABLE = 0, 0x01306B47, 0x01348B83, 0x000D4B38, 1


def param(*lines):
    """A text structure with a correct header."""
    blobs = sum(int(line.split()[3]) for line in lines)
    return "\n".join([str(MAGIC), f"{len(lines)} {blobs}", *lines, ""]).encode()


def input_line(name, shape):
    ids = {1: (0,), 2: (1, 0), 3: (2, 1, 0), 4: (2, 11, 1, 0)}[len(shape)]
    return f"Input {name} 0 1 {name} " + " ".join(f"{key}={size}" for key, size in zip(ids, shape, strict=True))


def one_layer(op, parameters, shapes, outputs=1):
    """A layer named "layer", on inputs of these shapes."""
    names = [f"in{index}" for index in range(len(shapes))]
    blobs = " ".join([*names, *(f"out{index}" for index in range(outputs))])
    return param(*map(input_line, names, shapes), f"{op} layer {len(names)} {outputs} {blobs} {parameters}")


def words(*numbers):
    return b"".join(struct.pack("<f" if isinstance(number, float) else "<i", number) for number in numbers)


def raw(values):
    return np.asarray(values, "<f4").tobytes()


def flagged(flag, data):
    return struct.pack("<I", flag) + padded(data)


def padded(data):
    return data + bytes(-len(data) % 4)


def packed_rows(codes, bits):
    rows = [sum((int(code) % 2**bits) << bits * place for place, code in enumerate(row)) for row in codes]
    return padded(b"".join(row.to_bytes((len(codes[0]) * bits + 7) // 8, "little") for row in rows))


def open_files(folder, files, **options):
    """Write the files, and open the first."""
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return netloupe.load(folder / next(iter(files)), **options)


def codes_of(model):
    return [(finding.severity, finding.code) for finding in netloupe.check(model) if finding.code != "weights-missing"]


KERNEL = np.arange(54, dtype=np.float32).reshape(2, 3, 3, 3) / 64
MATRIX = np.arange(10, dtype=np.float32).reshape(5, 2) - 4
CLASSIFIER = param(
    "Input data 0 1 data 0=8 1=6 2=3",
    "Convolution conv 1 1 data conv 0=2 1=3 4=1 5=1 6=54 9=2 -23310=1,0.1",
    "Pooling pool 1 1 conv pool 0=1 4=1",
    "InnerProduct fc 1 1 pool fc 0=5 2=10",
)
CLASSIFIER_WEIGHTS = flagged(FLOAT16, KERNEL.astype("<f2").tobytes()) + raw([1, 2]) + flagged(FLOAT32, raw(MATRIX))
BINARY_CLASSIFIER = words(
    *(MAGIC, 4, 4),
    *(16, 0, 1, 0, 0, 8, 1, 6, 2, 3, -233),
    *(6, 1, 1, 0, 1, 0, 2, 1, 3, 4, 1, 5, 1, 6, 54, 9, 2, -23310, 1, 0.1, -233),
    *(21, 1, 1, 1, 2, 0, 1, 4, 1, -233),
    *(15, 1, 1, 2, 3, 0, 5, 2, 10, -233),
)
POSITIONAL_CLASSIFIER = b"""4 4
Input data 0 1 data 3 6 8
Convolution conv 1 1 data conv 2 3 1 1 1 1 54
Pooling pool 1 1 conv pool 1 0 1 0 1
InnerProduct fc 1 1 pool fc 5 0 10
"""
POSITIONAL_BINARY_CLASSIFIER = words(
    *(4, 4),
    *(16, 0, 1, 0, 3, 6, 8),
    *(6, 1, 1, 0, 1, 2, 3, 1, 1, 1, 1, 54),
    *(21, 1, 1, 1, 2, 1, 0, 1, 0, 1),
    *(15, 1, 1, 2, 3, 5, 0, 10),
)
SEQUENCE = param(
    "Input x 0 1 x -23330=5,2,4,3,1,1",
    "Split fork 1 2 x a b",
    "Gemm packed 1 1 a c 3=1 5=1 8=2 9=4 18=410",
    "InnerProduct int8 1 1 b d 0=2 2=8 8=2",
    "Concat both 2 1 c d e 0=1",
    "RNN rnn 1 1 e f 0=1 1=4",
    'Reshape shape 1 1 f g 6="-1,//(0h,3)"',
    "Crop crop 1 1 g h -23309=1,1 -23310=1,-233 -23311=1,1",
    "Own own 1 1 h i 0=1.5 1=word",
)
SEQUENCE_WEIGHTS = b"".join(
    [
        packed_rows([[1, -2, 3, -4], [5, -6, 7, 0]], 4) + raw([2, 4]) + raw([1, 1, 2, 2]),
        flagged(INT8, bytes(range(8))) + raw([2, 4]) + raw([1]),
        flagged(TABLE, raw(np.arange(256) / 256) + bytes(range(4))),
        flagged(BFLOAT16, b"\x80\x3f") + flagged(FLOAT32, raw([0.5])),
    ]
)


def samples():
    return {
        "text": {"net.param": CLASSIFIER, "net.bin": CLASSIFIER_WEIGHTS},
        "binary": {"net.param.bin": BINARY_CLASSIFIER, "net.bin": CLASSIFIER_WEIGHTS},
        "positional": {"net.param": POSITIONAL_CLASSIFIER, "net.bin": CLASSIFIER_WEIGHTS},
        "positional-binary": {"net.param.bin": POSITIONAL_BINARY_CLASSIFIER, "net.bin": CLASSIFIER_WEIGHTS},
        "encodings": {"net.param": SEQUENCE, "net.bin": SEQUENCE_WEIGHTS},
    }
