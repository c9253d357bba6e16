"""Small weight files, written by their format's own library unless it would refuse to."""

import io
import json
import struct
import tempfile
from pathlib import Path

import gguf
import numpy as np
import safetensors.numpy


def arrays():
    random = np.random.default_rng(2)
    return {
        "layers.10.fc.weight": random.standard_normal((4, 32), np.float32),
        "layers.2.fc.bias": random.standard_normal(4).astype(np.float16),
        "layers.2.fc.weight": random.standard_normal((4, 32), np.float32),
        "steps": np.array([7], np.int64),
    }


def sharded():
    first, *rest = arrays().items()
    shards = {"m-1.safetensors": dict([first]), "m-2.safetensors": dict(rest)}
    index = {"metadata": {"total_size": 1040}, "weight_map": {name: file for file in shards for name in shards[file]}}
    files = {file: safetensors.numpy.save(tensors) for file, tensors in shards.items()}
    return {"m.safetensors.index.json": json.dumps(index).encode(), **files}


def gguf_files(tensors, types=None, **options):
    """`types` names the block type of those tensors that are given as raw blocks."""
    with tempfile.TemporaryDirectory() as folder:
        writer = gguf.GGUFWriter(Path(folder, "m.gguf"), "llama", **options)
        writer.add_block_count(2)
        writer.add_token_list([f"t{i}" for i in range(20)])
        writer.add_token_scores([0.5] * 20)
        for name, array in tensors.items():
            writer.add_tensor(name, array, raw_dtype=(types or {}).get(name))
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        return {path.name: path.read_bytes() for path in sorted(Path(folder).iterdir())}


UINT8, UINT16, UINT32, INT32, STRING, ARRAY, UINT64 = 0, 2, 4, 5, 8, 9, 10


def gguf_string(text):
    data = text if isinstance(text, bytes) else text.encode()
    return struct.pack("<Q", len(data)) + data


def entry(key, type, value):
    """One of GGUF's metadata. The value is a number, a string, or its bytes."""
    if isinstance(value, int):
        value = struct.pack({UINT16: "<H", UINT32: "<I", INT32: "<i", UINT64: "<Q"}[type], value)
    return gguf_string(key) + struct.pack("<I", type) + (gguf_string(value) if isinstance(value, str) else value)


def described(name="w", dims=(8,), type=0, offset=0):
    """A GGUF tensor's description, with the innermost dimension first."""
    return gguf_string(name) + struct.pack(f"<I{len(dims)}QIQ", len(dims), *dims, type, offset)


def raw_gguf(tensors, entries=(), data=bytes(32), alignment=32):
    header = struct.pack("<4sIQQ", b"GGUF", 3, len(tensors), len(entries)) + b"".join([*entries, *tensors])
    return header + bytes(-len(header) % alignment) + data


def packed(codes, bits, word="<i4"):
    """Each row's codes one after the other, from the low bits of its first word on."""
    size = np.dtype(word).itemsize
    length = -(-codes.shape[-1] * bits // (8 * size)) * size
    rows = [sum(int(code) << bits * place for place, code in enumerate(row)) for row in codes]
    return np.array([np.frombuffer(row.to_bytes(length, "little"), word) for row in rows])


def gptq(codes, bits):
    """A layer of two groups, from codes with a row for each input."""
    inputs, outputs = codes.shape
    return {
        "fc.qweight": np.ascontiguousarray(packed(codes.T, bits).T),
        "fc.qzeros": packed(codes[:2], bits),
        "fc.scales": np.ones((2, outputs), np.float16),
        "fc.g_idx": np.arange(inputs, dtype=np.int32) * 2 // inputs,
    }


def saved(save, *arguments, **named):
    file = io.BytesIO()
    save(file, *arguments, **named)
    return file.getvalue()


def samples():
    q8 = gguf.GGMLQuantizationType.Q8_0
    weight = arrays()["layers.2.fc.weight"]
    return {
        "safetensors": {"m.safetensors": safetensors.numpy.save(arrays(), {"format": "pt"})},
        "sharded": sharded(),
        "gptq": {"m.safetensors": safetensors.numpy.save(gptq(np.arange(128).reshape(16, 8) % 13, 4))},
        "gguf": gguf_files(arrays()),
        "gguf_split": gguf_files(arrays(), split_max_tensors=2),
        "gguf_big_endian": gguf_files(arrays(), endianess=gguf.GGUFEndian.BIG),
        "gguf_blocks": gguf_files({"output.weight": gguf.quantize(weight, q8)}, {"output.weight": q8}),
        "npz": {"m.npz": saved(np.savez, **arrays())},
        "npz_deflated": {"m.npz": saved(np.savez_compressed, **arrays())},
        "npy": {"m.npy": saved(np.save, np.asfortranarray(weight))},
    }
