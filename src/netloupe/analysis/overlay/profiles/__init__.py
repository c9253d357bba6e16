"""The files of profilers. Each reader finds a runtime's kernels, their times, and the layers that they compute."""

from __future__ import annotations

import re

from netloupe.analysis.overlay.profiles.profile import Profile
from netloupe.model import Graph, Model

_COMMENTS = re.compile(r"\A(?:(?:#|//)[^\n]*\n){1,100}(?=\s*[\[{])")
_SAVED = re.compile(r'"format"\s*:\s*"netloupe-profile"')
_ONNX_RUNTIME = re.compile(r'"cat"\s*:\s*"(?:Session|Node)"')
_TENSORRT_KEYS = ('"name"', '"averageMs"')
_TENSORRT_LOG = re.compile(r"=== Profile \(\d+ iterations|\bAvg\.(?: Time )?\(ms\)(?=.{0,80}Time ?\(?%)", re.IGNORECASE)
_TFLITE = re.compile(r"\bnode type\b.{0,80}?\bavg[ _]ms\b.{0,80}?cdf", re.IGNORECASE)
_WITHOUT_TIMES = {
    r"&&&& \w+ TensorRT\.trtexec": "is a log of trtexec without layers' times. Run it with --dumpProfile",
    r'\A\s*\{\s*"Layers"\s*:\s*\[': "holds trtexec's layer information, but no times. Give the file of --exportProfile",
    r'"startEnqMs"': "holds trtexec's times of whole runs, not of layers. Give the file of --exportProfile",
    "Inference timings in us": "is a log of benchmark_model without layers' times. Add --enable_op_profiling=true",
}


def read_profile(text: str, graph: Graph, model: Model | None, column: str | None) -> Profile | None:
    """Detects and reads a profiler's file; `None` for any other text. Without `model`, free sizes stay free.

    Raises:
        ValueError: The file is damaged, or belongs to another model.
    """
    text = _COMMENTS.sub(lambda comments: "\n" * comments[0].count("\n"), text, count=1)
    is_json = re.match(r"\s*[\[{]\s*[\"{]", text) is not None
    if is_json and _SAVED.search(text):
        from netloupe.analysis.overlay.profiles.saved import read_saved

        return read_saved(text, graph, model, column)
    if is_json and _ONNX_RUNTIME.search(text):
        from netloupe.analysis.overlay.profiles.onnx_runtime import read_trace

        return read_trace(text, graph, model, column)
    if all(key in text for key in _TENSORRT_KEYS) if is_json else _TENSORRT_LOG.search(text):
        from netloupe.analysis.overlay.profiles.tensorrt import read_trtexec

        return read_trtexec(text, is_json, graph, column)
    if not is_json and _TFLITE.search(text):
        from netloupe.analysis.overlay.profiles.tflite import read_benchmark

        return read_benchmark(text, graph, model, column)
    for pattern, complaint in _WITHOUT_TIMES.items():
        if re.search(pattern, text):
            raise ValueError(complaint)
    return None
