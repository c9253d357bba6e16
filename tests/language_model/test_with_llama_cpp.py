"""The caches that GGUF's keys imply, against the buffers that llama.cpp allocates for the same file."""

import re
import shutil
import subprocess

import gguf
import numpy as np
import pytest

import netloupe
from netloupe.analysis.language_model import language_model_of

PROGRAM = shutil.which("llama-batched-bench")
pytestmark = pytest.mark.skipif(PROGRAM is None, reason="needs llama.cpp")

CONTEXT, MIB = 8192, 2**20
USUAL = {"context_length": CONTEXT, "embedding_length": 128, "block_count": 6, "feed_forward_length": 64}
USUAL |= {"attention.head_count": 4, "attention.head_count_kv": 2, "vocab_size": 96}
USUAL |= {"attention.layer_norm_rms_epsilon": 1e-5, "attention.layer_norm_epsilon": 1e-5}
WINDOW = {"attention.sliding_window": 1024}
HEADS = {"attention.key_length": 64, "attention.value_length": 64}
EXPERTS = {"expert_count": 8, "expert_used_count": 2, "expert_feed_forward_length": 32}
STATE = {"ssm.conv_kernel": 4, "ssm.inner_size": 256, "ssm.state_size": 64, "ssm.time_step_rank": 4}
HYBRID = {"attention.head_count_kv": [0, 0, 2] * 2}
LATENT = {"attention.head_count_kv": 1, "attention.kv_lora_rank": 96, "attention.q_lora_rank": 32}
LATENT |= {"attention.key_length": 128, "attention.value_length": 96, "rope.dimension_count": 32}
LATENT |= {"attention.key_length_mla": 96, "attention.value_length_mla": 64, "expert_shared_count": 1}
ARCHITECTURES = {
    "llama": {},
    "qwen3moe": HEADS | EXPERTS,
    "gemma2": HEADS | WINDOW,
    "gemma3": HEADS | WINDOW,
    "gpt-oss": HEADS | WINDOW | EXPERTS,
    "deepseek2": LATENT | EXPERTS | {"leading_dense_block_count": 1},
    "openelm": HEADS | {"attention.head_count_kv": [1, 1, 1, 2, 2, 4]},
    "lfm2": HYBRID | {"shortconv.l_cache": 3},
    "jamba": HYBRID | STATE,
}


def write(path, name, keys, shapes):
    writer = gguf.GGUFWriter(path, name)
    writer.add_tokenizer_model("none")
    for key, value in keys.items():
        {list: writer.add_array, float: writer.add_float32, int: writer.add_uint32}[type(value)](f"{name}.{key}", value)
    for tensor, shape in shapes.items():
        writer.add_tensor(tensor, np.zeros(shape[::-1], np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def log_of_loading(path, name, keys):
    """The file gets each tensor that llama.cpp misses, in the shape that it asks for, until it loads."""
    shapes, by_role = {}, {}
    options = f"-c {CONTEXT} -b 256 -ub 256 -npp 1 -ntg 1 -npl 1 -t 1 -fit off -v".split()
    for _ in range(400):
        write(path, name, keys, shapes)
        run = subprocess.run([PROGRAM, "-m", path, *options], capture_output=True, text=True, errors="replace")
        if run.returncode == 0:
            return run.stderr
        if found := re.search(r"tensor '([^']*)' has wrong shape; expected ([\d, ]+), got", run.stderr):
            shapes[found[1]] = by_role[found[1].split(".")[-2], found[1][-4:]] = tuple(map(int, found[2].split(",")))
        elif found := re.search(r"missing tensor '([^']*)'", run.stderr):
            shapes[found[1]] = by_role.get((found[1].split(".")[-2], found[1][-4:]), (3,))
    pytest.fail(run.stderr[-2000:])


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_buffers(tmp_path, name):
    log = log_of_loading(tmp_path / "m.gguf", name, USUAL | ARCHITECTURES[name])
    figures = language_model_of(netloupe.load(tmp_path / "m.gguf"))
    # llama.cpp gives a layer with a window room for one more batch, so those are compared for each token.
    buffers = re.findall(r"llama_kv_cache: size = +([\d.]+) MiB \( *(\d+) cells, +(\d+) layers", log)
    each_token = sum(float(size) * MIB / int(cells) for size, cells, _ in buffers)
    assert figures.record()["cache_bytes_per_token"] == pytest.approx(each_token, rel=0.005)
    windows = sum(int(layers) for _, cells, layers in buffers if int(cells) < CONTEXT)
    assert sum(layer.window is not None for layer in figures.cache.layers) == windows
    states = [float(size) for size in re.findall(r"RS buffer size = +([\d.]+)", log)] or [0]
    assert figures.record()["state_bytes"] / MIB == pytest.approx(states[-1], abs=0.006)
