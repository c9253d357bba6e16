"""Opening Core ML's files: detection, packages, descriptions, weights, pipelines and damage."""

import json
import subprocess
import sys

import numpy as np
import pytest

import netloupe
from netloupe.catalog import kinds
from netloupe.formats import Context, coreml
from netloupe.formats.coreml.catalog import load_catalog, own_catalog
from netloupe.formats.coreml.classical.lower import lowers
from netloupe.formats.coreml.network.lower import LOWERINGS
from netloupe.storage import BytesSource
from tests.coreml import builders
from tests.coreml.builders import codes, custom, halves, image_classifier, layer, network, noise, raw_layer
from tests.coreml.messages import array, image, package, pipeline
from tests.coreml.running import assert_computes
from tests.coreml.test_layers import convolve, softmax
from tests.robustness import samples
from tests.wire.encoding import field, packed

X = noise(1, 3)


def dense(weight, source="x", result="y", **more):
    return layer("InnerProduct", [source], [result], "fc", inputChannels=3, outputChannels=2, weight=weight, **more)


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def test_every_operator_has_a_sentence_a_kind_and_a_lowering():
    for operator in own_catalog():
        assert operator.summary.endswith(".")
        assert {operator.kind, *(operator.kind_from.kinds.values() if operator.kind_from else ())} <= kinds.ALL
        assert operator.rule in LOWERINGS | lowers
    assert {operator.name for operator in load_catalog() if operator.name[0].isupper()} == {
        each.name for each in own_catalog()
    }


@pytest.mark.parametrize("family", ["onnx", "caffe", "bigdl", "tensorflow"])
def test_other_protobuf_is_not_taken_whole_or_cut(family):
    for files in samples.models(family).values():
        for name, data in files.items():
            for size in (len(data), len(data) // 2, 5):
                assert not coreml.FORMAT.detect(Context(BytesSource(name, data[:size])))


@pytest.mark.parametrize("name", ["net", "net.onnx", "net.pb", "net.caffemodel", "net.model"])
def test_it_is_told_by_its_content(name, tmp_path):
    assert netloupe.load(write(tmp_path, {name: image_classifier()}) / name).format == "coreml"


@pytest.mark.parametrize("path", ["", "Manifest.json", "Data/com.apple.CoreML/model.mlmodel"])
def test_a_package_opens_by_its_folder_or_by_either_file(path, tmp_path):
    model = netloupe.load(write(tmp_path / "net.mlpackage", package(image_classifier())) / path)
    assert (model.version, model.parameters) == ("neural network classifier, version 3", 54)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"rootModelIdentifier": "other"}, "names no entry"),
        ({"itemInfoEntries": {"root": {"path": 5}}}, "names no entry"),
        ({"itemInfoEntries": {"root": {"path": "../../outside.mlmodel"}}}, "is not in the package"),
    ],
)
def test_a_manifest_that_leads_nowhere_is_refused(change, cause, tmp_path):
    files = package(image_classifier())
    files["Manifest.json"] = json.dumps(json.loads(files["Manifest.json"]) | change).encode()
    write(tmp_path, {"outside.mlmodel": image_classifier()})
    with pytest.raises(netloupe.ModelError, match=cause):
        netloupe.load(write(tmp_path / "net.mlpackage", files) / "Manifest.json")


def test_a_compiled_model_is_refused_by_name(tmp_path):
    with pytest.raises(netloupe.ModelError, match="compiled Core ML model"):
        netloupe.load(write(tmp_path / "net.mlmodelc", {"coremldata.bin": bytes(range(40))}) / "coremldata.bin")


def test_every_cut_is_refused_with_its_place(tmp_path):
    stage = network([layer("ReLU", ["x"], ["a"]), dense(noise(2, 3), "a")], {"x": [1, 3]})
    data, places = pipeline([stage], [array("x", [1, 3])], [array("y")], kind=201), set()
    for size in range(3, len(data)):
        with pytest.raises(netloupe.ModelError, match=r"net.mlmodel: .*byte \d+.*cut short") as raised:
            netloupe.load(BytesSource("net.mlmodel", data[:size]))
        places.add(str(raised.value).partition(", in ")[2].partition(", but")[0])
    assert places >= {"the description", "the description of stage 1", "layer 2 (fc) of stage 1"}


def test_the_description_is_in_the_metadata():
    inputs = [
        array("x", [1, 3], "float64", ranges=[(1, -1), (3, 3)], summary="The features."),
        image("picture", 4, 6, "BGR", choices=[(4, 6), (8, 12)]),
    ]
    stated = field(100, field(3, "An author") + field(100, field(1, "key") + field(2, "value")))
    model = netloupe.load(network([layer("ReLU")], inputs, described=stated))
    assert model.metadata == {
        "needs": "iOS 14",
        "author": "An author",
        "input x": "float64, 1×3, flexible: (1 to any)×3. The features.",
        "input picture": "BGR image, 1×3×4×6, flexible: 1×3×4×6, 1×3×8×12",
        "output y": "float32",
        "key": "value",
    }


