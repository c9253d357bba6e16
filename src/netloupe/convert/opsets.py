"""The versions of ONNX's operator set that a conversion may write."""

from __future__ import annotations

import functools
import importlib
import importlib.util

from onnx import TensorProto, defs, helper

from netloupe.errors import InputError

OLDEST_OPSET, USUAL_OPSET = 13, 17
_OPSET_OF_EVERY_RUNTIME = 21
"""The newest opset that is assumed to work without testing ONNX Runtime, which takes time."""


def is_available(opset: int) -> bool:
    return opset >= OLDEST_OPSET and (opset <= _OPSET_OF_EVERY_RUNTIME or opset <= newest_opset())


def check_opset(opset: int) -> None:
    if not is_available(opset):
        limit = "the newest that the installed onnx and ONNX Runtime handle"
        raise InputError(f"opset is a number from {OLDEST_OPSET} to {newest_opset()} ({limit}), not {opset}")


def ir_version_for(opset: int) -> int:
    return helper.find_min_ir_version_for([helper.make_opsetid("", opset)])


@functools.cache
def newest_opset() -> int:
    """The newest opset that both `onnx` and ONNX Runtime, if it is installed, support. The runtime often
    lags behind.
    """
    candidates = range(defs.onnx_opset_version(), _OPSET_OF_EVERY_RUNTIME, -1)
    has_runtime = importlib.util.find_spec("onnxruntime") is not None
    return next((opset for opset in candidates if not has_runtime or _runtime_loads(opset)), _OPSET_OF_EVERY_RUNTIME)


def _runtime_loads(opset: int) -> bool:
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "probe", [x], [y])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=ir_version_for(opset))
    try:
        runtime = importlib.import_module("onnxruntime")
        options = runtime.SessionOptions()
        options.log_severity_level = 4
        runtime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    except Exception:  # ONNX Runtime's errors share no other base class
        return False
    return True
