"""`check` against the runtime's verdict on a layer's settings and inputs."""

import pytest

import netloupe
from tests.ncnn.builders import one_layer
from tests.ncnn.oracle import run_in_child

pytest.importorskip("ncnn")

X = (2, 3, 4)
# The type, sound parameters and inputs, spoiled ones, and the severity.
CASES = [
    ("UnaryOp", "0=4", [X], "0=99", [X], "error"),
    ("Eltwise", "0=1", [X, X], "0=3", [X, X], "error"),
    ("Permute", "0=5", [X], "0=-1", [X], "error"),
    ("Interp", "0=1 1=2.0 2=2.0", [X], "0=4 1=2.0 2=2.0", [X], "error"),
    ("Tile", "1=2", [X], "1=0", [X], "error"),
    ("PixelShuffle", "0=1 1=1", [X], "0=1 1=2", [X], "error"),
    ("InnerProduct", "0=2 2=48 9=2 -23310=1,0.1", [X], "0=2 2=48 9=2", [X], "error"),
    ("Pooling", "1=2 5=3", [X], "1=2 5=7", [X], "error"),
    ("ExpandDims", "-23303=1,0", [X], "3=0", [X], "warning"),
    ("Softmax", "", [X], "", [X, X], "warning"),
    ("BinaryOp", "0=0", [X, X], "0=0 1=1 2=1.0", [X, X], "warning"),
    ("Reshape", '6="1w,-1"', [X, X], "0=-1", [X, X], "warning"),
    ("Crop", "", [X, X], "3=2 4=2 5=2", [X, X], "warning"),
]


def test_a_layer_that_the_runtime_refuses_has_one_finding_and_its_sound_twin_none():
    layers = [
        (one_layer(op, parameters, shapes), shapes, expected)
        for op, sound, inputs, spoiled, others, severity in CASES
        for parameters, shapes, expected in ((sound, inputs, []), (spoiled, others, [severity]))
    ]
    results = run_in_child([{"param": text.decode(), "inputs": shapes} for text, shapes, _ in layers])
    for (text, _, expected), result in zip(layers, results, strict=True):
        found = [f.severity for f in netloupe.check(netloupe.load(text)) if f.code != "weights-missing"]
        assert (result is None, found) == (bool(expected), expected), text
