"""Expected sizes follow from each layer's definition. The reference models cover the common settings."""

import json

import pytest

import netloupe
from netloupe.formats.bigdl import FORMAT
from netloupe.inference.lowering import find_lowering
from tests.bigdl.builders import NET, module, tensor, tensor_value, with_storages
from tests.wire.encoding import packed

IMAGE = (2, 4, 9, 10)
PLANES = {"nInputPlane": 4, "nOutputPlane": 6}


def apply(op, settings, *shapes):
    inputs = {f"input{n if len(shapes) > 1 else ''}": shape for n, shape in enumerate(shapes, 1)}
    model = netloupe.load(module(op, "it", **settings), inputs=inputs)
    return model, [(f.severity, f.code) for f in netloupe.check(model) if f.code != "weights-missing"]


@pytest.mark.parametrize(
    ("op", "settings", "inputs", "output", "macs"),
    [
        ("SpatialConvolution", PLANES | {"kernelW": 3, "kernelH": 2, "nGroup": 2}, [IMAGE[1:]], (6, 8, 8), 72 * 64),
        (
            "SpatialConvolution",
            PLANES | {"kernelW": 3, "kernelH": 3, "strideW": 4, "padW": -1, "padH": -1, "format": "NHWC"},
            [(1, 9, 10, 4)],
            (1, 9, 3, 6),
            216 * 27,
        ),
        ("SpatialFullConvolution", {"intParams": [4, 6, 3, 2, 2, 1, 1, 0, 1, 0, 2]}, [IMAGE], (2, 6, 10, 20), 72 * 180),
        (
            "SpatialSeparableConvolution",
            {"nInputChannel": 4, "nOutputChannel": 5, "depthMultiplier": 2, "kW": 3, "kH": 3},
            [IMAGE],
            (2, 5, 7, 8),
            (72 + 40) * 112,
        ),
        (
            "TemporalConvolution",
            {"inputFrameSize": 4, "outputFrameSize": 3, "kernelW": 2, "strideW": 2},
            [(2, 9, 4)],
            (2, 4, 3),
            24 * 8,
        ),
        ("TemporalMaxPooling", {"kW": 3, "dW": -1}, [(2, 9, 4)], (2, 3, 4), 0),
        (
            "SpatialMaxPooling",
            {"kW": 2, "kH": 2, "dW": 2, "dH": 2, "padW": 1, "padH": 1, "ceil_mode": True},
            [IMAGE],
            (2, 4, 5, 6),
            0,
        ),
        ("MM", {"transB": True}, [(2, 3, 4), (2, 5, 4)], (2, 3, 5), 120),
        ("MV", {}, [(3, 4), (4,)], (3,), 12),
        ("View", {"sizes": [6]}, [(1, 2, 3)], (6,), 0),
        ("Reshape", {"size": [6], "batchMode": 0}, [(1, 2, 3)], (1, 6), 0),
        ("Reshape", {"size": [6], "batchMode": 0}, [(2, 3)], (6,), 0),
        ("Transpose", {"size": 2, "permutation_0": [2, 3], "permutation_1": [3, 4]}, [IMAGE], (2, 9, 10, 4), 0),
        ("JoinTable", {"dimension": 1, "nInputDims": 3}, [IMAGE, IMAGE], (2, 8, 9, 10), 0),
        ("CAddTable", {}, [IMAGE, (2, 4, 1, 1)], IMAGE, 0),
        ("Squeeze", {"batchMode": True}, [(1, 1, 3, 1)], (1, 3), 0),
        ("Unsqueeze", {"pos": 1, "numInputDims": 1}, [(2, 3)], (2, 1, 3), 0),
        ("Narrow", {"dimension": -1, "offset": 3, "length": -2}, [IMAGE], (2, 4, 9, 7), 0),
        ("Index", {"dimension": 2}, [(3, 9), (4,)], (3, 4), 0),
        ("ExpandSize", {"targetSizes": [-1, 5]}, [(3, 1)], (3, 5), 0),
        ("UpSampling1D", {"length": 2}, [(2, 3, 4)], (2, 6, 4), 0),
        (
            "Cropping3D",
            {"dim1Crop": [1, 0], "dim2Crop": [1, 1], "dim3Crop": [0, 0]},
            [(1, 2, 3, 4, 5)],
            (1, 2, 2, 2, 5),
            0,
        ),
        ("RoiPooling", {"pooledW": 2, "pooledH": 3}, [IMAGE, (7, 5)], (7, 4, 3, 2), 0),
        ("CrossProduct", {}, [(2, 5)] * 4, (2, 6), 60),
        ("ops.Gather", {}, [(9, 4), (2, 3)], (2, 3, 4), 0),
        ("ops.TopK", {"k": 2}, [(3, 4)], (3, 2), 0),
        ("ops.Select", {}, [(), (3, 4), (3, 4)], (3, 4), 0),
        ("onnx.Reshape", {"shape": [2, -1]}, [IMAGE], (2, 360), 0),
        ("tf.MaxPool", {"ksize": [1, 3, 2, 1], "strides": [1, 2, 2, 1], "padding": "VALID"}, [IMAGE], (2, 1, 4, 10), 0),
        ("tf.MaxPool", {"ksize": [1, 3, 2, 1], "strides": [1, 2, 2, 1], "padding": "SAME"}, [IMAGE], (2, 2, 5, 10), 0),
        ("ops.Slice", {"begin": [0, 1], "size": [1, -1]}, [(3, 4)], (1, 3), 0),
        (
            "tf.Conv2D",
            {"strideH": 2, "strideW": 2, "padH": -1, "padW": -1, "format": "NHWC"},
            [(1, 5, 5, 3), (2, 2, 3, 4)],
            (1, 3, 3, 4),
            48 * 9,
        ),
    ],
)
def test_shapes_and_macs(op, settings, inputs, output, macs):
    model, findings = apply(op, settings, *inputs)
    assert (model.graph.outputs[0].shape, model.macs, findings) == (output, macs, [])


