"""trtexec's profiles."""

import json

import pytest

from netloupe.errors import InputError
from tests.timings.profiles import BRANCH_MACS, kernels, read, residual, trtexec_json, trtexec_log, unmatched

REFORMAT = "Reformatting CopyNode for Input Tensor 0 to Conv_0 + Relu_1"
TIMES = {
    REFORMAT: 0.125,
    "stem.weight + Conv_0 + Relu_1": 0.5,
    "Conv_2 || Conv_3": 0.25,
    "PWN(PWN(PWN(Sigmoid_4), Mul_5), Add_6)": 0.0625,
    "(Unnamed Layer* 9) [Shuffle] + Softmax_7": 1.5,
    "g copy": 0.375,
}
FORMS = {"json": trtexec_json(TIMES), **{form: trtexec_log(TIMES, form) for form in ("7", "8.4", "8.6")}}


@pytest.mark.parametrize("form", FORMS)
def test_joined_names_are_one_kernel_each(form):
    opened = residual()
    overlay = read(opened, FORMS[form])
    expected = {"Conv_0 Relu_1": 0.5, "Conv_2 Conv_3": 0.25, "Sigmoid_4 Mul_5 Add_6": 0.0625, "Softmax_7": 1.5}
    assert kernels(opened, overlay) == expected
    assert unmatched(overlay) == {REFORMAT: (0.125, "added"), "g copy": (0.375, "added")}
    assert overlay.timing.rates[2:4] == [pytest.approx(2 * BRANCH_MACS / 0.25e-3), None]
    assert (overlay.timing.source, overlay.timing.notes) == ("TensorRT, mean of 10 runs", [])
    assert overlay.warning.startswith("0.5 ms (17.8%) matches no layer")


@pytest.mark.parametrize("form", ["json", "8.4", "8.6"])
def test_the_median_is_another_column(form):
    assert read(residual(), FORMS[form], "medianms").numbers[0] == 0.25


def test_the_other_keys_are_plain_columns_without_a_rate():
    overlay = read(residual(), trtexec_json({"Conv_0": 0.5}), "timeMs")
    assert (overlay.numbers[0], overlay.timing) == (5, None)


@pytest.mark.parametrize("form", FORMS)
def test_a_file_that_is_cut_short_says_so(form):
    overlay = read(residual(), FORMS[form][: FORMS[form].index("PWN")])
    assert (overlay.numbers[0], overlay.timing.notes[0]) == (0.5, "The file is cut short.")


@pytest.mark.parametrize("ends", ["Conv_2...Add_6", "left.weight + (Unnamed Layer* 3) [Shuffle]...Add_6"])
def test_a_foreign_node_has_the_layers_between_its_ends(ends):
    opened = residual()
    overlay = read(opened, trtexec_json({"Conv_0 + Relu_1": 1, f"{{ForeignNode[{ends}]}}": 2, "Softmax_7": 3}))
    (middle,) = [names for names, time in kernels(opened, overlay).items() if time == 2]
    assert sorted(middle.split()) == ["Add_6", "Conv_2", "Conv_3", "Mul_5", "Sigmoid_4"]


def test_generated_kernels_are_traced_by_the_layer_information():
    opened, generated = residual(), "__myl_SigMulAdd_myl0_2"
    times = {"Conv_0 + Relu_1": 1, "Conv_2+Conv_3_myl0_1": 2, generated: 3}
    alone = read(opened, trtexec_json(times))
    assert kernels(opened, alone) == {"Conv_0 Relu_1": 1, "Conv_2 Conv_3": 2}
    assert unmatched(alone) == {generated: (3, "untraced")}
    metadata = "[ONNX Layer: Sigmoid_4]\x1f[ONNX Layer: Mul_5]\x1e[ONNX Layer: Add_6]"
    exported = json.dumps({"Layers": [{"Name": generated, "Metadata": metadata}], "Bindings": []})
    logged = f"[05/08/2024-14:05:14] [I] Name: {generated}, LayerType: kgen, StreamId: 0, Metadata: {metadata}\n"
    for text in (trtexec_json(times) + exported, exported + trtexec_json(times), logged + trtexec_log(times, "8.6")):
        assert kernels(opened, read(opened, text))["Sigmoid_4 Mul_5 Add_6"] == 3


def test_free_sizes_leave_no_rate_and_say_how_to_bind_them():
    overlay = read(residual("N"), FORMS["json"])
    assert (overlay.numbers[0], any(overlay.timing.rates)) == (0.5, False)
    assert "--dim" in overlay.timing.notes[-1]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (trtexec_json({"Conv_0 + Clip_1": 1, "Conv_9": 1}), "another model: none of its names"),
        (trtexec_json({"Conv_0 + Relu_1": 1, "Conv_2 + Relu_3": 1, "Conv_4": 1, "Conv_5": 1}), "another model: 3 of"),
        (trtexec_json({"Conv_0": 1}).replace('"averageMs" : 1', '"averageMs" : null'), "entry 2: None is not a time"),
        ("&&&& RUNNING TensorRT.trtexec # trtexec --onnx=net.onnx\n", "Run it with --dumpProfile"),
        ('{"Layers": ["Conv_0"]}', "Give the file of --exportProfile"),
    ],
    ids=range(5),
)
def test_a_wrong_file_is_refused(text, complaint):
    with pytest.raises(InputError, match=complaint):
        read(residual(), text)
