"""Peak memory of `netloupe info` on 10 GB of weights, beside that on 10 MB, and on a PyTorch checkpoint of 5 GB.

    python benchmarks/large_files.py

The files are sparse, so they take no room. Needs Linux or macOS. Exits 1 if any run takes 200 MB or more,
or 100 MB for the checkpoint.
"""

from __future__ import annotations

import io
import os
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
from weight_files import MATRIX_BYTES, WIDTH, measure, write_onnx, write_safetensors

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.pytorch.pickling import Pickler, Stored, view

MOST_MEGABYTES = 200
LAYER_COUNTS = (1, 1000)
CHECKPOINT_MEGABYTES = 100
CHECKPOINT_LAYERS = 163  # each has a weight and Adam's two moments


class SparseFile(io.FileIO):
    def write(self, data: bytes) -> int:  # type: ignore[override]
        if len(data) != MATRIX_BYTES:
            return super().write(data)
        self.seek(len(data), os.SEEK_CUR)
        return len(data)


def write_checkpoint(folder: Path, layers: int) -> Path:
    """As torch.save writes it, which beyond 4 GiB is ZIP64."""
    zeros = np.zeros(WIDTH * WIDTH, "float32")

    def matrix() -> object:
        return view(Stored(zeros), 0, (WIDTH, WIDTH), (WIDTH, 1))

    moments = {i: {"exp_avg": matrix(), "exp_avg_sq": matrix()} for i in range(layers)}
    weights = {f"layers.{i}.weight": matrix() for i in range(layers)}
    pickler, path = Pickler(), folder / "checkpoint.pt"
    with SparseFile(path, "w") as file, zipfile.ZipFile(file, "w") as archive:
        checkpoint = {"model": weights, "optimizer": {"state": moments, "param_groups": []}}
        archive.writestr("checkpoint/data.pkl", pickler.dumps(checkpoint))
        for key in pickler.storages.values():
            archive.writestr(f"checkpoint/data/{key}", zeros.tobytes())
        archive.writestr("checkpoint/version", "3")
    return path


def peak_megabytes(path: Path, parameters: int) -> float:
    summary, _, peak = measure("info", path)
    if not any(f"{parameters:,}" in line for line in summary):
        raise SystemExit(f"the summary of {path.name} does not give its {parameters:,} parameters")
    return peak


def main() -> int:
    worst = 0.0
    for title, write in (("safetensors", write_safetensors), ("ONNX, external data", write_onnx)):
        with tempfile.TemporaryDirectory() as folder:
            small, large = (peak_megabytes(write(Path(folder), n), n * WIDTH * WIDTH) for n in LAYER_COUNTS)
        print(f"{title:20} 10 MB: {small:4.0f} MB   10 GB: {large:4.0f} MB   ratio {large / small:.2f}")
        worst = max(worst, small, large)
    with tempfile.TemporaryDirectory() as folder:
        path = write_checkpoint(Path(folder), CHECKPOINT_LAYERS)
        peak = peak_megabytes(path, CHECKPOINT_LAYERS * WIDTH * WIDTH)
        print(f"{'PyTorch checkpoint':20} {path.stat().st_size / 1e9:.1f} GB: {peak:3.0f} MB")
    return int(worst >= MOST_MEGABYTES or peak >= CHECKPOINT_MEGABYTES)


if __name__ == "__main__":
    sys.exit(main())
