"""`check` against ONNX Runtime: an error exactly where the runtime does not load or run a model."""

import json
import random
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import AttributeProto, TensorProto, helper, parser

import netloupe
from tests.convert.running import IS_OLD_RUNTIME, OLD_RUNTIME, convert, op_types, run
from tests.onnx import builders, mutations, runtime_signatures
from tests.onnx.mutations import NO_VERDICT, errors, runtime_refusal

X = "g (float[2,4] x) => (y)"
LOOP = "[bad] y = Loop <body = b (int64 i, bool go, s) => (go_on, t) {{go_on = Identity(go) {}}}> (n, , x)"
FUNCTION = '<domain: "local", opset_import: ["": 21]> F (a, b) => (c)'
FIVE, ONE = "<float[5] s = {1,1,1,1,1}>", "float s = {1}, uint8 z = {0}"
CODES = "g (uint8[1,1,2,2] x) => (y)"


def parse(text, opset=21, ir_version=10):
    return parser.parse_model(f'<ir_version: {ir_version}, opset_import: ["": {opset}, "local": 1]> {text}')


def ones(model):
    shapes = {info.name: [dim.dim_value for dim in info.type.tensor_type.shape.dim] for info in model.graph.input}
    return {name: np.ones(shape) for name, shape in shapes.items()}


# Each has its fault in the layer "bad": the opset, the model, the code, and words of the message.
FAULTS = [
    (13, X + "{[bad] y = Gelu(x)}", "opset-mismatch", "came with opset 20"),
    (11, X + "<float[2] s = {1,2}> {[bad] y = Upsample(x, s)}", "opset-mismatch", "Use Resize"),
    (13, X + "{[bad] y = Unsqueeze<axes = [0]>(x)}", "opset-mismatch", "Give it as an input"),
    (13, X + "{[bad] y = Shape<start = 1>(x)}", "opset-mismatch", "came with opset 15"),
    (18, X + "{[bad] y, z = Split(x)}", "opset-mismatch", "Set num_outputs to 2"),
    (21, X + "{[bad] y = Rellu(x)}", "unknown-operator", "Did you mean Relu?"),
    (21, X + "{[bad] y = FastGelu(x)}", "unknown-operator", "domain to com.microsoft"),
    (21, X + "{[bad] y = Elu<alpah = 1.0>(x)}", "unknown-field", "Did you mean alpha?"),
    (21, X + "{[bad] y = Elu<alpha = 1>(x)}", "invalid-attribute", "is an integer, but must be a float"),
    (21, X + "{[bad] y = Elu<alpha = 1.0, alpha = 2.0>(x)}", "invalid-attribute", "alpha twice"),
    (21, X + "{[bad] y = Concat(x, x)}", "invalid-attribute", "lacks the attribute axis"),
    (21, X + "{[bad] y = Cast<to = 99>(x)}", "invalid-attribute", "no element type"),
    (21, X + "{[bad] y = Mod(x, x)}", "invalid-attribute", "fmod=1"),
    (21, X + '{[bad] y = Gelu<approximate = "fast">(x)}', "invalid-attribute", "one of none, tanh"),
    (21, X + "{[bad] y = Relu(x, x)}", "port-count", "has 2 inputs"),
    (21, X + "{[bad] y, z = Relu(x)}", "port-count", "has 2 outputs"),
    (21, X + "{[bad] a = Relu(x) [bad] y = Relu(a)}", "repeated-name", "2 layers"),
    (13, "g (int32[2] x) => (y) {[bad] y = Relu(x)}", "type-mismatch", "export the model for opset 14"),
    (21, X + "<double d = {1}> {[bad] a = Add(x, d) b = Mul(x, d) y = Sub(a, b)}", "type-mismatch", "1 more layer"),
    (21, "g (float[2] x) => (int64[2] y) {a = Relu(x) [bad] y = Neg(a)}", "type-mismatch", "states int64 for y"),
    (21, "g (float[2] x) => (seq(double[2]) y) {[bad] y = SequenceConstruct(x)}", "type-mismatch", "seq(float32)"),
    (21, X + "<int64 n = {2}> {" + LOOP.format("t = Cast<to = 7>(s)") + "}", "type-mismatch", "gives t as int64"),
    (21, X + "{y = local.F(x, x)}" + FUNCTION + "{[bad] c = And(a, b)}", "type-mismatch", "takes only bool"),
    (21, X + "{y = local.F(x, x)}" + FUNCTION + "{[bad] d = Neg(a) [bad] c = Neg(d)}", "repeated-name", "Rename"),
    (21, X + "{y = local.F(x)}" + FUNCTION + "{[bad] c = Add(a, b)}", "port-count", "Add needs: B"),
    (21, X + "{[bad] y = local.F(x, x, x)}" + FUNCTION + "{c = Add(a, b)}", "port-count", "its function has 2"),
    (21, X + FIVE + "{[bad] y = QuantizeLinear(x, s)}", "quantization-mismatch", "axis 1 of x has the size 4"),
    (21, X + FIVE + "{[bad] y = QuantizeLinear<axis = 2>(x, s)}", "quantization-mismatch", "has no axis 2"),
    (21, X + "<float[2] s = {1,1}> {[bad] y = QuantizeLinear(x, s)}", "quantization-mismatch", "Set its axis to 0"),
    (
        21,
        X + "<float[2,1] s = {1,1}> {[bad] y = QuantizeLinear<block_size = 3>(x, s)}",
        "quantization-mismatch",
        "need 2×2",
    ),
    (
        21,
        X + "<float s = {1}, uint8[4] z = {0,0,0,0}> {[bad] y = QuantizeLinear(x, s, z)}",
        "quantization-mismatch",
        "its y_zero_point, z, has 4 values",
    ),
    (
        21,
        f"{CODES} <{ONE}, float[2] t = {{1,1}}> {{[bad] y = QLinearConv(x, s, z, x, t, z, s, z)}}",
        "quantization-mismatch",
        "its w_scale, t, has 2 values",
    ),
    (
        21,
        f"{CODES} <{ONE}, int8 i = {{0}}> {{[bad] y = com.microsoft.QLinearAdd(x, s, i, x, s, z, s, z)}}",
        "type-mismatch",
        "x as uint8 and i as int8",
    ),
]


