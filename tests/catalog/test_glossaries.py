"""The glossaries that explain attributes: what they reach, how much they cover, and what the viewer is told."""

import json
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from click.testing import CliRunner

import netloupe
from netloupe.catalog import Attribute, Catalog, Operator
from netloupe.catalog.glossary import OTHERS, read_glossary, with_explanations
from netloupe.cli import ops
from netloupe.errors import ModelError
from netloupe.formats.pytorch.modules import classes
from tests.catalog.test_extras import BUILTIN, laid_over
from tests.viewer.panel_nets import write_net
from tests.viewer.test_details import asking

PACKAGE = Path(netloupe.__file__).parent
OWNERS = {
    path: "pytorch" if path.parent.name == "aten" else path.parent.name for path in PACKAGE.rglob("glossary.json")
}
"""Each glossary file, with the format whose catalogue it explains."""

each_glossary = pytest.mark.parametrize("path", sorted(OWNERS), ids=OWNERS.get)


def summaries(operator, catalog, stated=()):
    return {attribute.name: attribute.summary for attribute in with_explanations(operator, catalog, stated).attributes}


def explained(format, op, *stated):
    return summaries(BUILTIN[format].get(op), BUILTIN[format], stated)


@each_glossary
def test_every_explanation_is_one_sentence_and_no_pair_has_two(path):
    pairs = Counter()
    for names, entry in json.loads(path.read_bytes())["attributes"].items():
        for operators, text in ({OTHERS: entry} if isinstance(entry, str) else entry).items():
            assert re.fullmatch(r"[A-Z].{10,250}\.", text)
            assert ". " not in text
            pairs.update((operator, name) for operator in operators.split() for name in names.split())
    assert len(pairs) == pairs.total() == len(read_glossary(path))


@each_glossary
def test_every_explanation_reaches_an_attribute(path):
    catalog, glossary = BUILTIN[OWNERS[path]], read_glossary(path)
    listed = {(operator.name, attribute.name) for operator in catalog for attribute in operator.attributes}
    by_default = {name for operator, name in listed if (operator, name) not in glossary}
    # Layers also have attributes that no entry lists. The reader, a lowering or a signature must then name them.
    folders = {path.parent, *((PACKAGE / "dialects" / "aten",) if OWNERS[path] in ("pnnx", "executorch") else ())}
    folders |= {PACKAGE / "formats" / OWNERS[path]}
    files = (each for folder in folders for each in folder.rglob("*") if each.suffix in (".py", ".json"))
    words = {word for each in files if each.name != path.name for word in re.findall(r"\w+", each.read_text("utf-8"))}
    for operator, name in glossary.keys() - listed:
        if operator == OTHERS:
            assert name in by_default
        else:
            is_module = OWNERS[path] == "pytorch" and classes.operator_name(operator)
            assert is_module or catalog.get(operator).name == operator
            assert name in words or name.rstrip("0123456789") in words, (operator, name)


@pytest.mark.parametrize("format", BUILTIN)
def test_nearly_all_attributes_of_operators_with_a_lowering_are_explained(format):
    catalog = BUILTIN[format]
    lowered = (operator for operator in catalog if operator.rule not in ("", "stored"))
    texts = [text for operator in lowered for text in summaries(operator, catalog).values()]
    assert sum(map(bool, texts)) >= (0.96 if format == "mnn" else 0.97) * len(texts) > 0


@pytest.mark.parametrize("folder", sorted(BUILTIN.keys() - {"pnnx"}))
def test_the_attributes_in_real_models_are_explained(corpus, folder):
    """Custom layers are left out, and so are attributes that only a fork of the format has."""
    found = Counter()
    for case in (corpus / folder).glob("*/expected.json"):
        expected = json.loads(case.read_bytes())
        if "error" in expected or not isinstance(expected.get("file"), str):
            continue
        model = netloupe.load(case.parent / expected["file"])
        catalog, layers = BUILTIN.get(model.format), {}
        for node in (node for graph in model.graphs for node in graph.nodes):
            if catalog and node.operator and catalog.get(node.operator.name):
                layers.setdefault(node.operator.name, (node.operator, Counter()))[1].update(node.attributes.keys())
        for operator, counts in layers.values():
            texts = summaries(operator, catalog, counts)
            for name, count in counts.items():
                found[bool(texts.get(name))] += count
    assert found[True] >= 0.97 * found.total() > 0


@pytest.mark.parametrize(
    ("format", "op", "attribute", "words"),
    [
        ("ncnn", "Convolution", "pad_left", '-233 and -234 choose "same" padding'),
        ("ncnn", "Deconvolution", "pad_left", "removed from the left of the output"),
        ("ncnn", "Slice", "slices", "-233 gives a part an equal share"),
        ("caffe", "Slice", "slice_point", "positions at which the axis is cut"),
        ("caffe", "LRN", "alpha", "mean square"),
        ("tflite", "LOCAL_RESPONSE_NORMALIZATION", "alpha", "sum of squares"),
        ("darknet", "convolutional", "pad", "A flag, not a size"),
        ("onnx", "Conv", "pads", "top, left, bottom, right"),
        ("executorch", "XNNConv2d", "padding", "top, right, bottom and left"),
        ("executorch", "conv2d", "padding", "both ends of each spatial axis"),
        ("onnx", "BatchNormalization", "momentum", "old running mean"),
        ("pytorch", "batch_norm", "momentum", "weight of the current batch"),
        ("coreml", "clip", "alpha", "below this bound"),
        ("coreml", "LeakyReLU", "alpha", "negative inputs"),
        ("paddle", "pool2d", "exclusive", "padded positions"),
        ("paddle", "cumsum", "exclusive", "its own position"),
    ],
)
def test_a_name_is_explained_by_what_it_means_in_that_operator(format, op, attribute, words):
    assert words in explained(format, op)[attribute]


