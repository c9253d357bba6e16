"""ONNX models against what OpenVINO's and MNN's own converters make of them, as they are and with one layer changed."""

import json
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest

import netloupe
from tests.diff.sources import CHANGES, Source
from tests.diff.test_verdicts import lines

openvino = pytest.importorskip("openvino")
pytest.importorskip("MNN")

MNN_OPTIONS = {"plain.mnn": [], "float16.mnn": ["--fp16"], "int8.mnn": ["--weightQuantBits", "8"]}
CONVERSIONS = ["float32.xml", "float16.xml", *MNN_OPTIONS]
OF_CHANGED = ["float16.xml", "plain.mnn", "int8.mnn"]
MODELS = [build.__name__ for build in CHANGES]
EDITS = [(build.__name__, layer) for build, changes in CHANGES.items() for layer in changes]
# The converter alone, since the command around it sends usage reports. It keeps state, so each call gets a process.
CONVERT_TO_MNN = """
import _tools, json, multiprocessing, sys
for arguments in json.load(sys.stdin):
    child = multiprocessing.get_context("fork").Process(target=_tools.mnnconvert, args=[arguments])
    child.start()
    child.join()
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """It has MODEL/original and MODEL/LAYER, each with model.onnx and its conversions."""
    root, commands = tmp_path_factory.mktemp("conversions"), []
    for build, changes in CHANGES.items():
        for layer in ("original", *changes):
            source = root / build.__name__ / layer / "model.onnx"
            source.parent.mkdir(parents=True)
            source.write_bytes(build(Source({layer: changes.get(layer, {})})))
            converted = openvino.convert_model(source)
            for name in CONVERSIONS if layer == "original" else OF_CHANGED:
                target = source.with_name(name)
                if name in MNN_OPTIONS:
                    files = ["--modelFile", str(source), "--MNNModel", str(target)]
                    commands.append(["mnnconvert", "-f", "ONNX", *files, *MNN_OPTIONS[name]])
                else:
                    openvino.save_model(converted, target, compress_to_fp16=name == "float16.xml")
    command = [sys.executable, "-c", CONVERT_TO_MNN]
    subprocess.run(command, input=json.dumps(commands).encode(), cwd=root, capture_output=True, check=True)
    return root


def outputs(path):
    session = onnxruntime.InferenceSession(path)
    (given,), random = session.get_inputs(), np.random.default_rng(0)
    shape = [size if isinstance(size, int) else 1 for size in given.shape]
    array = random.integers(1, 11, shape) if "int" in given.type else random.normal(0, 2, shape).astype(np.float32)
    return session.run(None, {given.name: array})


@pytest.mark.parametrize("conversion", CONVERSIONS)
@pytest.mark.parametrize("model", MODELS)
def test_a_conversion_is_the_same(folder, model, conversion):
    source, converted = (netloupe.load(folder / model / "original" / name) for name in ("model.onnx", conversion))
    for result in (netloupe.diff(source, converted), netloupe.diff(converted, source)):
        assert (result.verdict, lines(result)) == ("same", [])


@pytest.mark.parametrize(("model", "layer"), EDITS)
def test_a_change_is_found_at_its_layer_and_nowhere_else(folder, model, layer):
    original, changed = folder / model / "original/model.onnx", folder / model / layer / "model.onnx"
    assert not all(np.allclose(a, b, atol=1e-4) for a, b in zip(outputs(original), outputs(changed), strict=True))
    for conversion in OF_CHANGED:
        result = netloupe.diff(netloupe.load(original), netloupe.load(changed.with_name(conversion)))
        assert len(lines(result)) == 1, (conversion, lines(result))
        assert layer in [node.name for node in result.changed[0].left], (conversion, lines(result))


@pytest.mark.parametrize(
    ("model", "layer", "conversion"),
    [
        ("classifier", "gate", "int8.mnn"),
        ("segmenter", "leaky", "float16.xml"),
        ("encoder", "norm", "float16.xml"),
        ("recurrent", "gru", "plain.mnn"),
    ],
)
def test_a_run_suspects_only_a_changed_layer(folder, model, layer, conversion):
    source = netloupe.load(folder / model / "original/model.onnx")
    faithful, changed = (
        netloupe.diff(source, netloupe.load(folder / model / each / conversion), run=True)
        for each in ("original", layer)
    )
    assert faithful.verdict == "same"
    assert not suspects(faithful)
    assert [layer in names for names in suspects(changed)] == [True]


def suspects(result):
    return [[node.name for node in m.left] for m in result.matches if m.accuracy and m.accuracy.is_suspect]
