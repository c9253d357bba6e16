"""Compares converted networks with AlexeyAB's Darknet, built for the CPU. DARKNET_LIBRARY names its shared library."""

import os
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest

import netloupe
from tests.convert.running import convert
from tests.darknet.builders import floats, header, load, random
from tests.darknet.cases import CASES, TREE

LIBRARY = os.environ.get("DARKNET_LIBRARY")
pytestmark = pytest.mark.skipif(not LIBRARY, reason="needs Darknet's library")

# In a process of its own, since Darknet exits on any fault.
PREDICT = """
import ctypes, sys
darknet, size, count = ctypes.CDLL(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
darknet.load_network_custom.restype = darknet.network_predict_ptr.restype = ctypes.c_void_p
ctypes.c_int.in_dll(darknet, "gpu_index").value = -1
network = ctypes.c_void_p(darknet.load_network_custom(b"net.cfg", b"net.weights", 0, 1))
class Network(ctypes.Structure):
    _fields_ = [("bytes", ctypes.c_char * 4096)]  # more than its size, for passing it by value
darknet.calculate_binary_weights(Network.from_address(network.value))
with open("inputs", "rb") as inputs, open("outputs", "wb") as outputs:
    while sample := inputs.read(size):
        outputs.write(ctypes.string_at(darknet.network_predict_ptr(network, sample), count))
"""


def random_weights(model):
    """Only the places of the variances, which must be positive, come from netloupe."""
    arrays = []
    for node in model.graph.nodes:
        by_label = {} if "share_index" in node.attributes else {tensor.label: tensor for tensor in node.weights}
        for tensor in filter(None, (by_label.get(weight.name) for weight in node.operator.weights)):
            values = random(tensor.size, seed=len(arrays))
            fan_in = tensor.size // tensor.shape[0] if tensor.role == "weight" else 1
            arrays.append(values**2 + 0.5 if tensor.role == "variance" else values / fan_in**0.5)
    return header() + floats(*arrays)


def run_steps(converted, samples):
    """Feeds each step the states that the one before has left."""
    session = onnxruntime.InferenceSession(converted.SerializeToString())
    names, states = [value.name for value in session.get_overridable_initializers()], {}
    for sample in samples:
        result, *left = session.run(None, {"input": sample, **states})
        outputs = [value.name for value in session.get_outputs()[1:]]
        states = {name: array for name in names for out, array in zip(outputs, left, strict=True) if name in out}
        yield result


@pytest.mark.parametrize("cfg", CASES, ids=lambda cfg: " ".join(cfg.split()[4:]))
def test_three_steps_agree(tmp_path, cfg):
    (tmp_path / "classes.tree").write_text(TREE)
    model = load(tmp_path, cfg, random_weights(load(tmp_path, cfg)))
    assert [str(finding) for finding in netloupe.check(model) if finding.severity == "error"] == []
    samples = 2 * random(3, *model.graph.inputs[0].shape)
    got = np.stack(list(run_steps(convert(model), samples)))
    if "[region]" in cfg:  # Darknet's CPU code moves its channels last
        got = np.moveaxis(got, 2, -1)
    (tmp_path / "inputs").write_bytes(floats(samples))
    command = [sys.executable, "-S", "-c", PREDICT, LIBRARY, str(samples[0].nbytes), str(got[0].nbytes)]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    np.testing.assert_allclose(got.ravel(), np.fromfile(tmp_path / "outputs", np.float32), rtol=1e-4, atol=2e-5)
