"""Profiles that users write: what a condition means, and what is refused."""

import json
import re

import numpy as np
import pytest
from click.testing import CliRunner

import netloupe
from netloupe.analysis.check.profile.conditions import TYPES
from netloupe.analysis.check.profile.expressions import parse_condition
from netloupe.analysis.check.profile.logic import FUNCTIONS, Unknown, truth_of
from netloupe.analysis.check.profile.tensors import FIELDS, GROUPS
from netloupe.cli import commands
from netloupe.example import write_example
from tests.docs.pages import ROOT, blocks, text_of
from tests.onnx import builders as onnx

HEAD = "netloupe_target: 1\nname: npu\n"
PAGE = ROOT / "docs" / "targets.md"


@pytest.fixture
def check(tmp_path):
    def findings(model, text, head=HEAD):
        (tmp_path / "npu.yaml").write_bytes(text if isinstance(text, bytes) else (head + text).encode())
        return netloupe.check(netloupe.load(model), target=tmp_path / "npu.yaml")

    return findings


def errors(findings):
    return [finding.code for finding in findings if finding.severity == "error"]


def conv(shape=(1, 4, 16, 12)):
    """8 filters of 5×3 in 2 groups: 1×8×8×10 results of 30 MACs each."""
    settings = {"strides": [2, 1], "dilations": [1, 2], "pads": [2, 1, 2, 1], "group": 2}
    layer = onnx.node("Conv", ["x", "w"], ["y"], "conv", **settings)
    return onnx.model([layer], {"x": shape}, [onnx.tensor("w", np.full((8, 2, 5, 3), -2, np.float32))])


def chain(*ops):
    layers = [onnx.node(op, [f"v{i}"], [f"v{i + 1}"], f"layer{i}") for i, op in enumerate(ops)]
    return onnx.model(layers, {"v0": (1, 4)})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("kernel", [5, 3]), ("stride", [2, 1]), ("dilation", [1, 2]), ("padding", [2, 2, 1, 1]), ("groups", 2)],
        *[("input.shape", [1, 4, 16, 12]), ("input.rank", 4), ("input.channels", 4), ("output.width", 10)],
        *[("output.elements", 640), ("macs", 19200), ("input_count", 1), ("weight.min_value", -2)],
        *[("weight.fan_in", 30), ("weight.channel_sum", 60), ("attributes.group", 2), ("prod(kernel[:1])", 5)],
    ],
)
def test_a_fallback_gives_the_value_and_the_limit(check, name, value):
    assert errors(check(conv(), f"operators:\n  Conv: {name} == {value}")) == []
    (found, _) = check(conv(), f"operators:\n  Conv:\n    - {name} >= 20000")
    assert (found.code, found.node.name) == ("cpu-fallback", "conv")
    assert (found.details["value"], found.details["minimum"]) == (value, 20000)
    assert "must be at least 20,000" in found.message


UNKNOWN = Unknown("it is free")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *[("stride <= 2", True), ("stride < 2", False), ("any(stride < 2)", True), ("stride != 2", False)],
        *[("stride in [1, 2]", True), ("stride in [[2, 2], [1, 1]]", False), ("stride not in [3]", True)],
        *[("stride == [2, 1, 1]", False), ("1 <= stride <= 2", True), ("stride * 2 - 1 == [3, 1]", True)],
        *[
            ("kernel <= 2", False),
            ("kernel <= 3", UNKNOWN),
            ("not kernel <= 3", UNKNOWN),
            ("prod(kernel) > 0", UNKNOWN),
        ],
        *[("kernel <= 3 or groups == 6", True), ("kernel <= 3 and groups == 1", False), ("len(kernel) == 2", True)],
        *[("groups & 4 == 0", False), ("groups % 4 == 2", True), ("sorted(stride)[-1] == max(stride)", True)],
        *[("kernel in [3]", UNKNOWN), ("kernel not in [1]", UNKNOWN), ("activation in [relu, none]", True)],
    ],
)
def test_logic_carries_the_unknown_along(text, expected):
    values = {"stride": (2, 1), "kernel": (3, UNKNOWN), "groups": 6, "activation": "none"}
    assert truth_of(parse_condition(text, TYPES).term.evaluate(values.get)) == expected


@pytest.mark.parametrize(
    ("condition", "codes"),
    [
        ("input.height <= 64", ["fallback-unknown"]),
        ("input.width <= 64", []),
        ("input.shape <= 8", ["cpu-fallback"]),
        ("input.static", ["cpu-fallback"]),
        ("stride[2] == 1", ["fallback-unknown"]),
        ("groups / 0 == 1", ["fallback-unknown"]),
        ("attributes.gruop == 2", ["fallback-unknown"]),
        ("{require: groups == 1, when: input.height > 64}", ["fallback-unknown"]),
        ("{require: groups == 2, when: input.height > 64}", []),
        ("{require: groups == 1, when: input.width > 64}", []),
        ("{unpublished: the maker does not say}", ["fallback-unknown"]),
        ("bias.dtype == int32", []),
        ("opset >= 9", []),
        ("opset <= 9", ["cpu-fallback"]),
    ],
)
def test_what_is_unknown_never_passes(check, condition, codes):
    assert errors(check(conv((1, 4, "height", 12)), f"operators:\n  Conv:\n    - {condition}")) == codes


