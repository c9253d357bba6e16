"""Converting a model as a user does, checking the file in full, and running it in ONNX Runtime."""

import tempfile
from pathlib import Path

import onnx
import onnxruntime

import netloupe

IS_OLD_RUNTIME = tuple(map(int, onnxruntime.__version__.split(".")[:2])) < (1, 24)
"""Python 3.10 gets no later one. It lacks DeformConv, and gets some averages and attention wrong."""
OLD_RUNTIME = "this ONNX Runtime can't judge it"


def convert(model, **options):
    """The ONNX model that `netloupe.export` writes."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "net.onnx"
        netloupe.export(model, path, **options)
        onnx.checker.check_model(path, full_check=True)
        return onnx.load(path)


def run(converted, *arrays):
    """Its outputs, for inputs in their order. It runs as it is written, without the runtime's rewriting."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(converted.SerializeToString(), options)
    return session.run(None, {value.name: array for value, array in zip(session.get_inputs(), arrays, strict=True)})


def op_types(converted):
    return [node.op_type for node in converted.graph.node]
