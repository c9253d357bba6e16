"""Floods that no sample grows into by itself: fillers in text, shapes of graphs, and empty packing."""

import functools
import gzip
import json
import math
import random
import struct
import tarfile
import zipfile
import zlib

from tests.ncnn.builders import param
from tests.pytorch.pickling import zipped
from tests.robustness import samples
from tests.robustness.floods import Flood
from tests.wire.encoding import field

FAMILIES = [*samples.families(), "archives", "graphs"]
FILLERS = (b" ", b"\t", b"\n", b"\r", b"\xff\n", b"\xc2\xa0", b"#\n", b"# #", b"//\n", b",", b'""', b"\\n", b"9", b"a ")
TEXTS = {
    "acuity": ("cnn", "net.json", "net.quantize"),
    "bigdl": ("definition", "net.prototxt"),
    "caffe": ("pair", "net.prototxt"),
    "dlc": ("v3_unpacked", "dlc.metadata"),
    "ncnn": ("text", "net.param"),
    "pnnx": ("convolution", "net.pnnx.param"),
    "weights_only": ("sharded", "m.safetensors.index.json"),
}


def _filled(files, name, at, filler, count):
    return files | {name: files[name][:at] + filler * count + files[name][at:]}


def _fillers(family):
    case, *names = TEXTS[family]
    files = samples.models(family)[case]
    for name in names:
        text = files[name]
        middle = len(text) // 2
        places = {"start": 0, "line": text.find(b"\n", middle) + 1, "string": text.find(b'"', middle) + 1, "end": None}
        for place, at in places.items():
            for filler in FILLERS if at or place in ("start", "end") else ():
                make = functools.partial(_filled, files, name, len(text.rstrip()) if at is None else at, filler)
                yield Flood(f"{family}/{name}: {filler!r} at the {place}", make)


# Which earlier layers each one reads.
WIRINGS = {
    "chain": lambda n, count: [n - 1],
    "star": lambda n, count: [0],
    "apart": lambda n, count: [],
    "funnel": lambda n, count: range(n) if n == count else [0],
    "nested skips": lambda n, count: [n - 1, count - n] if 2 * n > count + 1 else [n - 1],
    "grid": lambda n, count: [n - 1, max(n - math.isqrt(count), 0)],
    "band": lambda n, count: range(max(n - 5, 0), n),
    "complete": lambda n, count: range(n) if n <= math.isqrt(10 * count) else None,
    "random": lambda n, count: random.Random(n).choices(range(n), k=2),
    "tangle": lambda n, count: random.Random(n).choices(range(count), k=5),
}
NAMINGS = {
    "deep names": lambda n: "/".join(f"s{n >> shift}" for shift in range(20, -1, -1)),
    "scattered names": lambda n: f"block{n % 97}/unit{n % 1009}/{n}",
    "wide names": lambda n: f"{n}" + "層\1&" * 40,
}


def wired(reads, name, count):
    wiring = [(n, inputs) for n in range(1, count + 1) if (inputs := reads(n, count)) is not None]
    lines = (f"Eltwise {name(n)} {len(ins)} 1 {' '.join(f'v{i}' for i in ins)} v{n} 0=1" for n, ins in wiring)
    return {"net.param": param("Input v0 0 1 v0 0=8", *lines)}


def _graphs():
    for wiring, reads in WIRINGS.items():
        yield Flood(f"graphs/{wiring}", functools.partial(wired, reads, str))
    for naming, name in NAMINGS.items():
        yield Flood(f"graphs/{naming}", functools.partial(wired, WIRINGS["chain"], name))


def _empty_blocks(count):
    packer = zlib.compressobj(wbits=31)
    start = packer.compress(samples.GAIN_NET) + packer.flush(zlib.Z_FULL_FLUSH)
    return {"net.param.gz": start + b"\0\0\0\xff\xff" * count + packer.flush()}


def _pax_header(text):
    header = tarfile.TarInfo("header")
    header.type, header.size = tarfile.XHDTYPE, len(text)
    return header.tobuf(tarfile.USTAR_FORMAT) + text + bytes(-len(text) % 512)


