"""Real Core ML files as parts of others."""

import numpy as np

import netloupe
from tests.convert.running import convert, run
from tests.coreml.builders import layer, network
from tests.coreml.messages import array, package, pipeline
from tests.coreml.test_reading import write


def test_a_pipeline_may_join_a_program_and_a_network(corpus, tmp_path):
    case = corpus / "coreml" / "program-mobilenet-palettised"
    inner, expected = case / "model.mlpackage" / "Data" / "com.apple.CoreML", np.load(case / "io.npz")
    alone = netloupe.load(inner / "model.mlmodel", inputs={"": expected["input0"].shape})
    (x,), (y,) = alone.graph.inputs, alone.graph.outputs
    stages = [
        (inner / "model.mlmodel").read_bytes(),
        network([layer("Add", [y.name], ["z"], alpha=1)], {y.name: y.shape}, ["z"]),
    ]
    data = pipeline(stages, [array(x.name, x.shape, x.dtype)], [array("z")])
    model = netloupe.load(
        write(tmp_path / "both.mlpackage", package(data, (inner / "weights" / "weight.bin").read_bytes()))
    )
    assert (model.macs, model.findings) == (alone.macs, [])
    (result,) = run(convert(model), expected["input0"])
    np.testing.assert_allclose(
        result - 1, expected["output0"], atol=expected["tolerance"] * np.abs(expected["output0"]).max()
    )
