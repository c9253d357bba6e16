"""Small weight files, each written by its format's own library."""

import io
import json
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
        "gguf": gguf_files(arrays()),
        "gguf_split": gguf_files(arrays(), split_max_tensors=2),
        "gguf_big_endian": gguf_files(arrays(), endianess=gguf.GGUFEndian.BIG),
        "gguf_blocks": gguf_files({"output.weight": gguf.quantize(weight, q8)}, {"output.weight": q8}),
        "npz": {"m.npz": saved(np.savez, **arrays())},
        "npz_deflated": {"m.npz": saved(np.savez_compressed, **arrays())},
        "npy": {"m.npy": saved(np.save, np.asfortranarray(weight))},
    }