def test_an_unlisted_attribute_is_added_only_if_the_glossary_names_its_operator():
    assert "-1 takes whatever is left" in explained("pytorch", "view", "size")["size"]
    assert "size" not in explained("pytorch", "view")
    assert "group" not in explained("ncnn", "ReLU", "group")


def test_what_a_user_adds_is_explained_only_by_the_users_own_summary():
    gain = {"name": "Gain", "attributes": [{"name": "group"}, {"name": "num_output", "summary": "Mine."}]}
    relu = {"name": "ReLU", "attributes": [{"name": "group"}, {"name": "negative_slope", "summary": "Mine."}]}
    catalog = laid_over("caffe", gain, relu)
    assert summaries(catalog.get("Gain"), BUILTIN["caffe"]) == {"group": "", "num_output": "Mine."}
    texts = summaries(catalog.get("ReLU"), BUILTIN["caffe"])
    assert (texts["group"], texts["negative_slope"]) == ("", "Mine.")
    assert "cuDNN" in texts["engine"]


def test_a_plug_in_needs_no_glossary_and_one_of_another_version_is_refused(tmp_path):
    gain = Operator("Gain", attributes=(Attribute("axis"),))
    assert summaries(gain, Catalog([gain], glossaries=[tmp_path / "none.json"])) == {"axis": ""}
    (tmp_path / "new.json").write_text('{"version": 2, "attributes": {}}')
    with pytest.raises(ModelError, match=r"new\.json: not a valid glossary.*version"):
        summaries(gain, Catalog([gain], glossaries=[tmp_path / "new.json"]))


def answered(source, op, **params):
    answer = asking(source)("operator", op=op, **params)
    return answer["manual"], {attribute["name"]: attribute["summary"] for attribute in answer["attributes"]}


def test_the_viewer_is_given_the_explanations(tmp_path):
    assert "-233" in answered(write_net(tmp_path), "Convolution")[1]["pad_left"]


def test_the_viewer_is_given_explanations_of_attributes_that_only_the_layers_have(tmp_path):
    path = tmp_path / "net.pnnx.param"
    path.write_text("7767517\n3 2\npnnx.Input in 0 1 0\nF.softmax soft 1 1 0 1 dim=1\npnnx.Output out 1 0 1\n")
    assert "softmax is taken" in answered(path, "F.softmax")[1]["dim"]


@pytest.fixture
def onnx_file(tmp_path):
    from onnx import TensorProto, helper

    nodes = [
        helper.make_node("Flatten", ["x"], ["y"], axis=1),
        helper.make_node("QuickGelu", ["y"], ["z"], domain="com.microsoft", alpha=1.702),
    ]
    x, z = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 4]) for name in "xz")
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(helper.make_graph(nodes, "net", [x], [z]), opset_imports=opsets)
    (tmp_path / "net.onnx").write_bytes(model.SerializeToString())
    return tmp_path / "net.onnx"


def test_onnx_has_the_specification_for_standard_operators_and_the_glossary_for_all(onnx_file):
    manual, texts = answered(onnx_file, "Flatten")
    assert re.search(r"`axis` \(int, default 1\): \w+", manual)
    assert "merged into the rows" in texts["axis"]
    assert answered(onnx_file, "Flatten", withManual=False) == ("", texts)
    contrib = netloupe.load(onnx_file).graph.nodes[1].op
    assert answered(onnx_file, contrib) == ("", {"alpha": "The factor in x × sigmoid(alpha × x)."})


def test_without_the_onnx_package_the_glossary_stands_in_for_the_manual(onnx_file, monkeypatch):
    monkeypatch.setitem(sys.modules, "netloupe.formats.onnx.specification", None)
    manual, texts = answered(onnx_file, "Flatten")
    assert (manual, bool(texts["axis"])) == ("", True)


def test_opening_a_model_reads_no_glossary(tmp_path):
    script = (
        "import sys; opened = []; sys.addaudithook(lambda event, args: event == 'open' and opened.append(args[0]))\n"
        "import netloupe; netloupe.load(sys.argv[1]).macs\n"
        "print([name for name in ('operators.json', 'glossary.json') if any(name in str(each) for each in opened)])"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, str(write_net(tmp_path))], text=True)
    assert printed.strip() == "['operators.json']"


def test_the_ops_command_gives_the_explanations():
    result = CliRunner().invoke(ops.command, ["ncnn", "Slice", "--json"])
    summaries = {each["name"]: each["summary"] for each in json.loads(result.output)["operators"][0]["attributes"]}
    assert summaries == explained("ncnn", "Slice")
    assert all(summaries.values())
