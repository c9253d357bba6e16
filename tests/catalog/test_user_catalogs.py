import json
import re
from pathlib import Path
from typing import get_args

import pytest

import netloupe
from netloupe.catalog import Category, Role
from netloupe.catalog.user import read_user_catalog, with_user_catalogs
from netloupe.formats.registry import installed_formats
from netloupe.inference.common import COMMON_RULES
from netloupe.storage import BytesSource, FileSource
from tests.ncnn.builders import CLASSIFIER, FLOAT32, flagged, one_layer, raw

PAGE = (Path(__file__).parents[2] / "docs/catalogues.md").read_text(encoding="utf-8")
MODEL, GAIN, RECOLOUR, DIALECT = (block.encode() for block in re.findall(r"(?s)```\w+\n(.*?)```", PAGE))
WEIGHTS = flagged(FLOAT32, raw([1, 2, 3])) + raw([4, 5, 6])

REFERENCE_MODELS = {
    "ncnn": "layer_zoo",
    "caffe": "wechat-detect-pair",
    "dlc": "v41_cnn_float",
    "acuity": "gen_cnn_u8",
    "bigdl": "*",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_custom_layer_of_the_manual(encoding):
    model = netloupe.load(MODEL, weights=WEIGHTS, catalogs=[GAIN.decode().encode(encoding)])
    gain = model.graph.nodes[1]
    assert (gain.category, gain.get("channels"), gain.label("has_offset")) == ("Normalization", 3, "yes")
    assert {tensor.label: tensor.numpy().tolist() for tensor in gain.weights} == {
        "gain": [1, 2, 3],
        "offset": [4, 5, 6],
    }
    assert (gain.outputs[0].shape, list(netloupe.check(model))) == ((3, 8, 8), [])


def test_an_override_keeps_what_it_does_not_state():
    text = one_layer("ReLU", "0=0.1", [(4,)])
    relu = netloupe.load(text, catalogs=[RECOLOUR]).graph.nodes[1]
    assert (relu.category, relu.attributes, relu.outputs[0].shape) == ("Math", {"slope": 0.1}, (4,))
    assert netloupe.load(text).graph.nodes[1].category == "Activation"


def test_a_dialect_names_parameters_by_position():
    gain = netloupe.load(MODEL, catalogs=[DIALECT]).graph.nodes[1]
    assert (gain.category, gain.attributes) == ("Layer", {"channels": 3, "has_offset": 1})


def test_a_catalogue_of_another_format_is_passed_over():
    assert netloupe.load(MODEL, catalogs=[GAIN.replace(b'"ncnn"', b'"caffe"')]).graph.nodes[1].operator is None


def test_flat_entries_with_qualified_names_and_constants():
    entries = [
        {"name": "com.example.nn.Mix", "inputs": [{"name": "inputs", "list": True}, {"name": "bias"}]},
        {"name": "Blur:v3", "category": "Unheard of", "constants": [{"name": "taps"}]},
    ]
    catalog = read_user_catalog(BytesSource("list.json", json.dumps(entries).encode()))
    mix, blur = catalog.get("Mix"), catalog.get("Blur")
    assert (mix.inputs[0].variadic, mix.weights[0].role) == (True, "bias")
    assert (blur.category, blur.weights[0].name) == ("Custom", "taps")


@pytest.mark.parametrize(
    ("catalog", "message"),
    [
        (b"", "empty"),
        (b"<html>", "not a JSON"),
        (b'[{"category": "Layer"}]', "name"),
        (GAIN[:90], "not a valid operator catalogue"),
        (GAIN.replace(b'"rule"', b'"rules"'), "rules"),
        (GAIN.replace(b'["channels"]', b'["chanels"]'), "Gain.*chanels"),
        (GAIN.replace(b'["channels"]', b'["open(1)"]'), "Gain.*not a formula"),
        (GAIN.replace(b'"shape": ["channels"], ', b""), "Gain.*shape"),
    ],
)
def test_a_bad_catalogue_is_refused_with_the_cause(catalog, message):
    with pytest.raises(netloupe.ModelError, match=message):
        netloupe.load(MODEL, catalogs=[catalog])


def test_the_manual_lists_every_choice():
    assert [name for name in (*get_args(Category), *get_args(Role), *COMMON_RULES) if f"`{name}`" not in PAGE] == []


def figures(model):
    return [
        ([value.shape for value in node.outputs], node.macs, [(w.label, w.shape, w.has_data) for w in node.weights])
        for node in model.graph.nodes
    ]


@pytest.mark.parametrize("name", REFERENCE_MODELS)
def test_a_reference_catalogue_changes_no_shape_or_weight(shared, corpus, name):
    path = shared / f"catalogs/{name}.json"
    case = min(corpus.glob(f"{name}/{REFERENCE_MODELS[name]}/expected.json"))
    for file in case.with_name(json.loads(case.read_text(encoding="utf-8"))["file"]), CLASSIFIER:
        assert figures(netloupe.load(file, catalogs=[path])) == figures(netloupe.load(file))
    builtin = next(format for format in installed_formats() if format.name == name).catalog()
    added = [
        operator.name for operator in with_user_catalogs(builtin, [FileSource(path)]) if not builtin.get(operator.name)
    ]
    assert added == {"ncnn": ["ReLU6"], "caffe": ["ContrastiveLossParameter"]}.get(name, [])  # these are no layers