@pytest.mark.parametrize(("opset", "text", "code", "words"), FAULTS, ids=[fault[3] for fault in FAULTS])
def test_a_refused_model_has_one_error_that_names_the_cause(opset, text, code, words):
    model = parse(text, opset)
    assert runtime_refusal(model, ones(model))
    (finding,) = errors(model)
    assert (finding.node.name, finding.code) == ("bad", code)
    assert words in finding.message
    assert [each.code for each in netloupe.check(netloupe.load(model)) if each.code != "dead-layer"] == [code]


@pytest.mark.parametrize(("opset", "ir_version", "value"), [(99, 10, 99), (0, 10, 0), (21, 99, 99)])
def test_a_version_that_does_not_exist_is_one_error(opset, ir_version, value):
    model = parse(X + "{a = Relu(x) y = Neg(a)}", opset, ir_version)
    assert runtime_refusal(model, None)
    assert [(f.code, f.node, f.details["value"]) for f in errors(model)] == [("opset-mismatch", None, value)]


@pytest.mark.parametrize(
    ("opset", "text"),
    [
        (13, "g (float[2] x) => (y) {y = LayerNormalization(x, x)}"),
        (13, "g (float[2] x) => (y) {y = SimplifiedLayerNormalization<stash_type = 1>(x, x)}"),
        (9, 'g (float[1,1,2,2] x) => (y) {y = ImageScaler<bias = [1.0], __note = "mine">(x)}'),
        (7, "g () => (y) {y = Constant<value = int64[1] {1}>()}"),
        (7, X + "{y = Cast<to = 8>(x)}"),
        (18, "g (float[N] x) => (y) {y, z = Split(x)}"),
        (21, X + "{y = com.microsoft.Gelu(x)}"),
        (21, "g (float[2] x) => (y) {y = Relu(x)}" + FUNCTION + "{c = Rellu(a)}"),
    ],
)
def test_what_the_runtime_lets_pass_is_no_error(opset, text):
    model = parse(text, opset)
    assert runtime_refusal(model, None) == ""
    assert errors(model) == []


def test_a_missing_kernel_is_no_error():
    model = parse("g (bfloat16[2] x) => (bfloat16[2] y) {y = Acosh(x)}", 22)
    onnx.checker.check_model(model, full_check=True)
    assert runtime_refusal(model, None) == NO_VERDICT
    assert netloupe.check(netloupe.load(model)) == []


@pytest.mark.parametrize(("condition", "severities"), [(True, ["error"]), (None, ["warning"]), (False, [])])
def test_scales_that_do_not_fit_do_harm_only_in_a_branch_that_runs(condition, severities):
    spoilt, sound = ([builders.node("QuantizeLinear", ["x", scale], [f"by_{scale}"])] for scale in ("five", "one"))
    scales = [builders.tensor("five", [1.0] * 5), builders.tensor("one", 1.0)]
    model = builders.branches(condition, spoilt, sound, scales)
    assert bool(runtime_refusal(model, ones(model))) == (condition is not False)
    assert [finding.severity for finding in netloupe.check(netloupe.load(model))] == severities


def test_a_function_takes_its_branches_from_its_call():
    model = parse(
        """g (bool c, float[2,4] x) => (y) {
            y = local.Choose<yes = t () => (a) {a = Relu(x)}, no = e () => (b) {b = Neg(x)}>(c)
        }
        <domain: "local", opset_import: ["": 21]> Choose <yes, no> (flag) => (chosen) {
            chosen = If<then_branch: graph = @yes, else_branch: graph = @no>(flag)
        }"""
    )
    opened, x = netloupe.load(model), np.arange(-4, 4, dtype="f").reshape(2, 4)
    assert opened.graph.outputs[0].shape == (2, 4)
    assert netloupe.check(opened) == []
    np.testing.assert_array_equal(run(convert(opened, opset=18), np.array(False), x)[0], -x)


