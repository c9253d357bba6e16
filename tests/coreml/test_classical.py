"""The classical models against NumPy, written from the definitions in their schemas."""

import math

import numpy as np
import pytest

import netloupe
from tests.coreml.builders import classical, linear_pipeline, noise, predicts, rows, samples
from tests.coreml.messages import array, dictionary, number
from tests.coreml.running import assert_computes
from tests.coreml.test_layers import erf, sigmoid, softmax
from tests.wire.encoding import field, packed

X, W, B = noise(3), noise(2, 3), noise(2)
IN, LINEAR = [array("x", [3], "float64")], rows(1, W) + packed(2, B, "d")
SUMS, VECTORS = W @ X + B, field(3, rows(1, W)) + rows(4, [B])


@pytest.mark.parametrize(
    ("op", "expected", "more", "stated"),
    [
        ("GLMRegressor", SUMS, LINEAR, {}),
        ("GLMRegressor", sigmoid(SUMS), LINEAR, {"postEvaluationTransform": "Logit"}),
        ("GLMRegressor", (1 + erf(SUMS / math.sqrt(2))) / 2, LINEAR, {"postEvaluationTransform": "Probit"}),
        ("Scaler", X * 3, packed(2, [3], "d"), {}),
        ("Normalizer", X / X.max(), b"", {}),
        ("Normalizer", X / np.abs(X).sum(), b"", {"normType": "L1"}),
        ("Normalizer", X / np.linalg.norm(X), b"", {"normType": "L2"}),
        ("Imputer", [X[0], 8, X[2]], b"", {"imputedDoubleArray": [7, 8, 9], "replaceDoubleValue": X[1]}),
        ("ArrayFeatureExtractor", X[[2, 0]], b"", {"extractIndex": [2, 0]}),
        ("ArrayFeatureExtractor", X[1], b"", {"extractIndex": [1]}),
        ("IdentityModel", X, b"", {}),
        ("SupportVectorRegressor", B @ W @ X - 2, VECTORS, {"kernel": "linearKernel", "rho": 2}),
        ("SupportVectorRegressor", B @ np.exp(-0.5 * ((W - X) ** 2).sum(1)), VECTORS, {"rbfGamma": 0.5}),
        ("SupportVectorRegressor", B @ (2 * W @ X + 1) ** 3, VECTORS, {"polyDegree": 3, "polyC": 1, "polyGamma": 2}),
        ("SupportVectorRegressor", B @ np.tanh(2 * W @ X), VECTORS, {"sigmoidGamma": 2}),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_plain_arithmetic_converts(op, expected, more, stated):
    output = array("y", np.shape(expected), "float64") if np.shape(expected) else number("y")
    assert_computes(classical(op, IN, [output], more, **stated), [X], [expected])


@pytest.mark.parametrize(
    ("encoding", "scores"),
    [("OneVsRest", sigmoid(SUMS) / sigmoid(SUMS).sum()), ("ReferenceClass", softmax(np.append(0, SUMS), 0))],
)
def test_a_linear_classifier_gives_the_class_and_the_probabilities(encoding, scores):
    labels, outputs = ["a", "b", "c"][: len(scores)], [dictionary("p"), number("label", "string")]
    data = classical(
        "GLMClassifier", IN, outputs, LINEAR, predicts("label", "p"), classLabels=labels, classEncoding=encoding
    )
    assert assert_computes(data, [X], [scores, labels[scores.argmax()]]).macs == 6


def test_whole_numbers_are_encoded_one_hot():
    data = classical("OneHotEncoder", [number("x", "int64")], [array("y", [3], "float64")], categories=[9, 4, 6])
    assert_computes(data, [np.array(4)], [[0, 1, 0]])


def test_a_pipeline_joins_scales_and_classifies():
    second = sigmoid(((X + np.array([1, 2, 3])) * [2, 2, 0.5]) @ [0.5, -1, 2] + 0.25)
    model = assert_computes(
        linear_pipeline(), [np.array(X[0]), X[1:]], [9 if second > 0.5 else 7, [1 - second, second]]
    )
    names = [(node.scope, node.name) for node in model.graph.nodes]
    assert names == [(("model0",), "join"), (("model0",), "scale"), ((), "model1")]


def test_trees_have_their_counts_and_stated_shapes_but_do_not_convert(tmp_path):
    model = netloupe.load(samples()["trees"]["net.mlmodel"])
    assert (model.graph.nodes[0].attributes, model.graph.outputs[0].shape) == ({"trees": 2, "nodes": 2}, ())
    with pytest.raises(netloupe.ModelError, match="only the shapes"):
        netloupe.export(model, tmp_path / "net.onnx")


def test_the_number_of_boxes_that_survive_is_unknown():
    output = array("y", [1, 4], "float64", ranges=[(0, -1), (4, 4)])
    model = netloupe.load(classical("NonMaximumSuppressionModel", IN, [output], iouThreshold=0.5, perClass=True))
    assert model.graph.outputs[0].shape == (None, 4)
    assert model.graph.nodes[0].attributes == {"perClass": True, "iouThreshold": 0.5}


def test_a_model_that_is_part_of_the_system_is_uncounted():
    model = netloupe.load(classical("VisionFeaturePrint", IN, [array("y", [2048])], sceneVersion="SCENE_VERSION_1"))
    assert (model.graph.outputs[0].shape, model.macs, model.uncounted) == ((2048,), None, list(model.graph.nodes))


def test_rows_of_unequal_lengths_are_an_error():
    data = classical("GLMRegressor", IN, [array("y", [2])], field(1, packed(1, [1, 2, 3], "d"), packed(1, [1], "d")))
    assert [finding.code for finding in netloupe.check(netloupe.load(data))] == ["weight-shape"]