def test_a_general_condition_passes_over_layers_without_its_setting(check):
    assert errors(check(chain("Relu"), "all_layers: kernel <= 3\noperators: Relu")) == []
    assert errors(check(chain("Relu"), "operators:\n  Relu: kernel <= 3")) == ["fallback-unknown"]
    assert errors(check(chain("Relu"), "all_layers: attributes.group == 1\noperators: Relu")) == []
    assert errors(check(chain("Relu"), "all_layers: attributes.gruop == 1\noperators: Relu")) == ["fallback-unknown"]
    assert errors(check(conv(), "all_layers: kernel <= 3\noperators: Conv")) == ["cpu-fallback"]
    assert errors(check(conv(), "all_layers: {require: kernel <= 3, except: conv}\noperators: Conv")) == []


@pytest.mark.parametrize("entry", ["Conv", "conv", "convolution", "CONV_2D"])
def test_conditions_hold_by_whatever_name_a_layer_is_listed(check, entry):
    assert errors(check(conv(), f"operators:\n  {entry}: kernel <= 5")) == []
    assert errors(check(conv(), f"operators:\n  {entry}: kernel <= 3\n  {entry}: kernel <= 5")) == ["cpu-fallback"]


@pytest.mark.parametrize("op", ["Add", "Mul", "MatMul"])
def test_both_operands_are_inputs_when_they_are_computed(check, op):
    model = onnx.model([onnx.node(op, ["a", "b"], ["y"], "layer")], {"a": (4, 4), "b": (1, 4, 4)})
    assert errors(check(model, f"operators:\n  {op}: [weight.constant, bias.constant, input_count == 2]")) == []
    assert errors(check(model, f"operators:\n  {op}: inputs.rank == 2")) == ["cpu-fallback"]


def test_a_qdq_layer_has_the_type_of_its_codes(check):
    layers = [
        onnx.node("DequantizeLinear", ["x", "scale", "zero"], ["real"], "in"),
        onnx.node("Sigmoid", ["real"], ["y"], "sigmoid"),
        onnx.node("QuantizeLinear", ["y", "scale", "zero"], ["codes"], "out"),
    ]
    weights = [onnx.tensor("scale", np.float32(0.5)), onnx.tensor("zero", np.int8(3)), onnx.tensor("x0", 1.0)]
    model = onnx.model(
        [onnx.node("QuantizeLinear", ["v", "scale", "zero"], ["x"], "first"), *layers], {"v": (4,)}, weights
    )
    profile = "operators:\n  QuantizeLinear:\n  Sigmoid: activations.dtype == {} and activations.zero_point == 3"
    (summary,) = (each for each in check(model, profile.format("int8")) if each.code.startswith(("target", "cpu")))
    assert summary.details["on_target"] == 2
    assert errors(check(model, profile.format("uint8"))) == ["cpu-fallback"]


