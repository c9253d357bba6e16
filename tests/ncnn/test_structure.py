import pytest

import netloupe
from netloupe import ops
from tests.ncnn.builders import (
    BINARY_CLASSIFIER,
    CLASSIFIER,
    KERNEL,
    MAGIC,
    codes_of,
    one_layer,
    open_files,
    param,
    samples,
    words,
)


def outline(model):
    return [(n.name, n.op, dict(n.attributes), [v.shape for v in n.outputs]) for n in model.graph.nodes]


def last(text, **options):
    return netloupe.load(text, **options).graph.nodes[-1]


@pytest.mark.parametrize("form", ["text", "binary", "positional", "positional-binary"])
def test_every_form_gives_the_same_network(tmp_path, form):
    model = open_files(tmp_path, samples()[form])
    assert [node.op for node in model.graph.nodes] == ["Input", "Convolution", "Pooling", "InnerProduct"]
    assert [node.outputs[0].shape for node in model.graph.nodes] == [(3, 6, 8), (2, 6, 8), (2,), (5,)]
    assert (model.parameters, model.macs) == (54 + 2 + 10, 54 * 6 * 8 + 10)
    assert (model.graph.nodes[1].weights[0].numpy() == KERNEL).all()
    assert codes_of(model) == [("warning", "outdated-format")] * form.startswith("positional")


def test_binary_parameters_are_typed_by_the_catalogue():
    assert (
        netloupe.load(BINARY_CLASSIFIER).graph.nodes[1].attributes
        == netloupe.load(CLASSIFIER).graph.nodes[1].attributes
    )
    text = int.from_bytes(b"-1,2", "little")
    layers = (16, 0, 1, 0, 0, 8, -233), (27, 1, 1, 0, 1, -23406, 4, text, -233), (259, 1, 1, 1, 2, 0, 3, 1, 0.5, -233)
    _, reshape, custom = netloupe.load(words(MAGIC, 3, 3, *(word for layer in layers for word in layer))).graph.nodes
    assert (reshape.attributes, reshape.outputs[0].shape) == ({"shape_expr": "-1,2"}, (2, 4))
    assert (custom.op, custom.attributes) == ("Custom3", {"0": 3, "1": 0.5})


@pytest.mark.parametrize(
    ("op", "spelled", "attributes"),
    [
        ("Slice", "-23300=2,1,2", {"slices": [1, 2]}),
        ("Slice", "0=1,2", {"slices": [1, 2]}),
        ("Slice", "0=1,", {"slices": [1]}),
        ("PriorBox", "11=-233", {"step_width": -233.0}),
        ("Reshape", '6="-1, 2"', {"shape_expr": "-1, 2"}),
        ("Einsum", "-23300=2,105,105", {"equation": "ii"}),
        ("Yolov3DetectionOutput", "-23305=2,0,1077936128", {"mask": [0.0, 3.0]}),
        ("Own", "0=abc 1=1e-05 2=7", {"0": "abc", "1": 1e-5, "2": 7}),
    ],
)
def test_spellings_of_parameters(op, spelled, attributes):
    assert repr(last(one_layer(op, spelled, [(4,)])).attributes) == repr(attributes)


@pytest.mark.parametrize(
    ("change", "is_refused"),
    [
        (lambda text: text.replace(b"\n", b"\r\n"), False),
        (lambda text: text.replace(b" ", b" \t ").replace(b"\n", b" \n\n"), False),
        (lambda text: text.rstrip(), False),
        (lambda text: text.replace(b" 0=", b"\n 0="), False),
        (lambda text: text.replace(b"\n", b" "), False),
        (lambda text: text + "# 注释\n".encode("gbk"), False),
        (lambda text: b"# caf\xe9\n" + text.replace(b"4=1\n", b"4=1 # all\n"), True),
        (lambda text: b"\xef\xbb\xbf" + text, True),
        (lambda text: text.decode().encode("utf-16"), True),
    ],
)
def test_files_as_people_save_them(change, is_refused):
    model = netloupe.load(change(CLASSIFIER))
    assert outline(model) == outline(netloupe.load(CLASSIFIER))
    assert codes_of(model) == [("error", "runtime-rejects")] * is_refused


def test_names_in_any_script():
    name = "卷积\u3000层"
    assert netloupe.load(CLASSIFIER.replace(b"conv", name.encode())).graph.nodes[1].name == name