@pytest.mark.parametrize(
    ("op", "settings", "inputs", "code"),
    [
        ("SpatialConvolution", PLANES | {"kernelW": 1, "kernelH": 1}, [(1, 3, 4, 4)], "shape-mismatch"),
        ("SpatialConvolution", PLANES | {"kernelW": 11, "kernelH": 1}, [IMAGE], "window-too-large"),
        ("Linear", {"inputSize": 10, "outputSize": 2}, [IMAGE], "shape-mismatch"),
        ("Linear", {"inputSize": 3, "outputSize": 2, "parameters": [tensor(1, 2, 4)]}, [(3,)], "weight-shape"),
        ("CAddTable", {}, [(2, 3), (2, 4)], "shape-mismatch"),
        ("Select", {"dimension": 2, "index": 5}, [IMAGE], "shape-mismatch"),
    ],
)
def test_what_the_library_refuses(op, settings, inputs, code):
    assert apply(op, settings, *inputs)[1] == [("error", code)]


@pytest.mark.parametrize(
    ("op", "settings", "operands", "output"),
    [
        ("ops.Sum", {"startFromZero": True}, [IMAGE, [1, -1]], (2, 9)),
        ("ops.OneHot", {"axis": -1}, [(2, 3), [7], [1], [0]], (2, 3, 7)),
        ("tf.StridedSlice", {"startFromZero": True, "shrinkAxisMask": 1}, [(3, 9), [1, 2], [2, 9], [1, 3]], (3,)),
        (
            "tf.Conv2DTranspose",
            {"format": "NHWC", "strideW": 2, "strideH": 2},
            [[1, 8, 8, 3], (2, 2, 3, 5), (1, 4, 4, 5)],
            (1, 8, 8, 3),
        ),
    ],
)
def test_an_operation_takes_its_sizes_from_constants(op, settings, operands, output):
    """A list is a constant, and a tuple the size of an input."""
    named = {f"x{key}": operand for key, operand in enumerate(operands, 1)}
    sizes = {name: operand for name, operand in named.items() if isinstance(operand, tuple)}
    constants = {key: operand for key, operand in enumerate(operands, 1) if isinstance(operand, list)}
    sources = [module("Input", name) for name in sizes]
    for key, values in constants.items():
        sources.append(module("tf.Const", f"x{key}", value=tensor_value(tensor(key, len(values), datatype=0))))
    layer = module(op, "it", reads=list(named), **settings)
    graph = module("StaticGraph", "", layer, *sources, inputNames=list(sizes), outputNames=["it"])
    data = with_storages(graph, {key: packed(6, values) for key, values in constants.items()}, datatype=0)
    assert netloupe.load(data, inputs=sizes).graph.outputs[0].shape == output


def test_every_operator_has_a_summary_and_names_a_rule_that_exists():
    semantics = netloupe.load(NET).semantics
    assert [
        op.name for op in FORMAT.catalog() if not op.summary or (op.rule and not find_lowering(op.rule, semantics))
    ] == []


def test_every_entry_of_the_reference_catalogue_has_its_counterpart(shared):
    entries = json.loads((shared / "catalogs/bigdl.json").read_text(encoding="utf-8"))
    assert len(entries) == 16
    for entry in entries:
        ours = FORMAT.catalog().get(entry["name"])
        assert ours.category == entry.get("category", "Shape")
        given = entry.get("inputs", [{}])
        assert [port.variadic for port in ours.inputs] == [given[0].get("list", False)]
        assert [port["name"] for port in given[1:]] == [weight.name for weight in ours.weights][: len(given) - 1]
        assert {port["name"] for port in entry.get("outputs", ())} <= {port.name for port in ours.outputs}


def test_defaults_are_those_of_the_librarys_constructors(shared):
    """The library marks "not set" by an extreme number, and files spell Reshape's batchMode as 0, 1 or 2."""
    classes = json.loads((shared / "formats/bigdl-layers.json").read_text(encoding="utf-8"))
    differing = set()
    for operator in FORMAT.catalog():
        for name, _, *default in classes.get(f"nn.{operator.name}", ()):
            if default and default[0] not in (2**31 - 1, -(2**31)) and name in operator.attribute_by_name:
                differing |= (
                    {(operator.name, name)} if operator.attribute_by_name[name].default != default[0] else set()
                )
    assert differing == {("Reshape", "batchMode")}