@pytest.mark.parametrize(
    ("budget", "limit", "unit"),
    [
        ("macs", 19200, "macs"),
        ("parameters", 240, "parameters"),
        ("weight_bytes", 960, "weight_bytes"),
        ("memory", 5632, "bytes"),
        ("pieces", 1, "pieces"),
    ],
)
def test_budgets(check, budget, limit, unit):
    assert errors(check(conv(), f"operators: Conv\nbudgets:\n  {budget}: {limit}")) == []
    (found, _) = check(conv(), f"operators: Conv\nbudgets:\n  {budget}: {limit - 1}")
    assert (found.code, found.details) == ("over-budget", {"value": limit, "limit": limit - 1, "unit": unit})


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("operators: Conv\nbudget: {}", "line 4: budget is no key of a profile. Did you mean budgets?"),
        ("operators: Conv\nbudgets: {macs: many}", "line 4: macs: 'many' is not an amount"),
        ("operators: Conv\nbudgets: 5", "budgets must be lines of the form"),
        ("operators: Conv\noperators: Relu", "line 4: operators is given twice"),
        ("operators: Conv\nsingle_piece: 2", "must be true or false"),
        ("operators: Conv\nformat: tflit", "Did you mean tflite?"),
        ("operators: Conv\ntitle: [a]", "title must be text"),
        ("operators: Conv\n---\noperators: Relu", "more than one YAML document"),
        ("title: nothing", "lists no operator"),
        ("operators:\n  - Conv\n  - stride <= 2", "line 5: a condition must be indented"),
        (
            "operators:\n  Conv: strid <= 2",
            "line 4: strid is not a name that a condition can use. Did you mean stride?",
        ),
        ("operators:\n  Conv: input.dtyp == int8", "Did you mean input.dtype?"),
        ("operators:\n  Conv: input.dtype == int9", "input.dtype is never int9"),
        ("operators:\n  Conv: input.dtype <= 8", "<= can't compare input.dtype, a word, and 8, a number"),
        ("operators:\n  Conv: groups", "groups is a number, not true or false"),
        ("operators:\n  Conv: groups[0] == 1", "groups is not a list"),
        ("operators:\n  Conv: groups = 1", "is not a condition"),
        ("operators:\n  Conv:\n    stride: 2", "a condition is a comparison"),
        ("operators:\n  Conv: {requires: groups == 1}", "Did you mean require?"),
        ("operators:\n  Conv: {when: groups == 1}", "needs either `require` or `unpublished`"),
        ("operators:\n  Conv: inputs.rank == outputs.rank", "only one of inputs and outputs"),
        ("operators:\n  Conv: open('x')", "open is no function"),
        ("operators:\n  Conv: 9 ** 9 > 1", "is not a form that conditions have"),
        (f"operators:\n  Conv: {'-' * 900}1 > 1", "line 4: "),
        ("operators: Conv\nall_layers: {require: groups == 1, except: Cnov}", "Cnov is not among the operators"),
        ("operators: [Conv", "not valid YAML"),
    ],
)
def test_a_fault_is_named_with_its_line(check, text, words):
    with pytest.raises(netloupe.ModelError, match=rf"^npu\.yaml: .*{re.escape(words)}"):
        check(conv(), text)


def test_the_version_comes_before_any_other_fault(check):
    with pytest.raises(netloupe.ModelError, match=r"version 2, but this netloupe reads 1\. Update"):
        check(conv(), "novelty: 1\nnetloupe_target: 2\n", head="")
    with pytest.raises(netloupe.ModelError, match="must state its version"):
        check(conv(), "operators:\n  Conv:\n    - kernel <= 3", head="")
    assert errors(check(conv(), "operators:\n  - Conv\n", head="")) == []  # a list with a title


SMALL = HEAD + "operators:\n  Conv:\n    - kernel <= 3\n"


@pytest.mark.parametrize(
    "data",
    [
        SMALL.replace("\n", "\r\n").encode("utf-8-sig"),
        SMALL.encode("utf-16"),
        f"```yaml\n{SMALL}```\n".encode(),
        SMALL.replace("  ", "\t").replace("operators", "Operators").replace("<=", "≤").encode(),
        json.dumps({"netloupe_target": 1, "operators": {"Conv": ["kernel <= 3"], "Relu": None}}).encode(),
    ],
)
def test_a_profile_as_people_save_it(check, data):
    assert check(conv(), data)[0].details["limit"] == 3


def test_the_command_names_each_layer_and_stays_short(tmp_path):
    path = write_example(tmp_path)
    lines = ["Input in 0 1 v0 0=4", *(f"Exp exp{i} 1 1 v{i} v{i + 1}" for i in range(200))]
    path.with_name("long.param").write_text("\n".join(["7767517", "201 201", *lines]))

    def run(*more):
        return CliRunner().invoke(commands, ["check", str(path.with_name("long.param")), "--target", *more])

    short, record = run("NCNN-Vulkan"), json.loads(run("ncnn-vulkan", "--json").stdout)
    assert short.exit_code == 1
    assert len(short.output.splitlines()) < 35
    assert "and 179 more; --all-layers" in short.output
    assert len(set(re.findall(r"exp\d+", run("ncnn-vulkan", "--all-layers").output))) == 200
    assert [layer["node"] for layer in record["target"]["layers"]] == [f"exp{i}" for i in range(200)]
    assert (record["passed"], record["target"]["cpu_pieces"]) == (False, 1)
    assert run("ncnn-vulkan", "--ignore", "cpu-fallback").exit_code == 0
    assert run("vulkan").exit_code == 2
    assert "ncnn-vulkan" in run("vulkan").output
    with pytest.raises(netloupe.ModelError, match="edge-tpu, ethos-u55, ncnn-vulkan"):
        netloupe.check(netloupe.load(conv()), target="ethos")


def test_the_manual_names_all_that_a_condition_can_ask_for(check):
    names = {*(name for name in TYPES if "." not in name), *FIELDS, *GROUPS, *FUNCTIONS}
    assert {name for name in names if f"`{name}`" not in text_of(PAGE)} == set()
    for profile in blocks(PAGE, "yaml"):
        assert "unknown-target-name" not in [finding.code for finding in check(conv(), profile, head="")]
