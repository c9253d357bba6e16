"""One list holds every kind, and the manual shows it."""

import re
from pathlib import Path

import pytest

import netloupe
from netloupe.catalog import kinds
from netloupe.formats.onnx.catalog import OperatorExtra
from netloupe.formats.registry import installed_formats
from tests.ncnn.builders import param
from tests.tflite import builders as tflite

PAGE = (Path(__file__).parents[2] / "docs/kinds.md").read_text(encoding="utf-8")
CATALOGS = {format.name: format.catalog() for format in installed_formats() if format.catalog}


def kinds_of(catalog):
    chosen = {kind for operator in catalog if operator.kind_from for kind in operator.kind_from.kinds.values()}
    return chosen | {operator.kind for operator in catalog}


@pytest.mark.parametrize("format", CATALOGS)
def test_every_kind_of_a_catalogue_is_listed(format):
    assert sorted(kinds_of(CATALOGS[format]) - kinds.ALL) == []


def test_every_listed_kind_is_used_or_general():
    used = {kind for catalog in CATALOGS.values() for kind in kinds_of(catalog)}
    assert sorted(kinds.ALL - used - kinds.VAGUE) == []


def test_no_kind_is_in_two_families():
    assert sum(map(len, kinds.FAMILIES.values())) == len(kinds.ALL)


def test_the_sets_that_analyses_use_hold_only_listed_kinds():
    sets = [item for item in vars(kinds).values() if isinstance(item, frozenset)]
    assert sorted(set(kinds.SPECIAL_CASE_OF).union(*sets, *kinds.SPECIAL_CASE_OF.values()) - kinds.ALL) == []


def test_the_page_shows_exactly_the_list():
    rows = re.findall(r"^\| (.+?) \| (`.+) \|$", PAGE, re.MULTILINE)
    shown = [(family, sorted(re.findall(r"`(\w+)`", cell))) for family, cell in rows]
    assert shown == [(family, sorted(members)) for family, members in kinds.FAMILIES.items()]


def assert_listed(activations):
    assert activations
    assert sorted(activations - kinds.ALL) == []


def test_the_fused_activations_of_ncnn_are_listed():
    attributes = [operator.attribute_by_name.get("activation_type") for operator in CATALOGS["ncnn"]]
    assert_listed({name for each in attributes if each for code, name in each.enum.items() if code != "0"})
    model = netloupe.load(param("Input x 0 1 x 0=4", "InnerProduct y 1 1 x y 0=2 2=8 9=1"))
    assert_listed({model.graph.nodes[1].activation})


def test_the_fused_activations_of_onnx_are_listed():
    assert_listed({kind for operator in CATALOGS["onnx"] for kind in OperatorExtra.of(operator).activations.values()})


def test_the_fused_activation_of_caffe_is_listed():
    net = b"""input: "x" input_dim: [1, 2, 8, 6]
        layer { name: "y" type: "Convolution" bottom: "x" top: "y"
                convolution_param { num_output: 2 kernel_size: 1 relu: true } }"""
    assert_listed({netloupe.load(net).graph.nodes[-1].activation})


@pytest.mark.skipif(tflite.schema is None, reason="needs the TFLite schema")
def test_the_fused_activations_of_tflite_are_listed():
    net = tflite.File().main
    x = net.input("x", (1, 4))
    codes = [code for name, code in vars(tflite.schema.ActivationFunctionType).items() if name.isupper() and code]
    for code in codes:
        x = net.op("ADD", [x, x], net.tensor(f"y{code}", (1, 4)), "Add", fused_activation_function=code)
    assert_listed({node.activation for node in netloupe.load(bytes(net.returns(x))).graph.nodes})