def test_an_updatable_network_says_how_it_learns():
    training = field(10, field(1, field(11, b"")) + field(2, field(11, b"")))
    model = netloupe.load(network([field(10, 1) + dense(noise(2, 3))], {"x": [1, 3]}, more=training))
    assert model.metadata["training on the device"] == "fc, by mean squared error and Adam"


def test_an_old_network_s_stated_output_is_not_forced_on_another_size():
    data = network([layer("ReLU")], {"x": [1, 2, 3]}, [array("y", [1, 2, 3])], five_axes=True)
    assert netloupe.load(data, inputs={"x": (1, 3, 2)}).graph.outputs[0].shape == (1, 3, 2)


@pytest.mark.parametrize(("rows", "warns"), [(4, False), (5, True)])
def test_a_flexible_input_takes_other_sizes(rows, warns):
    data = network([dense(noise(2, 3))], [array("x", [1, 3], ranges=[(1, 4), (3, 3)])], [array("y", [1, 2])])
    model = netloupe.load(data, inputs={"x": (rows, 3)})
    assert (model.graph.outputs[0].shape, model.macs) == ((rows, 2), rows * 6)
    assert ["(1 to 4)×3" in finding.message for finding in netloupe.check(model)] == [True] * warns


@pytest.mark.parametrize("labels", [("cat", "dog"), (7, 3)])
def test_an_old_classifier_scales_its_image_and_names_the_class(labels):
    pixels = noise(1, 3, 4, 5) * 4
    table = np.array([-1, -0.5, -0.25, 0, 0.125, 0.25, 0.5, 1])
    filters = table[np.arange(54) * 5 % 8].reshape(2, 3, 3, 3)
    scaled = pixels * 0.5 + np.reshape([-3, -2, -1], (3, 1, 1))  # blue first
    scores = softmax(np.maximum(convolve(scaled, filters, (1, 1), [(1, 1)] * 2), 0).mean((0, 2, 3)), 0)
    model = assert_computes(image_classifier(labels), [pixels], [scores, labels[scores.argmax()]])
    assert next(node for node in model.graph.nodes if node.op == "ReLU").outputs[0].shape == (1, 1, 2, 4, 5)


@pytest.mark.parametrize(("labels", "passes"), [(("cat", "dog"), True), (("dog", "cat"), False)])
def test_running_two_classifiers_compares_their_labels(labels, passes):
    result = netloupe.diff(netloupe.load(image_classifier()), netloupe.load(image_classifier(labels)), run=True)
    assert [(bool(each.failure), each.unmeasured) for each in result.run.outputs] == [(False, ""), (not passes, "")]


def test_a_mean_image_is_subtracted():
    mean, pixels = noise(1, 2, 3), noise(1, 1, 2, 3)
    more = field(2, field(1, "x") + field(11, packed(1, mean.ravel(), "f")))
    assert_computes(network([layer("Copy")], [image("x", 2, 3, "grey")], more=more), [pixels], [pixels - mean])


@pytest.mark.parametrize("lead", [(), (4,), (5, 4)])
def test_an_old_network_takes_a_batch_and_a_sequence_before_the_stated_shape(lead):
    x, w = noise(*lead, 3), noise(2, 3)
    data = network([dense(w)], {"x": [3]}, [array("y", [2])], five_axes=True)
    assert_computes(data, [x], [x @ w.T], inputs={"x": x.shape})


