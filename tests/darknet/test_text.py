"""cfg files as people type them. What Darknet makes of each follows from its `read_cfg` and `option_find`."""

import re

import pytest

import netloupe
from tests.darknet.builders import conv, detector, load, net, section


def outline(model):
    return [(node.name, node.attributes, [value.shape for value in node.outputs]) for node in model.graph.nodes]


def remarks(model):
    return [finding for finding in netloupe.check(model) if finding.code != "weights-missing"]


HARMLESS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "blanks": lambda text: text.replace("=", " \t= ").replace(",", " , ").replace("[", "  [ ").replace("\n", " \n"),
    "comments": lambda text: "# [title]\n" + text.replace("\n[", "\n; stride=9\n  #[yolo]\n["),
    "trailing-comments": lambda text: text.replace("size=3", "size=3 # small, but fine"),
    "repeated-key": lambda text: text.replace("pad=1", "pad=1\npad = 1"),
    "decimal-point": lambda text: text.replace("stride=2", "stride=+02.0"),
    "no-last-line-end": str.strip,
    "short-names": lambda text: text.replace("[convolutional]", "[conv]").replace("[net]", "[network]"),
}


@pytest.mark.parametrize("change", HARMLESS.values(), ids=HARMLESS)
def test_what_darknet_allows_changes_nothing(tmp_path, change):
    typed = load(tmp_path, change(detector()))
    assert remarks(typed) == []
    assert outline(typed) == outline(load(tmp_path, detector()))


REFUSED = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "CR alone": lambda text: text.replace("\n", "\r"),
    "before the first section": lambda text: "My detector\n" + text,
    "Write [maxpool]": lambda text: text.replace("[maxpool]", "[maxpool] # halves it"),
    "keys in lower case": lambda text: re.sub(r"(?m)^\w+=", lambda key: key[0].title(), text),
    "Write [yolo]": str.upper,
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_darknet_refuses_is_read_as_meant_and_reported(tmp_path, cause):
    typed = load(tmp_path, REFUSED[cause](detector()))
    assert {(finding.severity, finding.code) for finding in remarks(typed)} == {("error", "runtime-rejects")}
    assert any(cause in finding.message for finding in remarks(typed))
    assert outline(typed) == outline(load(tmp_path, detector()))


@pytest.mark.parametrize(
    ("lines", "key", "value", "words"),
    [
        ("Stride=2", "stride", 1, "ignores 'Stride=2' and takes stride=1. Did you mean stride?"),
        ("batch_normalise=1", "batch_normalize", 0, "Did you mean batch_normalize?"),
        ("output=4", "filters", 1, "[convolutional] has no key 'output'"),
        ("\N{NO-BREAK SPACE}size=3", "size", 1, "'\\xa0size'"),
        ("activation=Leaky", "activation", "relu", "and takes relu. Did you mean leaky?"),
        ("activation=silu", "activation", "relu", "'activation=silu', and takes relu. Did you mean swish?"),
        ("activation=leaky # as usual", "activation", "relu", "Put the comment on a line of its own"),
        ("filters=1 6", "filters", 16, "reads 'filters=1 6' as 16"),
        ("filters=3*7", "filters", 3, "reads 'filters=3*7' as 3"),
        ("stride=1.5", "stride", 1, "as 1."),
        ("pad=true", "pad", 0, "as 0."),
        ("filters=4294967298", "filters", 2, "as 2."),
        ("filters=", "filters", 1, "is not a key=value line"),
        ("filters: 8", "filters", 1, "is not a key=value line"),
    ],
)
def test_what_darknet_misreads_is_read_its_way_and_reported(tmp_path, lines, key, value, words):
    model = load(tmp_path, f"{net()}[convolutional]\n{lines}\n")
    (finding,) = remarks(model)
    assert model.graph.nodes[0].get(key) == value
    assert (finding.severity, finding.details["line"]) == ("warning", 7)
    assert finding.message.startswith("line 7: ")
    assert words in finding.message


def test_the_first_of_two_keys_wins(tmp_path):
    model = load(tmp_path, net() + "[conv]\nfilters=2\nfilters=5\n")
    assert model.graph.outputs[0].shape == (1, 2, 8, 8)
    assert "line 8: filters is stated twice" in remarks(model)[0].message


@pytest.mark.parametrize("layers", ["-1,", "-1 # the last, for now"])
def test_a_spare_comma_in_a_route_adds_layer_0(tmp_path, layers):
    model = load(tmp_path, net() + conv(2) + conv(5) + section("route", layers=layers))
    assert [value.name for value in model.graph.nodes[2].inputs] == ["convolutional_1", "convolutional_0"]
    assert [finding.code for finding in remarks(model)] == ["invalid-attribute"]


def test_a_copied_slip_is_one_finding(tmp_path):
    (finding,) = remarks(load(tmp_path, net() + conv(2, Pad=1) + conv(3, Pad=1) + conv(3, Pad=1)))
    assert finding.message.startswith("line 10 and 2 more: ")


@pytest.mark.parametrize("text", ["[network]\nhostname=a\n", "[metadata]\nname=a\n[net]\nchannels=3\n", "[net\n"])
def test_other_settings_are_no_model(tmp_path, text):
    with pytest.raises(netloupe.ModelError, match="suggests Darknet"):
        load(tmp_path, text)


def test_it_is_told_by_content():
    assert netloupe.load(detector().encode()).format == "darknet"


def test_a_file_without_layers(tmp_path):
    with pytest.raises(netloupe.ModelError, match=r"net\.cfg: has no layer after its \[net\]"):
        load(tmp_path, net())
