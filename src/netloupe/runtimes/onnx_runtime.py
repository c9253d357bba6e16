"""Runs an ONNX file in ONNX Runtime, on the CPU and without graph optimisations."""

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
    """Returns a function that runs the file. A model that `is_random` is reloaded each time, to repeat its draws."""
    kept = None if is_random else _open(path)

    def run(arrays: Arrays) -> Arrays:
        results: Arrays = (kept or _open(path)).run(outputs, _feed(inputs, arrays))
        for name, result in zip(outputs, results, strict=True):
            if not hasattr(result, "shape"):
                raise TypeError(f"{name} is not a tensor")
        return results

    return run


def load_timed(path: str, inputs: list[str], outputs: list[str], threads: int, optimize: bool, **_: Any) -> _Profiled:
    options = onnxruntime.SessionOptions()
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.enable_profiling, options.profile_file_prefix = threads, True, "profile"
    return _Profiled(_session(path, options), inputs, outputs)


class _Profiled:
    def __init__(self, session: Any, inputs: list[str], outputs: list[str]) -> None:
        self._session, self._inputs, self._outputs = session, inputs, outputs

    def __call__(self, arrays: Arrays) -> Arrays:
        self._session.run(self._outputs, _feed(self._inputs, arrays))
        return ()

    def report(self) -> str:
        """The name of the profile, in the current folder."""
        return str(self._session.end_profiling())


def _feed(inputs: list[str], arrays: Arrays) -> dict[str, Any]:
    return {name: a.astype(object) if a.dtype.kind == "U" else a for name, a in zip(inputs, arrays, strict=True)}


def _open(path: str) -> Any:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.use_deterministic_compute = True
    # Spinning threads would take the processor from the other model of a comparison.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return _session(path, options)


def _session(path: str, options: Any) -> Any:
    options.log_severity_level = _ONLY_FATAL_ERRORS
    options.add_session_config_entry("session.load_model_format", "ONNX")
    onnxruntime.set_seed(0)
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"], enable_fallback=False)
