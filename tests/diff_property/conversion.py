"""A network's files in one format, and what that format's runtime computes from them."""

from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np
import onnx

import netloupe
from tests.convert import running
from tests.diff_property.caffe_writer import CaffeWriter
from tests.diff_property.ncnn_writer import NcnnWriter
from tests.diff_property.onnx_writer import OnnxWriter
from tests.diff_property.spelling import Spelling
from tests.diff_property.tflite_writer import TfliteWriter

WRITERS = {"onnx": OnnxWriter, "ncnn": NcnnWriter, "caffe": CaffeWriter}
if find_spec("ai_edge_litert"):
    WRITERS["tflite"] = TfliteWriter


@dataclass(frozen=True)
class Target:
    format: str
    spelling: Spelling
    is_exported: bool = False
    """Whether `netloupe.export` then turns the file into ONNX."""

    @property
    def label(self):
        return f"export of {self.format}" if self.is_exported else self.format

    def __str__(self):
        choices = sorted(f"{choice} ({name})" if name else choice for choice, name in self.spelling.used)
        sizes = [] if self.spelling.has_input_sizes else ["no input size"]
        return f"{self.label}: {', '.join([self.spelling.storage, *sizes, *choices])}"


def _run_onnx(model, arrays, names):
    outputs = dict(zip((value.name for value in model.graph.output), running.run(model, *arrays), strict=True))
    return [outputs[name] for name in names]


def _run_ncnn(path, arrays, names):
    import ncnn

    net = ncnn.Net()
    # Packing stays on: without it, a dilated convolution with a small output crashes.
    for option in ("fp16_storage", "fp16_packed", "fp16_arithmetic", "bf16_storage"):
        setattr(net.opt, f"use_{option}", False)
    net.opt.num_threads = 1
    assert net.load_param(str(path)) == net.load_model(str(path.with_suffix(".bin"))) == 0
    with net.create_extractor() as extractor:
        for index, array in enumerate(arrays):
            extractor.input(f"in{index}", ncnn.Mat(array[0]).clone())
        results = [extractor.extract(name) for name in names]
        assert not any(status for status, _ in results)
        return [np.array(blob)[None] for _, blob in results]


def _run_tflite(path, arrays):
    from tests.tflite import oracle

    return oracle.run(path.read_bytes(), feeds={f"in{index}": array for index, array in enumerate(arrays)})


def reference_outputs(network, arrays):
    """What ONNX Runtime computes from the network's plainest spelling."""
    writer = OnnxWriter(network, Spelling(None))
    return _run_onnx(onnx.load_from_string(writer.files["net.onnx"]), arrays, writer.output_names)


class Conversion:
    def __init__(self, network, target, folder):
        self.network, self.target = network, target
        self.writer = WRITERS[target.format](network, target.spelling)
        folder.mkdir(parents=True, exist_ok=True)
        for name, data in self.writer.files.items():
            (folder / name).write_bytes(data)
        self.path = folder / next(iter(self.writer.files))
        if target.is_exported:
            (exported := folder / "exported.onnx").unlink(missing_ok=True)
            netloupe.export(netloupe.load(self.path), exported)
            self.path = exported

    def run(self, arrays):
        """Inputs and outputs have a batch axis, and their channels first."""
        axis = -1 if self.writer.is_channels_last else 1
        given = [np.ascontiguousarray(np.moveaxis(array, 1, axis)) for array in arrays]
        match self.path.suffix:
            case ".onnx":
                outputs = _run_onnx(onnx.load(self.path), given, self.writer.output_names)
            case ".param":
                outputs = _run_ncnn(self.path, given, self.writer.output_names)
            case ".tflite":
                outputs = _run_tflite(self.path, given)
            case _:  # pip has no Caffe; the trials that export its files show that they mean the same as this twin
                outputs = reference_outputs(self.network, given)
        return [np.moveaxis(output, axis, 1) for output in outputs]