def _archives():
    packed, tarred = gzip.compress(samples.GAIN_NET), samples.tarred({"net.param": samples.GAIN_NET})
    noise = b"".join(random.Random(n).randbytes(16) + bytes(1008) for n in range(1024))
    junk = {f"{n}.txt": b'a "b" ' * 10_000 for n in range(200)}
    makers = {
        "empty members": lambda count: {"net.param.gz": packed + gzip.compress(b"") * count},
        "empty blocks": _empty_blocks,
        "padding": lambda count: {"net.param.gz": packed + bytes(64 * count)},
        "expansion": lambda count: {"net.param.gz": packed + gzip.compress(noise) * (count // 256)},
        "long header": lambda count: {"net.tar": _pax_header(b"9" * count) + tarred},
        "many headers": lambda count: {"net.tar": _pax_header(b"8 a=bcd\n") * count + tarred},
        "folders": lambda count: {"net.zip": samples.zipped({f"{n}/a.bin": b"\0\0\x0e\x89" for n in range(count)})},
        "inner archives": lambda count: {
            "net.zip": samples.zipped(
                dict.fromkeys(map(str, range(count // 1000)), samples.zipped(junk, zipfile.ZIP_DEFLATED))
            )
        },
    }
    return [Flood(f"archives/{name}", make) for name, make in makers.items()]


def _absent_shards(count):
    index = {"weight_map": {f"w{n}": f"m-{n}.safetensors" for n in range(count)}}
    return {"m.safetensors.index.json": json.dumps(index).encode()}


def overlapping_tensors(count):
    names = (b"w%d" % n for n in range(count))
    entries = (struct.pack(f"<Q{len(name)}sIQIQ", len(name), name, 1, 2**20, 0, 0) for name in names)
    return {"m.gguf": struct.pack("<4sIQQ", b"GGUF", 3, count, 0) + b"".join(entries) + bytes(2**22 + 32)}


def _onnx(graph):
    return {"model.onnx": field(1, 8) + field(7, graph) + field(8, field(2, 17))}


def _onnx_node(op, inputs, outputs, attributes=b""):
    return field(1, field(1, *inputs) + field(2, *outputs) + field(4, op) + attributes)


def _onnx_tensor(name, values=None):
    return field(1, 1) + field(2, 1) + field(8, name) + (values or field(9, bytes(4)))


def _external_files(count):
    places = (field(13, field(1, "location") + field(2, f"a/b/{n}")) + field(14, 1) for n in range(count))
    return _onnx(b"".join(field(5, _onnx_tensor(f"w{n}", place)) for n, place in enumerate(places)))


# What writes each input of one layer that has as many outputs.
SOURCES = {
    "inputs": lambda name: field(11, field(1, name)),
    "weights": lambda name: field(5, _onnx_tensor(name)),
    "constants": lambda name: _onnx_node(
        "Constant", [], [name], field(5, field(1, "value") + field(5, _onnx_tensor("")))
    ),
    "layers": lambda name: _onnx_node("Relu", ["x"], [name]),
}


def _wide_layer(source, count):
    inputs, outputs = ([f"{side}{n}" for n in range(count)] for side in "ab")
    readers = (_onnx_node("Relu", [name], [f"c{name}"]) + field(12, field(1, f"c{name}")) for name in outputs)
    return _onnx(
        b"".join([field(11, field(1, "x")), *map(source, inputs), _onnx_node("Sum", inputs, outputs), *readers])
    )


def _onnx_floods():
    wide = [Flood(f"onnx/wide layer on {name}", functools.partial(_wide_layer, make)) for name, make in SOURCES.items()]
    return [*wide, Flood("onnx/external files", _external_files)]


# A pickle's start, and opcodes that can follow it without end.
PICKLE_STEPS = {
    "marks": (b"", b"("),
    "lists": (b"]", b"]a"),
    "nested lists": (b"N", b"\x85"),
    "numbered keys": (b"}", b"J\0\0\0\1Ns"),
    "tuple keys": (b"}", b")Ns"),
    "memo": (b"N", b"r\0\0\0\x7f"),
    "globals": (b"N", b"ca\nb\n0"),
    "dotted global": (b"N", b"ca\n" + b"B." * 2000 + b"c\n0"),
    "calls of results": (b"ca\nb\n", b")R"),
    "attributes": (b"cbuiltins\ngetattr\nq\0ca\nB\nq\1", b"0h\0h\1VC\n\x86Rq\1"),
    "copies of a list": (b"cbuiltins\nset\nq\0(" + b"N" * 5000 + b"l\x85q\1", b"h\0h\1R0"),
    "states": (b"(" + b"".join(b"Vk%d\nN" % n for n in range(1000)) + b"dq\0ca\nB\n)R", b"h\0b"),
    "escapes": (b"N", b"S'\\q'\n0"),
    "long numbers": (b"N", b"L" + b"9" * 4000 + b"\n0"),
}


def _pickle_steps(start, step, count):
    return {"net.pt": zipped({"data.pkl": start + step * count + (b"N." if step == b"(" else b"."), "version": b"3"})}


def _pytorch_floods():
    return [Flood(f"pytorch/{name}", functools.partial(_pickle_steps, *steps)) for name, steps in PICKLE_STEPS.items()]


_OTHERS = {
    "archives": _archives,
    "graphs": _graphs,
    "onnx": _onnx_floods,
    "pytorch": _pytorch_floods,
    "weights_only": lambda: [
        Flood("weights_only/absent shards", _absent_shards),
        Flood("weights_only/overlapping tensors", overlapping_tensors),
    ],
}


def made_floods(family):
    return [*(_fillers(family) if family in TEXTS else ()), *_OTHERS.get(family, list)()]