def test_a_graph_that_calls_the_function_it_is_passed_to_ends():
    model = parse(X + "{y = local.F(x, x)}" + FUNCTION + "{c = Add(a, b)}")
    call = builders.node("F", ["a", "b"], ["c"], domain="local")
    choice = builders.node("If", ["a"], ["c"])
    for name in ("then_branch", "else_branch"):
        choice.attribute.add(name=name, type=AttributeProto.GRAPH, ref_attr_name="branch")
    model.functions[0].node[0].CopyFrom(choice)
    model.functions[0].attribute_proto.append(helper.make_attribute("branch", builders.graph([call])))
    assert "cycle" in {finding.code for finding in errors(model)}


def test_export_mends_a_layer_of_another_opset_and_copies_an_unknown_one():
    mended = convert(netloupe.load(parse(X + "{y = Unsqueeze<axes = [0]>(x)}", 13)), opset=18)
    assert run(mended, np.ones((2, 4), "f"))[0].shape == (1, 2, 4)
    assert op_types(convert(netloupe.load(parse(X + "{y = Gelu(x)}", 13)), opset=20)) == ["Gelu"]


def test_export_states_the_type_that_an_output_lacks():
    model = parse("g (float[2] x) => (float[2] y) {y = Relu(x)}")
    model.graph.output[0].type.tensor_type.ClearField("elem_type")
    assert runtime_refusal(model, None)
    assert [finding.details for finding in errors(model)] == [{"tensor": "y"}]
    assert runtime_refusal(convert(netloupe.load(model)), ones(model)) == ""


def test_export_copies_a_plugin_of_the_default_domain(tmp_path):
    netloupe.export(netloupe.load(parse("g (float[2] x) => (float[2] y) {y = Plugin(x)}")), tmp_path / "copy.onnx")
    assert op_types(onnx.load(tmp_path / "copy.onnx")) == ["Plugin"]


def test_opening_a_file_loads_no_check(tmp_path):
    onnx.save(builders.classifier(), tmp_path / "net.onnx")
    program = "import sys, netloupe; netloupe.load(sys.argv[1]).macs; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program, tmp_path / "net.onnx"], text=True).split()
    assert "netloupe.formats.onnx.reader" in modules
    assert {"onnx", "netloupe.formats.onnx.checks"}.isdisjoint(modules)


@pytest.mark.skipif(not onnxruntime.__version__.startswith("1.32."), reason="the file is from ONNX Runtime 1.32")
def test_the_runtimes_own_operators_have_its_signatures():
    assert json.loads(runtime_signatures.FILE.read_text()) == runtime_signatures.signatures()


def quantized_operators():
    return parse(
        """g (float[1,2,3,3] x) => (y) <
            float scale = {0.5}, uint8 zero = {3}, float[3] w_scale = {1,2,3}, int8[3] w_zero = {0,0,0},
            int8[3,2,1,1] w = {1,2,3,4,5,6}, float out_scale = {2}, uint8 out_zero = {9}
        > {
            q = QuantizeLinear(x, scale, zero)
            c = QLinearConv(q, scale, zero, w, w_scale, w_zero, out_scale, out_zero)
            s = com.microsoft.QLinearAdd(c, out_scale, out_zero, c, out_scale, out_zero, scale, zero)
            y = DequantizeLinear(s, scale, zero)
        }"""
    )


def with_batch_of_one(model):
    model.graph.input[0].CopyFrom(builders.info("x", [1, 3, 8, 8], TensorProto.FLOAT))
    return model


@pytest.mark.skipif(IS_OLD_RUNTIME, reason=OLD_RUNTIME)
def test_after_a_random_change_the_verdict_is_the_runtimes():
    sound = [with_batch_of_one(builders.classifier()), builders.quantized(), quantized_operators()]
    verdicts, disagreements = [], []
    for seed in range(400):
        draw = random.Random(seed)
        model = onnx.load_from_string(draw.choice(sound).SerializeToString())
        feed = ones(model)
        change = draw.choice(mutations.MUTATIONS)(model, draw)
        draw.choice([mutations.in_function, mutations.in_branches, lambda model: None])(model)
        if change and (refusal := runtime_refusal(model, feed)) != NO_VERDICT:
            verdicts.append(bool(refusal))
            if bool(found := errors(model)) != bool(refusal):
                disagreements.append((seed, change, refusal, list(map(str, found))))
    assert disagreements == []
    assert min(verdicts.count(True), verdicts.count(False)) > 40


@pytest.mark.parametrize("level", ["ORT_ENABLE_EXTENDED", "ORT_ENABLE_ALL"])
@pytest.mark.parametrize("make", [builders.classifier, builders.quantized, quantized_operators])
def test_what_the_optimiser_writes_has_no_error(make, level, tmp_path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    options.optimized_model_filepath, options.log_severity_level = str(tmp_path / "optimised.onnx"), 3
    onnxruntime.InferenceSession(make().SerializeToString(), options)
    assert errors(tmp_path / "optimised.onnx") == []
