"""What docs/catalogues.md and docs/plugins.md promise. Only what those pages name is used, never the built-in rules."""

import functools
import json
import os
import re
import subprocess
import sys
from importlib.resources import files as package_files
from pathlib import Path

import onnx
import pytest

import netloupe
from tests.acuity import builders as acuity
from tests.bigdl import builders as bigdl
from tests.caffe import builders as caffe
from tests.dlc import builders as dlc
from tests.ncnn import builders as ncnn
from tests.onnx import builders as onnx_builders
from tests.pnnx import builders as pnnx
from tests.tflite import builders as tflite

LINES = Path(__file__).with_name("released_rules.txt").read_text(encoding="utf-8").splitlines()
RELEASED = [line.split() for line in LINES if not line.startswith("#")]
FORMATS = sorted({format for format, _ in RELEASED} - {"*"})
NO_RULE = "no shape rule for Mine"


def catalogue(*operators, **more):
    return json.dumps({**more, "version": 1, "operators": operators}).encode()


@functools.cache
def builtin(format):
    return json.loads((package_files("netloupe") / "formats" / format / "operators.json").read_bytes())


def write(folder, files):
    folder.mkdir(exist_ok=True)
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return folder / next(iter(files))


def errors(model):
    return [finding for finding in netloupe.check(model) if finding.severity == "error"]


# The names of rules


def with_own_operator(format):
    """A model in which an operator called Mine reads the input, and whose file does not state the result's shape."""
    if format == "acuity":
        return acuity.graph_file({"x": acuity.layer("input", shape=[1, 8, 6, 2]), "y": acuity.layer("Mine", "x")})
    if format == "bigdl":
        return bigdl.module("Sequential", "net", bigdl.module("Mine", "y"))
    if format == "caffe":
        return b'input: "x" input_dim: [1, 2, 8, 6] layer { name: "y" type: "Mine" bottom: "x" top: "y" }'
    if format == "dlc":
        layers = [dlc.layer("x", "Input", ["x"], (1, 8, 6, 2)), {1: "y", 2: "Mine", 3: ["x"], 4: ["y"]}]
        return dlc.archive(dlc.v3_records(layers))
    if format == "ncnn":
        return ncnn.param("Input x 0 1 x 0=6 1=8 2=2", "Mine y 1 1 x y")
    if format == "onnx":
        return onnx_builders.model([onnx.helper.make_node("Mine", ["x"], ["y"])], {"x": [1, 2]}).SerializeToString()
    if format == "pnnx":
        return ncnn.param("pnnx.Input x 0 1 0 #0=(1,2,8,6)f32", "Mine y 1 1 0 1", "pnnx.Output out 1 0 1")
    if tflite.schema is None:
        pytest.skip("needs the TFLite schema")
    net = tflite.File().main
    result = net.op("Mine", [net.input("x", (1, 8, 6, 2))], net.tensor("y", (-1, -1)), b"")
    return bytes(net.returns(result))


def reason_with(rule, model, format):
    """A format's own rule is promised only to an entry with the attributes that it reads."""
    like = next((entry for entry in builtin(format)["operators"] if entry.get("rule") == rule), {})
    entry = {"name": "Mine", "rule": rule, "attributes": like.get("attributes", [])}
    loaded = netloupe.load(model, catalogs=[catalogue(entry, **builtin(format))])
    (node,) = (node for node in loaded.graph.nodes if node.op == "Mine")
    assert loaded.format == format
    return str(node.outputs[0].unknown)


@pytest.mark.parametrize("format", FORMATS)
def test_every_released_rule_can_be_named(format):
    model = with_own_operator(format)
    assert NO_RULE in reason_with("made_up", model, format), "this test could no longer tell a lost rule"
    rules = [rule for owner, rule in RELEASED if owner in ("*", format)]
    assert [rule for rule in rules if NO_RULE in reason_with(rule, model, format)] == []


# A built-in operator's rule under another name

CLONED_KEYS = ("kind", "kind_from", "category", "rule", "inputs", "outputs", "attributes", "weights", "extra")
# Readers know these by name: they make a graph's ports and bodies.
STRUCTURAL = ("input", "output", "constant", "if", "loop", "call")