@pytest.mark.parametrize("bits", range(1, 9))
def test_codes_of_any_width_cross_bytes(bits):
    stored = (np.arange(6).reshape(2, 3) * 37 + 1) % 2**bits
    table = noise(2**bits)
    for encoded, expected in (
        (codes(stored, bits, table=table), table[stored]),
        (codes(stored, bits, [0.5, 0.03], [-1, 0.7]), stored * np.array([[0.5], [0.03]]) + [[-1], [0.7]]),
        (codes(stored, bits, [0.5, 0], [-1, 0.7]), stored * np.array([[0.5], [0]]) + [[-1], [0.7]]),
    ):
        tensor = netloupe.load(network([dense(encoded)], {"x": [1, 3]})).graph.weights[0]
        assert (tensor.numpy().tolist(), tensor.read(3, 2).tolist()) == (stored.tolist(), stored[1, :2].tolist())
        assert (tensor.dtype, tensor.nbytes) == (f"uint{bits}", -(-6 * bits // 8))
        np.testing.assert_allclose(tensor.dequantized(), expected, atol=1e-6)


STORED = np.array([[-128, 0, 5], [127, -1, 2]])


@pytest.mark.parametrize(
    ("encoded", "expected"),
    [
        (halves(STORED / 8), STORED / 8),
        (field(1, *(STORED / 8).ravel().tolist()), STORED / 8),  # not packed
        (codes(STORED, 8, [0.25], signed=True), STORED / 4),
        (codes(STORED + 128, 8, [0.25, 0.5], [-32, -64]), STORED * [[0.25], [0.5]]),
        (codes(STORED + 128, 8, [0.25], [0.1]), (STORED + 128) / 4 + 0.1),
        (codes(STORED % 16, 4, [0.25], [-2]), STORED % 16 / 4 - 2),
        (codes(STORED % 16, 4, table=np.arange(16) ** 2), (STORED % 16) ** 2),
        (codes(STORED % 8, 3, [0.25], [-1]), STORED % 8 / 4 - 1),
    ],
    ids=["float16", "unpacked", "int8", "symmetric", "biased", "4-bit", "table", "3-bit"],
)
def test_each_encoding_converts(encoded, expected):
    assert_computes(network([dense(encoded)], {"x": [1, 3]}), [X], [X @ expected.T])


@pytest.mark.parametrize(
    ("weight", "code", "words"),
    [
        (noise(5), "weight-shape", "has 5 values, but its settings need 2×3"),
        (b"", "weights-missing", "no values for its weight"),
        (field(30, bytes(6)), "quantization-mismatch", "without a quantisation"),
        (codes([0] * 6, 2, table=[1, 2, 3]), "quantization-mismatch", "table of 3 entries"),
        (codes([0] * 6, 2, [1, 2, 3]), "quantization-mismatch", "needs 1 or 2"),
        (codes([0] * 6, 9, [1]), "quantization-mismatch", "9 bits"),
    ],
)
def test_a_weight_that_does_not_fit_is_one_error(weight, code, words):
    (finding,) = netloupe.check(netloupe.load(network([dense(weight)], {"x": [1, 3]})))
    assert (finding.severity, finding.code, finding.node.name) == ("error", code, "fc")
    assert words in finding.message


def test_a_custom_layer_shows_its_settings_and_is_no_built_in_one(tmp_path):
    data = network([custom("Tanh", [[1, 2, 3]], mode="fast", size=2)], {"x": [2]}, [array("y", [4])])
    (node,) = netloupe.load(data).graph.nodes
    assert (node.op, node.operator, node.attributes) == ("Tanh", None, {"mode": "fast", "size": 2})
    assert ([tensor.numpy().tolist() for tensor in node.weights], node.outputs[0].shape) == ([[1, 2, 3]], (4,))


def test_a_user_may_describe_a_custom_layer():
    catalog = {"version": 1, "operators": [{"name": "Swish", "kind": "swish", "rule": "same"}]}
    model = netloupe.load(network([custom("Swish")], {"x": [2]}), catalogs=[json.dumps(catalog).encode()])
    assert (model.graph.outputs[0].shape, model.macs, model.uncounted) == ((2,), 0, [])


@pytest.mark.parametrize(
    ("unknown", "words"), [(raw_layer(660, field(9, 1)), "field 9"), (raw_layer(1999, b""), "layer type 1999")]
)
def test_what_the_schema_lacks_is_never_converted(unknown, words, tmp_path):
    with pytest.raises(netloupe.ModelError, match=words):
        netloupe.export(netloupe.load(network([unknown], {"x": [2]})), tmp_path / "net.onnx")


def test_an_input_that_is_listed_twice_is_one():
    model = netloupe.load(network([layer("ReLU")], [array("x", [2]), array("x", [3])]))
    assert ([value.shape for value in model.graph.inputs], model.findings[0].code) == ([(2,)], "repeated-value")


def test_stages_are_groups_and_keep_their_inner_names_apart():
    def stage(source, result, alpha):
        layers = [
            layer("Add", [source], ["inner"], alpha=alpha),
            layer("Multiply", ["inner"], [result], "last", alpha=2),
        ]
        return network(layers, {source: [1, 3]}, [result])

    inner = pipeline([stage("a", "y", 5)], [array("a")], [array("y")])
    data = pipeline([stage("x", "a", 1), inner], [array("x", [1, 3])], [array("y"), array("a")], names=["first"])
    model = assert_computes(data, [X], [((X + 1) * 2 + 5) * 2, (X + 1) * 2])
    assert [node.scope for node in model.graph.nodes] == [("first",)] * 2 + [("model1", "model0")] * 2


def test_shape_arithmetic_is_out_of_sight():
    model = netloupe.load(builders.samples()["mixed"]["net.mlmodel"])
    assert [node.op for node in model.graph.nodes if node.auxiliary] == ["GetShape"]


def test_a_network_opens_without_numpy_or_the_lowerings_of_programs(tmp_path):
    script = "import netloupe, sys; netloupe.load(sys.argv[1]).macs; print(*sys.modules)"
    path = write(tmp_path, {"net.mlmodel": builders.samples()["mixed"]["net.mlmodel"]}) / "net.mlmodel"
    modules = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True, check=True).stdout
    assert {"numpy", "netloupe.formats.coreml.program.lower"}.isdisjoint(modules.split())
