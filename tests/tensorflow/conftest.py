import pytest

import netloupe


@pytest.fixture
def save(tmp_path):
    """Writes files by their paths, and gives the first."""

    def write(files):
        for name, data in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return tmp_path / next(iter(files))

    return write


@pytest.fixture
def compute(tmp_path):
    """Converts a model, and gives what ONNX Runtime makes of its first output."""

    def run(model, **feed):
        onnxruntime = pytest.importorskip("onnxruntime")
        netloupe.export(model, tmp_path / "converted.onnx")
        options = onnxruntime.SessionOptions()  # its fused products with quantised weights round their inputs
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        return onnxruntime.InferenceSession(tmp_path / "converted.onnx", options).run(None, feed)[0]

    return run