def renamed(format, data, old, new):
    if format == "onnx":
        proto = onnx.load_from_string(data)
        for node in proto.graph.node:
            node.op_type = new if node.op_type == old else node.op_type
        return proto.SerializeToString()
    before = {"ncnn": "^", "pnnx": "^", "caffe": 'type: "', "acuity": '"op": "'}[format]
    return re.sub(f'({before}){re.escape(old)}(?=[ "])', rf"\g<1>{new}", data.decode(), flags=re.MULTILINE).encode()


def figures(model, op):
    """Of these layers alone: no page promises that a clone also takes part in arithmetic on shapes."""
    return [
        ([value.shape for value in node.outputs], node.macs, [tensor.shape for tensor in node.weights])
        for node in model.graph.nodes
        if node.op == op
    ]


SAMPLES = {
    "acuity": lambda: {"net.json": acuity.graph_file(acuity.cnn_layers())},
    "caffe": lambda: {"net.prototxt": caffe.NET.encode()},
    "ncnn": lambda: ncnn.samples()["text"],
    "ncnn sequence": lambda: ncnn.samples()["encodings"],
    "onnx": lambda: onnx_builders.samples()["classifier"],
    # Without the shapes that the file states after its input, which would hide a rule that does nothing.
    "pnnx": lambda: {"net.pnnx.param": re.sub(rb" #[1-9]=\S+", b"", pnnx.NETWORK)},
}


@pytest.mark.parametrize("sample", SAMPLES)
def test_a_clone_of_an_operator_has_its_shapes_and_cost(sample, tmp_path):
    files = SAMPLES[sample]()
    first = next(iter(files))
    original = netloupe.load(write(tmp_path / "original", files))
    format = original.format
    operators = builtin(format)["operators"]
    entries = {name: entry for entry in operators for name in (entry["name"], *entry.get("aliases", ()))}
    ops = sorted({node.op for node in original.graph.nodes if node.kind not in (*STRUCTURAL, "custom")})
    assert len(ops) > 1
    differing = []
    for op in ops:
        clone = {"name": "Mine"} | {key: item for key, item in entries[op].items() if key in CLONED_KEYS}
        path = write(tmp_path / op, files | {first: renamed(format, files[first], op, "Mine")})
        model = netloupe.load(path, catalogs=[catalogue(clone, **builtin(format))])
        if figures(model, "Mine") != figures(original, op):
            differing.append(op)
    assert differing == []


# The common rules, in a built-in format


def own_onnx_node(rule, *shapes, outputs=1, **entry):
    inputs = {f"x{index}": list(shape) for index, shape in enumerate(shapes)}
    node = onnx.helper.make_node("Mine", list(inputs), ["y", "z"][:outputs])
    proto = onnx_builders.model([node], inputs)
    return netloupe.load(proto, catalogs=[catalogue({"name": "Mine", "rule": rule, **entry})])


COMMON = [
    ("same", [(2, 3), (5,)], [(2, 3), (2, 3)]),
    ("one_to_one", [(2, 3), (5,)], [(2, 3), (5,)]),
    ("equal", [(2, 3), (2, 3)], [(2, 3)]),
    ("equal", [(2, 3), (1, 3)], [None]),
    ("broadcast", [(2, 1, 3), (4, 1)], [(2, 4, 3)]),
    ("broadcast", [(2, 3), (4,)], [None]),
    ("compare", [(2, 1), (3,)], [(2, 3)]),
    ("matmul", [(7, 2, 3), (3, 5)], [(7, 2, 5)]),
    ("matmul", [(2, 3), (4, 5)], [None]),
    ("scalar", [(2, 3)], [()]),
]


@pytest.mark.parametrize(("rule", "inputs", "outputs"), COMMON)
def test_a_common_rule_in_a_catalogue(rule, inputs, outputs):
    model = own_onnx_node(rule, *inputs, outputs=len(outputs))
    assert [value.shape for value in model.graph.nodes[0].outputs] == outputs
    assert [finding.code for finding in errors(model)] == (["shape-mismatch"] if None in outputs else [])


def test_compare_gives_booleans():
    assert own_onnx_node("compare", (2,), (2,)).graph.nodes[0].outputs[0].dtype == "bool"


def test_matmul_counts_its_macs():
    assert own_onnx_node("matmul", (7, 2, 3), (3, 5), kind="matmul").macs == 7 * 2 * 3 * 5


def test_macs_are_unknown_without_a_kind():
    assert own_onnx_node("same", (2,)).graph.nodes[0].macs is None
    assert own_onnx_node("same", (2,), kind="relu").graph.nodes[0].macs == 0


