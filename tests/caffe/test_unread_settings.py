"""Defaults never stand in for settings that a file states in a form that can't be read."""

import pytest

import netloupe
from tests.caffe.builders import blob, layer, named, problems, source, stored_layer
from tests.wire.encoding import field, packed


def stored_input(name, side):
    return stored_layer(name, "Input", extra=field(143, field(1, packed(1, [1, 2, side, side]))))


def stored_net(op, settings, blobs=()):
    """The layer's output is joined with an image of twice the size."""
    layers = stored_layer("it", op, "small", blobs=blobs, extra=settings) + stored_layer("join", "Concat", "it large")
    return netloupe.load(stored_input("small", 4) + stored_input("large", 8) + layers)


def errors(model):
    return [code for severity, code in problems(model) if severity == "error"]


@pytest.mark.parametrize("number", [137, 149, 150])
def test_the_numbers_that_forks_give_to_upsample(number):
    model = stored_net("Upsample", field(number, field(1, 2)))
    assert (named(model, "join").outputs[0].shape, errors(model)) == ((1, 4, 8, 8), [])


@pytest.mark.parametrize(
    ("op", "settings"),
    [
        ("Upsample", field(7777, field(1, 2))),
        ("Upsample", field(150, field(1, 2.0))),
        ("Interp", field(166, field(3, 2))),
        ("Permute", field(160, field(1, 0, 2, 3, 1))),
        ("Tile", field(170, field(2, 2))),
        ("Pooling", field(121, field(2, 3) + field(3, 2) + field(60, 0))),
    ],
)
def test_a_field_known_only_by_its_number_leaves_the_size_unknown(op, settings):
    model = stored_net(op, settings)
    output = named(model, "it").outputs[0]
    assert (output.shape, errors(model)) == (None, [])
    assert "is not known, and may change the size" in output.unknown.reason


@pytest.mark.parametrize("body", ["nn_upsample_param { resize: 2 }", "upsample_param { zoom: 2 }"])
def test_so_does_an_unknown_name_in_a_forks_layer(body):
    model = netloupe.load((source("data", 1, 2, 4, 4) + layer("it", "Upsample", "data", body=body)).encode())
    assert named(model, "it").outputs[0].shape is None


def test_stored_weights_are_not_held_to_defaults():
    model = stored_net("Normalize", field(160, field(3, 0)), [blob(2)])
    assert named(model, "it").outputs[0].shape == (1, 2, 4, 4)
    assert "weight-shape" not in [code for _, code in problems(model)]


@pytest.mark.parametrize(
    ("op", "settings", "shape"),
    [
        ("ReLU", field(300, field(1, 8)), (1, 2, 4, 4)),
        ("ShuffleChannel", field(300, field(1, 2)), (1, 2, 4, 4)),
        ("Concat", field(300, field(1, 8)), (1, 2, 4, 4)),
        ("Pooling", field(121, field(2, 2) + field(3, 2)) + field(300, field(1, 8)), (1, 2, 2, 2)),
        ("Upsample", field(150, field(1, 2)) + field(300, field(1, 8)), (1, 2, 8, 8)),
    ],
)
def test_a_further_block_takes_nothing_from_settings_that_are_known(op, settings, shape):
    assert named(stored_net(op, settings), "it").outputs[0].shape == shape
