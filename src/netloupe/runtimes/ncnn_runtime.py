"""Running a model in ncnn, in full precision. Any blob can be an input or an output, so the net is loaded once."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import ncnn  # type: ignore[import-untyped]
import numpy as np

from netloupe.runtimes.messages import Arrays

_SWITCHED_OFF = (
    *("use_fp16_packed", "use_fp16_storage", "use_fp16_arithmetic", "use_bf16_packed", "use_bf16_storage"),
    *("use_winograd_convolution", "use_vulkan_compute", "lightmode", "openmp_blocktime"),
)

Blob = tuple[int, int]
"""The position of a layer in the file, and that of the blob among its outputs. Names may be missing or repeated."""


def version() -> str:
    return str(ncnn.__version__)


def load(
    structure: str, is_binary: bool, weights: str, inputs: list[Blob], outputs: list[Blob]
) -> Callable[[Arrays], Arrays]:
    net, tops = _open(structure, is_binary, weights)

    def run(arrays: Arrays) -> Arrays:
        with net.create_extractor() as extractor:
            for (layer, port), array in zip(inputs, arrays, strict=True):
                if extractor.input(tops[layer][port], ncnn.Mat(np.ascontiguousarray(array)).clone()):
                    raise ValueError(f"it takes no input at layer {layer}")
            return [_extract(extractor, tops[layer][port]) for layer, port in outputs]

    return run


@functools.lru_cache(1)
def _open(structure: str, is_binary: bool, weights: str) -> tuple[Any, list[list[int]]]:
    net = ncnn.Net()
    for option in _SWITCHED_OFF:
        if hasattr(net.opt, option):
            setattr(net.opt, option, False)
    if (net.load_param_bin if is_binary else net.load_param)(structure):
        raise ValueError("it does not accept the layers")
    if net.load_model(weights):
        raise ValueError("it does not accept the weights")
    return net, [layer.tops for layer in net.layers()]


def _extract(extractor: Any, blob: int) -> Any:
    status, result = extractor.extract(blob)
    if status:
        raise ValueError(f"a layer fails with status {status}")
    return np.empty(0, np.float32) if result.empty() else np.array(result)
