"""Running an ONNX file in ONNX Runtime, on the processor and just as it is written."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import onnxruntime  # type: ignore[import-untyped]

from netloupe.runtimes.messages import Arrays

_ONLY_FATAL_ERRORS = 4

onnxruntime.disable_telemetry_events()
onnxruntime.set_default_logger_severity(_ONLY_FATAL_ERRORS)


def version() -> str:
    return str(onnxruntime.__version__)


def load(path: str, inputs: list[str], outputs: list[str], is_random: bool) -> Callable[[Arrays], Arrays]:
    """A model that `is_random` is loaded anew for each run, so that it draws the same numbers."""
    kept = None if is_random else _open(path)

    def run(arrays: Arrays) -> Arrays:
        feed = {name: a.astype(object) if a.dtype.kind == "U" else a for name, a in zip(inputs, arrays, strict=True)}
        results: Arrays = (kept or _open(path)).run(outputs, feed)
        for name, result in zip(outputs, results, strict=True):
            if not hasattr(result, "shape"):
                raise TypeError(f"{name} is not a tensor")
        return results

    return run


def _open(path: str) -> Any:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.use_deterministic_compute = True
    options.log_severity_level = _ONLY_FATAL_ERRORS
    options.add_session_config_entry("session.load_model_format", "ONNX")
    # Waiting threads would take the processor from the other model of a comparison.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    onnxruntime.set_seed(0)
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"], enable_fallback=False)
