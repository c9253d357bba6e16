"""Across formats, each setting that changes the result is a change, no other is, and any doubt is stated."""

import random

import numpy as np
import onnxruntime
import pytest

import netloupe
from netloupe import inference, ops
from netloupe.catalog import Operator
from netloupe.model import Graph, Model, Node, Value
from netloupe.ops import END, Span, Window
from netloupe.rules import Semantics

IMAGES = {"nchw": (1, 4, 6, 6), "chw": (4, 6, 6), "nhwc": (1, 6, 6, 4)}


def net(kind, *steps, axes="nchw", shape=None, format=None, attributes=None, inputs=1):
    """One layer, in a format that is named after its layout. A step is an operation, or a lowering."""

    def lowering(layer, graph):
        results = layer.inputs()
        for step in steps:
            results = graph.add_all(step, *results) if isinstance(step, ops.Op) else [step(graph, *results)]
        return results

    values = [Value(f"x{index}", shape or IMAGES[axes], "float32") for index in range(inputs)]
    for value in values:
        value.stored_axes = axes
    node = Node("layer", "Layer", Operator("Layer", kind=kind, rule="it"), values, [Value("y")], attributes, ())
    semantics = Semantics(lowerings={"it": lowering}, has_batch=axes != "chw")
    model = Model(format or axes, Graph("main", [node], values), semantics=semantics)
    model.name = "test"
    inference.prepare(model)
    return model


def verdict(left, right):
    """The names of the changes, with "?" if something was not compared. It is the same both ways round."""
    found = []
    for sides in ((left, right), (right, left)):
        (match,) = (match for match in netloupe.diff(*sides).matches if match.left)
        found.append(" + ".join([change.name for change in match.changes] + ["?"] * bool(match.uncompared)))
    assert found[0] == found[1]
    return found[0]


def padding(axes, mode="constant", value=0.0, **amounts):
    return ops.Pad(tuple(amounts.get(letter, (0, 0)) for letter in axes), mode, value)


def pooling(axes, divisor="input", **window):
    return ops.Pool("average", (Window(3, **window),) * 2, axes, divisor)


def doubling(axes, mode="linear", **settings):
    return ops.Resize(mode, (axes.index("h"), axes.index("w")), scales=(2, 2), **settings)