def test_data_dependent_gives_its_reason():
    model = own_onnx_node("data_dependent", (2, 3))
    (value,) = model.graph.nodes[0].outputs
    assert value.shape is None
    assert "depends on the data" in str(value.unknown)
    assert errors(model) == []


def test_constant_has_the_shape_of_its_weight(tmp_path):
    entry = {
        "name": "Mine",
        "kind": "constant",
        "rule": "constant",
        "attributes": [{"id": 0, "name": "rows", "type": "int32", "default": 0}],
        "weights": [{"name": "table", "role": "constant", "extra": {"shape": ["rows", 3]}}],
    }
    path = write(tmp_path, {"net.param": ncnn.param("Mine y 0 1 y 0=2"), "net.bin": bytes(2 * 3 * 4)})
    assert netloupe.load(path, catalogs=[catalogue(entry)]).graph.nodes[0].outputs[0].shape == (2, 3)


def test_stored_keeps_what_the_file_states():
    file = ncnn.param("pnnx.Input x 0 1 0 #0=(1,2)f32", "Mine y 1 1 0 1 #1=(4,5)f32", "pnnx.Output out 1 0 1")
    (value,) = netloupe.load(file, catalogs=[catalogue({"name": "Mine", "rule": "stored"})]).graph.nodes[1].outputs
    assert (value.shape, value.origin) == ((4, 5), "stored")


# Plug-ins

PLUGIN = '''
"""After its first line, a file is JSON: the shapes of the inputs, and layers that each read the one before."""

import json

from netloupe.catalog import Attribute, Catalog, Operator
from netloupe.formats import Format
from netloupe.model import Graph, Model, Node, Tensor, Value
from netloupe.rules import Outcome, Semantics, ShapeError, UnknownShapeError
from netloupe.storage import read_text


def dense(node):
    batch, features = node.inputs[0].current_shape
    units = node.get("units")
    weight = Tensor("weight", (units, features), "float32", axes="oi")
    return Outcome([(batch, units)], macs=batch * features * units, weights=[weight])


def best(node):
    shape = (node.inputs[0].current_shape[0], node.get("count", 2))
    return Outcome([shape, shape], dtypes=["float16", "int64"])


def join(node):
    return Outcome([(sum(node.inputs[i].current_shape[0] for i in range(len(node.inputs))),)])


def fail(node):
    raise {error.__name__: error for error in (TypeError, ShapeError, UnknownShapeError)}[node.get("error")]("no luck")


RULES = {"dense": dense, "best": best, "join": join, "fail": fail}
COMMON = "same one_to_one equal broadcast compare matmul scalar constant stored data_dependent".split()
DENSE = Operator(name="dense", kind="dense", rule="dense", attributes=(Attribute(name="units", default=7),))
CATALOG = Catalog([DENSE, *(Operator(name=name, rule=name) for name in ["best", "join", "fail", *COMMON])], "toy")


def read(context):
    catalog, nodes = context.catalog(CATALOG), []
    shapes, layers = json.loads(read_text(context.source).partition("\\n")[2])
    values = inputs = [Value(f"x{index}", tuple(shape)) for index, shape in enumerate(shapes)]
    for op, attributes in layers:
        name, stated = f"{op}{len(nodes)}", attributes.get("stated")
        outputs = [Value(f"{name}:{index}", stated and tuple(stated)) for index in range(attributes.get("outputs", 1))]
        weights = [Tensor("table", tuple(attributes["table"]), "float32")] if "table" in attributes else None
        nodes.append(Node(name, op, catalog.get(op), values, outputs, attributes, weights=weights))
        values = outputs
    return Model("toy", Graph(context.stem(), nodes, inputs=inputs), catalog=catalog, semantics=Semantics(rules=RULES))


FORMAT = Format("toy", "Toy", (".toy",), lambda context: context.head_text.startswith("toy\\n"), read, lambda: CATALOG)
'''

PROGRAM = """
import json, sys, netloupe

def describe(content):
    model = netloupe.load(("toy\\n" + json.dumps(content)).encode())
    layers = [
        {
            "shapes": [value.shape for value in node.outputs],
            "dtypes": [value.dtype for value in node.outputs],
            "unknown": str(node.outputs[0].unknown),
            "macs": node.macs,
            "weights": [[tensor.label, tensor.shape, tensor.axes] for tensor in node.weights],
        }
        for node in model.graph.nodes
    ]
    findings = [str(finding) for finding in netloupe.check(model) if finding.severity == "error"]
    return {"layers": layers, "macs": model.macs, "parameters": model.parameters, "errors": findings}

print(json.dumps({name: describe(content) for name, content in json.load(sys.stdin).items()}))
"""

