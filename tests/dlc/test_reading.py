import contextlib
import random

import numpy as np
import pytest

import netloupe
from tests.dlc import builders
from tests.dlc.builders import KERNEL, archive, record, v3_network, v4_network

SAMPLES = builders.samples()


def save(folder, files):
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return folder / next(iter(files))


def layers(model):
    return {node.name: node for node in model.graph.nodes}


def codes(model):
    return [(finding.severity, finding.code) for finding in netloupe.check(model, values=False)]


@pytest.mark.parametrize("case", SAMPLES)
def test_every_form_gives_the_same_convolution(case, tmp_path):
    model = netloupe.load(save(tmp_path, SAMPLES[case]))
    conv = layers(model)["conv"]
    kernel, bias = conv.weights
    assert (kernel.label, kernel.role, kernel.axes, bias.role) == ("weight", "weight", "hwio", "bias")
    np.testing.assert_array_equal(kernel.numpy(), KERNEL)
    assert (conv.outputs[0].shape, conv.outputs[0].axes, layers(model)["relu"].kind) == ((1, 4, 3, 4), "nhwc", "clip")
    assert (model.parameters, model.macs) == (72 + 4 + 96, 72 * 12 + 96)
    assert codes(model) == []


@pytest.mark.parametrize("name", ["model.params", "model.params.bin", "dlc.metadata.history.2.3.0"])
def test_any_unpacked_record_opens_the_model(name, tmp_path):
    save(tmp_path, SAMPLES["v4_unpacked"])
    assert len(netloupe.load(tmp_path / name).graph.nodes) == 4


def test_v3_inputs_encodings_and_metadata():
    model = netloupe.load(SAMPLES["v3"]["net.dlc"])
    (x,) = model.graph.inputs
    assert (x.axes, list(x.producer.inputs)) == ("nchw", [])
    relu = layers(model)["relu"]
    assert (relu.attributes, relu.label("type")) == ({"type": 4, "max_clamp": 6.0}, "RELU_MIN_MAX")
    assert (relu.outputs[0].dtype, relu.outputs[0].quantization.real_range) == ("uint8", (-5, 122.5))
    np.testing.assert_array_equal(layers(model)["fc"].weights[0].dequantized().ravel(), (np.arange(96) - 10) * 0.5)
    assert model.metadata == {
        "converter command": "snpe-onnx-to-dlc batch=None",
        "converter version": "1.68.0",
        "source framework": "onnx",
        "entry aip.metadata0": "5 bytes",
    }


def test_v4_attributes_four_bit_weights_and_metadata():
    model = netloupe.load(SAMPLES["v4_bin"]["net.dlc"])
    assert layers(model)["conv"].attributes == {"stride": [2, 2], "pad_amount": [[0, 1], [0, 1]], "group": 1}
    fc = layers(model)["fc"]
    signed = np.tile([*range(8), *range(-8, 0)], (2, 3))
    np.testing.assert_array_equal(fc.weights[0].numpy(), signed)
    np.testing.assert_array_equal(fc.weights[0].dequantized(), signed * [[0.5], [2]])
    assert fc.inputs[2].absent
    assert model.metadata["converter command"] == "qairt-converter input_network=net.onnx"


@pytest.mark.parametrize("encode", [lambda text: text.encode("utf-16"), lambda text: text.encode("utf-8-sig")])
def test_metadata_as_windows_saves_it(encode):
    records = v3_network() | {"dlc.metadata": encode(builders.CONVERTER.replace("\n", "\r\n"))}
    assert netloupe.load(archive(records)).metadata == netloupe.load(archive(v3_network())).metadata


def test_v2_is_refused_with_the_way_out():
    with pytest.raises(netloupe.ModelError, match=r"DLC v2\.5.*Convert the original model again"):
        netloupe.load(archive({"model": record(2, 5, b"\x0a\x03abc")}))


def test_a_cut_archive_says_so():
    with pytest.raises(netloupe.ModelError, match=r"ends at byte 500 .* cut short"):
        netloupe.load(SAMPLES["v3"]["net.dlc"][:500])


@pytest.mark.parametrize(("records", "parameters"), [(v3_network(), 174), (v4_network().records(), 172)])
def test_the_graph_alone_still_has_weight_shapes_and_macs(records, parameters):
    model = netloupe.load(records["model"])
    kernel = layers(model)["conv"].weights[0]
    assert (kernel.shape, kernel.has_data, model.parameters, model.macs) == ((3, 3, 2, 4), False, parameters, 960)
    assert codes(model) == [("warning", "weights-missing")]


def test_an_attribute_without_values_is_not_taken_for_its_default():
    model = netloupe.load(v4_network().records()["model"], inputs={"x": (1, 16, 12, 2)})
    output = layers(model)["conv"].outputs[0]
    assert output.shape == (1, None, None, 4)
    assert "model.params" in output.unknown.reason


def test_one_cause_gives_one_finding():
    records = v4_network().records()
    other = builders.V4()
    other.static("stranger", KERNEL)
    for changes, code in [
        ({"model.params.bin": records["model.params.bin"][:100]}, "weight-file-short"),
        ({"model.params": records["model.params"][:40]}, "weight-file-damaged"),
        ({"model.params": other.records()["model.params"]}, "weight-file-mismatch"),
        ({"model.params": v3_network()["model.params"]}, "weight-file-mismatch"),
    ]:
        assert codes(netloupe.load(archive(records | changes))) == [("error", code)]


def test_bytes_that_do_not_fill_a_tensor_are_not_read():
    net = v4_network()
    net.blobs["kernel"] = b"1234"
    model = netloupe.load(archive(net.records()))
    assert not layers(model)["conv"].weights[0].has_data
    assert codes(model) == [("error", "weight-shape")]


def test_a_users_catalogue_names_an_operator_without_the_version():
    net = builders.V4()
    net.op("mine", "Mine", [net.tensor("x", (1, 2), builders.INPUT)], (1, 2))
    catalog = b'{"version": 1, "operators": [{"name": "Mine", "kind": "relu", "rule": "same"}]}'
    assert netloupe.load(archive(net.records()), catalogs=[catalog]).graph.nodes[0].kind == "relu"


@pytest.mark.parametrize("records", [v3_network(), v4_network().records(), v4_network().records("64-bit")])
def test_mutated_records_end_in_a_model_or_a_model_error(records):
    rng = random.Random(1)
    opened = 0
    for _ in range(300):
        name = rng.choice(["model", "model", "model.params"])
        data = bytearray(records[name])
        for _ in range(rng.randint(1, 3)):
            data[rng.randrange(len(data))] = rng.choice([0, 1, 4, 128, 255, rng.randrange(256)])
        with contextlib.suppress(netloupe.ModelError):
            netloupe.check(netloupe.load(archive(records | {name: bytes(data)})))
            opened += 1
    assert 50 < opened < 300
