"""Running a model in ncnn, in full precision. Any blob can be an input or an output, so the net is loaded once."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable
from typing import Any

import ncnn  # type: ignore[import-untyped]
import numpy as np

from netloupe.runtimes.messages import Arrays
from netloupe.runtimes.stopwatch import Stopwatch

_INEXACT = (
    *("use_fp16_packed", "use_fp16_storage", "use_fp16_arithmetic", "use_bf16_packed", "use_bf16_storage"),
    "use_winograd_convolution",
)
_SWITCHED_OFF = (*_INEXACT, "lightmode", "openmp_blocktime")
_AS_STORED = 1
"""Makes `extract` leave a blob packed and in its own precision."""

Blob = tuple[int, int]
"""A blob as (layer's position in the file, output index). Names are not used: they may be missing or repeated."""


def version() -> str:
    return str(ncnn.__version__)


def load(
    structure: str, is_binary: bool, weights: str, inputs: list[Blob], outputs: list[Blob]
) -> Callable[[Arrays], Arrays]:
    net, tops = _open(structure, is_binary, weights)

    def run(arrays: Arrays) -> Arrays:
        with net.create_extractor() as extractor:
            _feed(extractor, tops, inputs, arrays)
            return [_extract(extractor, tops[layer][port]) for layer, port in outputs]

    return run


def load_timed(
    structure: str, is_binary: bool, weights: str, inputs: list[Blob], outputs: list[Blob], threads: int, optimize: bool
) -> Stopwatch:
    """Times layers by extracting `outputs`, one blob of each layer in order, so that each extraction runs one."""
    net, tops = _open(structure, is_binary, weights, () if optimize else _INEXACT, threads)

    def time_layers(arrays: Arrays) -> list[float]:
        with net.create_extractor() as extractor:
            _feed(extractor, tops, inputs, arrays)
            # A second extraction costs only the call and the copy of the result, so subtract that overhead.
            return [_seconds(extractor, tops[n][port]) - _seconds(extractor, tops[n][port]) for n, port in outputs]

    return Stopwatch(time_layers)


def _seconds(extractor: Any, blob: int) -> float:
    start = time.perf_counter()
    status = extractor.extract(blob, _AS_STORED)[0]
    seconds = time.perf_counter() - start
    if status:
        raise ValueError(f"a layer fails with status {status}")
    return seconds


def _feed(extractor: Any, tops: list[list[int]], inputs: list[Blob], arrays: Arrays) -> None:
    for (layer, port), array in zip(inputs, arrays, strict=True):
        if extractor.input(tops[layer][port], ncnn.Mat(np.ascontiguousarray(array)).clone()):
            raise ValueError(f"it takes no input at layer {layer}")


@functools.lru_cache(1)
def _open(
    structure: str, is_binary: bool, weights: str, switched_off: tuple[str, ...] = _SWITCHED_OFF, threads: int = 0
) -> tuple[Any, list[list[int]]]:
    net = ncnn.Net()
    net.opt.num_threads = threads or net.opt.num_threads
    for option in (*switched_off, "use_vulkan_compute"):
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