@pytest.mark.parametrize(
    ("header", "severity"), [(b"5 4", "error"), (b"3 4", "warning"), (b"4 3", "error"), (b"4 9", "warning")]
)
def test_wrong_header_counts(header, severity):
    model = netloupe.load(CLASSIFIER.replace(b"4 4", header))
    assert (len(model.graph.nodes), codes_of(model)) == (4, [(severity, "header-count")])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"7767517\n", "line 2: the counts"),
        (b"7767517\n4 4\n", "no layer"),
        (CLASSIFIER[: CLASSIFIER.index(b"pool 0=1")], "line 5: layer pool declares .* cut short"),
        (CLASSIFIER[:-3], "line 6: layer fc has '2='"),
        (CLASSIFIER.replace(b"conv 1 1", b"conv -1 1"), "line 4"),
        (CLASSIFIER.replace(b"conv 1 1", b"conv 1 " + b"9" * 30), "line 4"),
        (BINARY_CLASSIFIER[:70], "ends at byte 70, but layer 1 needs"),
        (words(MAGIC, 1, 1, 16, 2**31 - 1, 1), "ends at byte 24"),
        (words(MAGIC, 2**31 - 1, 1), "limit"),
    ],
)
def test_a_damaged_file_is_refused_with_the_place(data, message):
    with pytest.raises(netloupe.ModelError, match=message):
        netloupe.load(data)


@pytest.mark.parametrize(
    ("op", "spelled", "shapes", "finding"),
    [
        ("Convolution", "0=2 1=3 6=54", [(4, 8, 8)], ("error", "weight-shape")),
        ("Convolution", "0=2 1=3 6=55", [(3, 8, 8)], ("error", "weight-shape")),
        ("Convolution", "0=2 1=3 6=54", [(3, 2, 8)], ("error", "window-too-large")),
        ("Convolution", "0=0 1=3 6=54", [(3, 8, 8)], ("error", "invalid-attribute")),
        ("Convolution", "0=2 1=${k} 6=54", [(3, 8, 8)], ("warning", "placeholder")),
        ("ConvolutionDepthWise", "0=4 1=1 6=4 7=2", [(3, 8, 8)], ("error", "group-mismatch")),
        ("InnerProduct", "0=2 2=20", [(11,)], ("error", "weight-shape")),
        ("BatchNorm", "0=5", [(3, 8, 8)], ("error", "weight-shape")),
        ("Pooling", "1=3 2=2", [(3, 2, 2)], ("warning", "window-too-large")),
        ("Eltwise", "0=1", [(3, 8, 8), (3, 8, 1)], ("error", "shape-mismatch")),
        ("BinaryOp", "0=0", [(3, 8, 8), (8, 8)], ("error", "shape-mismatch")),
        ("BinaryOp", "0=0", [(3,)], ("error", "port-count")),
        ("Reshape", "0=5 1=-1", [(12,)], ("error", "shape-mismatch")),
        ("Reshape", '6="+(0w)"', [(12,)], ("error", "invalid-attribute")),
        ("Slice", "-23300=3,1", [(12,)], ("error", "invalid-attribute")),
        ("Softmax", "0=1", [(3, 4)], ("warning", "outdated-format")),
        ("Softmax", "0=1.0 1=1", [(3, 4)], ("warning", "runtime-rejects")),
        ("Clip", "1=inf", [(3,)], ("error", "runtime-rejects")),
        ("ReLU", "9=1", [(3,)], ("warning", "unknown-field")),
        ("ReLU", "0=word", [(3,)], ("error", "invalid-attribute")),
        ("Quantize", "0=12.5", [(3,)], ("warning", "outdated-format")),
    ],
)
def test_one_fault_gives_one_finding(op, spelled, shapes, finding):
    assert codes_of(netloupe.load(one_layer(op, spelled, shapes))) == [finding]


def test_only_one_group_is_harmless_in_a_plain_convolution():
    found = [codes_of(netloupe.load(one_layer("Convolution", f"0=2 1=1 6=4 7={n}", [(2, 4, 4)]))) for n in (1, 2)]
    assert found == [[], [("warning", "unknown-field")]]


def test_faults_of_wiring():
    def codes(*lines):
        return [code for _, code in codes_of(netloupe.load(param("Input x 0 1 x 0=4", *lines)))]

    assert codes("ReLU b 1 1 a b", "ReLU a 1 1 x a") == ["undefined-value"]
    assert codes("BinaryOp a 2 1 x b a", "Split s 1 2 a b out") == ["cycle"]
    assert codes("ReLU a 1 1 x a", "ReLU b 1 1 a a") == ["repeated-value"]
    assert codes("ReLU a 1 2 x a b") == ["port-count"]