# A kind, the operation for each layout, and others with what differs in each.
CASES = [
    (
        "pad",
        lambda a: padding(a, h=(1, 0)),
        [
            (lambda a: padding(a, h=(0, 1)), "padding"),
            (lambda a: padding(a, value=2.0, h=(1, 0)), "value"),
            (lambda a: padding(a, "edge", h=(1, 0)), "mode"),
        ],
    ),
    ("pad", lambda a: padding(a, "edge", w=(1, 1)), [(lambda a: padding(a, "edge", 5.0, w=(1, 1)), "")]),
    (
        "slice",
        lambda a: ops.Slice((Span(a.index("w"), 2, END),)),
        [
            (lambda a: ops.Slice((Span(a.index("h")), Span(a.index("w") - len(a), -4, 6))), ""),
            (lambda a: ops.Slice((Span(a.index("w"), 1, 5),)), "range"),
        ],
    ),
    ("softmax", lambda a: ops.Softmax(a.index("h")), [(lambda a: ops.Softmax(a.index("w")), "axis")]),
    (
        "reduce_mean",
        lambda a: ops.Reduce("mean", (a.index("h"), a.index("w")), True),
        [(lambda a: ops.Reduce("mean", (a.index("w"), a.index("h")), True), "")],
    ),
    (
        "resize",
        doubling,
        [
            (lambda a: ops.Resize("linear", (a.index("h"), a.index("w")), (12, 12), (), "pytorch_half_pixel"), ""),
            (lambda a: doubling(a, coordinates="align_corners"), "coordinates"),
            (lambda a: doubling(a, "cubic"), "mode"),
        ],
    ),
    (
        "resize",
        lambda a: doubling(a, "nearest", coordinates="asymmetric"),
        [
            (lambda a: doubling(a, "nearest", nearest_rounding="round_prefer_floor"), ""),
            (lambda a: doubling(a, "nearest", coordinates="asymmetric", nearest_rounding="ceil"), "rounding"),
        ],
    ),
    (
        "channel_shuffle",
        lambda a: ops.ChannelShuffle(2, a.index("c")),
        [(lambda a: ops.ChannelShuffle(4, a.index("c")), "groups")],
    ),
    ("space_to_depth", lambda a: ops.SpaceToDepth((2, 2), a), [(lambda a: ops.SpaceToDepth((2, 2), a, True), "order")]),
    ("depth_to_space", lambda a: ops.DepthToSpace((2, 2), a), [(lambda a: ops.DepthToSpace((2, 2), a, True), "")]),
    (
        "average_pool",
        lambda a: pooling(a, pad_before=1, pad_after=1),
        [
            (lambda a: pooling(a, same="upper"), ""),
            (lambda a: pooling(a, "padded", pad_before=1, pad_after=1), "divisor"),
            (lambda a: pooling(a, pad_after=2), "padding"),
        ],
    ),
    ("average_pool", pooling, [(lambda a: pooling(a, "kernel"), "")]),
    (
        "average_pool",
        lambda a: pooling(a, stride=2, rounding="ceil"),
        [(lambda a: pooling(a, stride=2, pad_after=1), "")],
    ),
    (
        "lrn",
        lambda a: ops.LRN((a.index("c"),), 3, 0.1, 0.75),
        [(lambda a: ops.LRN((a.index("c"),), 3, 0.3, 0.75), "alpha")],
    ),
    (
        "leaky_relu",
        lambda a: ops.Activation("leaky_relu", 0.1),
        [(lambda a: ops.Activation("leaky_relu", 0.2), "slope")],
    ),
    ("relu", lambda a: ops.Activation("relu"), [(lambda a: ops.Clip(0, 3.4e38), "")]),
    (
        "pow",
        lambda a: lambda graph, x: graph.binary("pow", x, 2),
        [
            (lambda a: lambda graph, x: graph.binary("pow", x, 3), "exponent"),
            (lambda a: lambda graph, x: graph.binary("pow", 2, x), "function"),
        ],
    ),
]


@pytest.mark.parametrize("axes", IMAGES)
@pytest.mark.parametrize(("kind", "original", "others"), CASES)
def test_settings_are_compared_in_any_layout(kind, original, others, axes):
    for make, expected in [(original, ""), *others]:
        assert verdict(net(kind, original("nchw"), format="first"), net(kind, make(axes), axes=axes)) == expected


def test_without_letters_axes_are_matched_by_position_apart_from_the_batch():
    left = net("softmax", ops.Softmax(2), axes="", shape=(1, 4, 6, 6), format="first")
    assert verdict(left, net("softmax", ops.Softmax(1), axes="chw")) == ""
    assert verdict(left, net("softmax", ops.Softmax(2), axes="chw")) == "axis"
    assert verdict(left, net("softmax", ops.Softmax(1), axes="nhwc")) == ""


def test_the_order_of_two_inputs():
    def subtraction(step, axes):
        return net("sub", step, axes=axes, inputs=2)

    left = subtraction(ops.Binary("sub"), "nchw")
    assert verdict(left, subtraction(ops.Binary("sub"), "chw")) == ""
    assert verdict(left, subtraction(lambda graph, a, b: graph.binary("sub", b, a), "chw")) == "order of inputs"


def test_the_axis_along_which_a_vector_is_added():
    def addition(shape, axes):
        return net("add", lambda g, x: g.binary("add", x, g.constant(range(6), "float32", shape)), axes=axes)

    assert verdict(addition((6, 1), "nchw"), addition((6, 1, 1), "nhwc")) == ""
    assert verdict(addition((6, 1), "nchw"), addition((6,), "chw")) == "axis"