ERRORS = ("TypeError", "ShapeError", "UnknownShapeError")
TOYS = {
    "chain": ([(2, 3)], [("dense", {"units": 5}), ("same", {}), ("dense", {})]),
    "best": ([(2, 9)], [("best", {"outputs": 2})]),
    "join": ([(2,), (3,), (4,)], [("join", {})]),
    "constant": ([], [("constant", {"table": (2, 3)})]),
    "stored": ([(2,)], [("stored", {"stated": (4, 5)})]),
    "data_dependent": ([(2,)], [("data_dependent", {})]),
    **{error: ([(2, 3)], [("dense", {}), ("fail", {"error": error}), ("same", {})]) for error in ERRORS},
    **{f"{rule} {inputs}": (inputs, [(rule, {"outputs": len(outputs)})]) for rule, inputs, outputs in COMMON},
}


@pytest.fixture(scope="module")
def toys(tmp_path_factory):
    """What a process that has the plug-in installed says of each toy. A process looks for plug-ins only once."""
    site = tmp_path_factory.mktemp("site")
    write(site, {"netloupe_toy.py": PLUGIN.encode()})
    metadata = {
        "METADATA": b"Metadata-Version: 2.1\nName: netloupe-toy\nVersion: 1\n",
        "entry_points.txt": b"[netloupe.formats]\ntoy = netloupe_toy:FORMAT\n",
    }
    write(site / "netloupe_toy-1.dist-info", metadata)
    path = os.pathsep.join([str(site), str(Path(netloupe.__file__).parents[1])])
    command, environment = [sys.executable, "-c", PROGRAM], {**os.environ, "PYTHONPATH": path}
    return json.loads(subprocess.check_output(command, input=json.dumps(TOYS).encode(), env=environment))


def test_a_rule_reads_the_shapes_that_earlier_rules_gave(toys):
    assert [layer["shapes"] for layer in toys["chain"]["layers"]] == [[[2, 5]], [[2, 5]], [[2, 7]]]
    assert toys["chain"]["errors"] == []


def test_a_rule_reads_each_of_its_inputs(toys):
    assert toys["join"]["layers"][0]["shapes"] == [[9]]


def test_a_rule_gives_macs_and_the_weights_that_the_file_does_not_list(toys):
    first, between, last = toys["chain"]["layers"]
    assert (first["macs"], first["weights"]) == (2 * 3 * 5, [["weight", [5, 3], "oi"]])
    assert (last["macs"], last["weights"]) == (2 * 5 * 7, [["weight", [7, 5], "oi"]])
    assert between["weights"] == []
    assert toys["chain"]["parameters"] == 5 * 3 + 7 * 5


def test_a_rule_gives_each_output_its_type(toys):
    (layer,) = toys["best"]["layers"]
    assert (layer["shapes"], layer["dtypes"]) == ([[2, 2], [2, 2]], ["float16", "int64"])


@pytest.mark.parametrize(("rule", "inputs", "outputs"), COMMON)
def test_a_common_rule_in_a_plugin(toys, rule, inputs, outputs):
    assert toys[f"{rule} {inputs}"]["layers"][0]["shapes"] == json.loads(json.dumps(outputs))


def test_the_common_rules_that_read_no_input_in_a_plugin(toys):
    assert toys["constant"]["layers"][0]["shapes"] == [[2, 3]]
    assert toys["stored"]["layers"][0]["shapes"] == [[4, 5]]
    assert "depends on the data" in toys["data_dependent"]["layers"][0]["unknown"]


@pytest.mark.parametrize("error", ERRORS)
def test_a_rule_that_fails_leaves_the_shape_unknown(toys, error):
    assert [layer["shapes"] for layer in toys[error]["layers"]] == [[[2, 7]], [None], [None]]


def test_a_shape_error_is_a_finding(toys):
    (finding,) = toys["ShapeError"]["errors"]
    assert "shape-mismatch" in finding
    assert "no luck" in finding


def test_an_unknown_shape_is_only_a_reason(toys):
    assert ["no luck" in layer["unknown"] for layer in toys["UnknownShapeError"]["layers"]] == [False, True, True]
    assert toys["UnknownShapeError"]["errors"] == []