@pytest.mark.parametrize("hint", ["4,3,8,6,3", "5,3,8,6,1,3"])
def test_hints_hold_only_for_their_input_size(hint):
    text = param(f"Input x 0 1 x -23330={hint}", f"Own own 1 1 x y -23330={hint}")
    assert (last(text).outputs[0].shape, last(text).outputs[0].origin) == ((3, 6, 8), "stored")
    assert last(text, inputs={"x": (3, 12, 16)}).outputs[0].shape is None
    assert last(text.replace(b"1 x -", b"1 x 0=16 1=12 2=3 -")).outputs[0].shape is None


@pytest.mark.parametrize("between", ["ReLU", "Padding", "Split", "Permute"])
def test_a_size_with_a_batch_is_refused(between):
    text = param("Input x 0 1 x", f"{between} a 1 1 x a", "Convolution conv 1 1 a y 0=2 1=3 6=54")
    with pytest.raises(netloupe.ModelError, match=r"x has 3 axes, but 1×3×224×224 has 4.*Its inputs: x"):
        netloupe.load(text, inputs={"x": (1, 3, 224, 224)})


def test_an_input_without_size_is_unknown_and_gets_a_suggestion():
    model = netloupe.load(CLASSIFIER.replace(b" 0=8 1=6 2=3", b""))
    (data,) = model.graph.inputs
    assert (data.shape, data.suggested_shape, model.macs) == (None, (3, None, None), None)
    assert [node.outputs[0].shape for node in model.graph.nodes[1:]] == [(2, None, None), (2,), (5,)]


def test_an_input_in_the_old_order():
    model = netloupe.load(CLASSIFIER.replace(b"0=8 1=6 2=3", b"0=3 1=6 2=8"))
    assert (model.graph.inputs[0].shape, codes_of(model)) == ((3, 6, 8), [("info", "outdated-format")])


def test_settings_in_neutral_terms():
    model = netloupe.load(one_layer("Convolution", "0=2 1=3 3=2 4=-233 6=54 9=3 10=0.0,6.0", [(3, 8, 7)]))
    node = model.graph.nodes[-1]
    conv, clip = (step.op for step in model.graph.analyse().layers[node.index].steps)
    windows = map(ops.Window.with_explicit_padding, conv.windows, (8, 7))
    assert [(w.kernel, w.stride, w.pad_before, w.pad_after) for w in windows] == [(3, 2, 0, 1), (3, 2, 1, 1)]
    assert (node.activation, conv.groups, clip) == ("clip", 1, ops.Clip(0, 6))
    assert [last(one_layer("ReLU", spelled, [(3,)])).kind for spelled in ("", "0=0", "0=0.1")] == [
        "relu",
        "relu",
        "leaky_relu",
    ]


@pytest.mark.parametrize(
    ("op", "spelled", "shapes", "macs"),
    [
        ("DeconvolutionDepthWise", "0=4 1=2 3=2 6=16 7=4", [(4, 5, 6)], 4 * 5 * 6 * 2 * 2),
        ("InnerProduct", "0=3 2=15", [(7, 5)], 7 * 5 * 3),
        ("Gemm", "3=1 5=1 8=3 9=5", [(7, 5)], 7 * 5 * 3),
        ("LSTM", "0=3 1=120 2=2", [(7, 5)], 7 * 2 * 4 * 3 * (5 + 3)),
        ("MultiHeadAttention", "0=8 1=2 2=64", [(7, 8)], 4 * 7 * 8 * 8 + 2 * 7 * 7 * 8),
        ("SDPA", "7=1", [(4, 2, 8), (2, 2, 8), (2, 2, 6), (2, 5, 8), (2, 5, 6)], 4 * 2 * (2 + 5) * (8 + 6)),
    ],
)
def test_macs(op, spelled, shapes, macs):
    assert last(one_layer(op, spelled, shapes)).macs == macs


@pytest.mark.parametrize(("op_type", "is_reversed"), [(1, False), (7, True), (8, True), (17, False)])
def test_reversed_operands_are_told_in_neutral_terms(op_type, is_reversed):
    model = netloupe.load(param("Input x 0 1 x 0=4", f"BinaryOp y 1 1 x y 0={op_type} 1=1 2=1.0"))
    ((_, step),) = model.graph.analyse().layers[1].steps_of(ops.Binary)
    assert (step.inputs[1].source == "input") == is_reversed


@pytest.mark.parametrize(
    ("line", "code"), [("ReLU y 1 1 misspelt y", "undefined-value"), ("ReLU y 1 1 x y 77=1", "invalid-attribute")]
)
def test_one_slip_gives_one_finding(line, code):
    found = codes_of(netloupe.load(param("Input x 0 1 x 0=4", line)))
    assert [entry for entry in found if entry[1] != "dead-layer"] == [("error", code)]