def test_the_direction_of_a_recurrent_layer():
    def recurrent(direction):
        def step(graph, x):
            kernel = graph.constant([1] * 4, "float32", (1, 2, 2))
            return graph.add(ops.Recurrent("rnn", 2, direction), x, kernel, kernel)

        return net("rnn", step, axes="", shape=(3, 1, 2), format=direction)

    assert verdict(recurrent("forward"), recurrent("reverse")) == "direction"


def test_a_size_that_one_model_leaves_open_is_the_others():
    def pool(size, format, **window):
        return net("average_pool", pooling("nchw", stride=2, **window), shape=(1, 4, size, size), format=format)

    assert verdict(pool(7, "a", pad_before=1, pad_after=1), pool(None, "b", same="upper")) == ""
    assert verdict(pool(8, "a", pad_before=1, pad_after=1), pool(None, "b", same="upper")) == "padding"
    assert verdict(pool(None, "a", pad_before=1, pad_after=1), pool(None, "b", same="upper")) == "?"


def test_a_global_pooling_is_a_mean_over_height_and_width_only():
    pool = net("average_pool", ops.AdaptivePool("average", (1, 1), "nchw"))
    assert verdict(pool, net("reduce_mean", ops.Reduce("mean", (1, 2), True), axes="nhwc")) == ""
    assert verdict(pool, net("reduce_mean", ops.Reduce("mean", (1,), True), axes="nhwc")) == "axes + output"


def test_layers_that_are_made_of_different_operations_are_not_called_the_same():
    twice = net("softmax", ops.Softmax(0), ops.Softmax(0), axes="chw")
    assert verdict(net("softmax", ops.Softmax(1)), twice) == "operation"


def test_an_inexact_layer_is_unchecked_with_its_reason():
    odd = net("relu", ops.Activation("relu"), attributes={"gain": 2})
    for other in (net("relu", ops.Activation("relu"), axes="chw"), odd):
        result = netloupe.diff(odd, other)
        assert result
        assert result.verdict == "unchecked"
        assert [(match.uncompared_part, match.uncompared) for match in result.unchecked] == [
            ("settings", "Layer: the effect of its attribute gain is not known")
        ]
    assert verdict(odd, net("relu", ops.Activation("relu"), attributes={"gain": 3})) == "gain + ?"


def random_pooling(rng):
    window = Window(3, 2, 1, rng.randint(0, 1), rng.randint(0, 1), rng.choice(["floor", "ceil_inside"]))
    window = Window(3, 2, same=rng.choice(["upper", "lower"])) if rng.random() < 0.3 else window
    return ops.Pool("average", (window,), "ncw", rng.choice(["input", "padded", "kernel"]))


def random_resize(rng):
    coordinates = rng.choice(["half_pixel", "asymmetric", "align_corners"])
    rounding = rng.choice(["floor", "round_prefer_floor", "round_prefer_ceil"])
    return ops.Resize("nearest", (2,), (), (2,), coordinates, rounding)


@pytest.mark.parametrize(("kind", "make"), [("average_pool", random_pooling), ("resize", random_resize)])
def test_there_is_a_change_just_where_onnx_runtime_gives_another_result(kind, make, tmp_path):
    rng, seen = random.Random(0), set()
    for _ in range(40):
        shape = (1, 1, rng.choice([7, 8]))
        models = [net(kind, make(rng), axes="ncw", shape=shape, format=format) for format in "ab"]
        feeds, results = {"x0": np.random.default_rng(0).uniform(1, 2, shape).astype("f")}, []
        for model in models:
            netloupe.export(model, tmp_path / "net.onnx")
            results += onnxruntime.InferenceSession(tmp_path / "net.onnx").run(None, feeds)
        agree = results[0].shape == results[1].shape and np.allclose(*results)
        assert (verdict(*models) == "") == agree, [inference.lowering_of(m.graph.nodes[0]).steps for m in models]
        seen.add(agree)
    assert seen == {False, True}
