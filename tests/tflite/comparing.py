"""Running a model in the interpreter, and its conversion in ONNX Runtime."""

import numpy as np
import onnxruntime

import netloupe
from tests.convert.running import convert
from tests.tflite.oracle import run_in_turn


def run_converted(converted, rounds):
    """The outputs for each of these feeds. Each variable's next value is fed to the next round."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(converted.SerializeToString(), options)
    states, results = {}, []
    for feeds in rounds:
        outputs = dict(zip((y.name for y in session.get_outputs()), session.run(None, feeds | states), strict=True))
        states = {name.removesuffix("/next"): y for name, y in outputs.items() if name.endswith("/next")}
        results.append([y for name, y in outputs.items() if not name.endswith("/next")])
    return results


def assert_agrees(file, rounds, codes=0, tolerance=1e-4, **options):
    """Integers may differ by `codes`, and floats by `tolerance` of the largest. Returns the conversion."""
    expected = run_in_turn(file, {name: array.shape for name, array in rounds[0].items()}, rounds)
    converted = convert(netloupe.load(bytes(file)), **options)
    for got, wanted in zip(run_converted(converted, rounds), expected, strict=True):
        assert [(y.shape, y.dtype) for y in got] == [(y.shape, y.dtype) for y in wanted]
        for y, reference in zip(got, wanted, strict=True):
            largest = np.abs(reference[np.abs(reference.astype(float)) < 1e30].astype(float)).max(initial=1)
            allowed = tolerance * largest if reference.dtype.kind == "f" else codes
            np.testing.assert_allclose(y.astype(float), reference.astype(float), rtol=0, atol=allowed)
    return converted
