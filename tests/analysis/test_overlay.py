import numpy as np
import pytest

from netloupe import ModelError
from netloupe.analysis.overlay import overlay_of, read_overlay
from netloupe.model import DecodedData, Graph, Node, Tensor, Value
from netloupe.storage import BytesSource


def graph_of(*names):
    return Graph("g", [Node(name, "Op", None, outputs=[Value(f"{name}_out")]) for name in names])


def read(text, names=("conv1", "卷积 2", "7"), encoding="utf-8"):
    return read_overlay(BytesSource("times.txt", text.encode(encoding)), graph_of(*names))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize(
    "text",
    [
        "conv1,0.5\n卷积 2,1200.25\n7,3",
        "layer,ms\r\n\r\nconv1, 0.5\r\n卷积 2 ,1200.25\r\n7,3\r\n,\r\n",
        "Layer;Zeit\nconv1;0,5\n卷积 2;1.200,25\n7;3\n",
        "sep=;\nconv1;0,5\n卷积 2;1 200,25\n7;3\n",
        'conv1,"0,5"\n"卷积 2","1200,25"\n7,3\n',
        'conv1,.5\n卷积 2,"1,200.25"\n7,3e0\n',
        "# a run\nconv1\t0.5 ms\n卷积 2\t1200.25ms\n7\t3 ms\n",
        "| conv1 | 0.5 |\n| 卷积 2 | 1200.25 |\n| 7 | 3 |\n",
        '  conv1   0.5\n"卷积 2"  1200.25\n7 3\n',
        "index,name,type,time\n0,conv1,Conv,0.5\n1,卷积 2,Conv,1200.25\n2,7,ReLU,3\n3,x,ReLU,n/a\n",
        "0.5,conv1\n1200.25,卷积 2\n3,7_out\n",
        '{"conv1": 0.5, "卷积 2": 1200.25, "7": 3, "x": null}',
        '{"conv1": {"value": 0.5}, "卷积 2": {"value": 1200.25}, "7": {"value": 3}}',
        '[["conv1", 0.5], ["卷积 2", 1200.25], ["7", 3]]',
        '[{"name": "conv1", "ms": 0.5}, {"ms": 1200.25, "name": "卷积 2"}, {"name": "7", "ms": 3}]',
    ],
)
def test_every_spelling_gives_the_same_numbers(text, encoding):
    overlay = read(text, encoding=encoding)
    assert (overlay.numbers, overlay.unmatched) == ([0.5, 1200.25, 3], [])


def test_a_comma_before_three_digits_goes_by_the_delimiter():
    assert read('conv1,"1,250"').numbers[0] == 1250
    assert read("conv1;1,250").numbers[0] == 1.25


def test_the_header_gives_title_and_unit():
    overlay = read("layer,Energy (mJ)\nconv1,1.234")
    assert (overlay.title, overlay.format(1.234)) == ("Energy", "1.23 mJ")


def test_ncnn_runs_are_averaged_and_strangers_reported():
    line = "{:<24} {:<30} {:>8}    |     [227, 227,   3 *1] -> [113, 113,   8 *8]         kernel: 3 x 3\n".format
    log = "loop_count = 2\n" + line("Convolution", "conv1", "1.00ms") + line("ReLU", "gone", "0.10ms")
    log += line("Convolution", "conv1", "2000us") + "  squeezenet  min =  8.84  max =  8.89  avg =  8.87\n"
    overlay = read(log)
    assert (overlay.numbers, overlay.unit) == ([1.5, None, None], "ms")
    assert overlay.warning == "1 name matches no layer: gone"


def test_caffe_time_gives_the_forward_pass():
    prefix = "I0102 10:00:00.123456  4242 caffe.cpp:400] "
    lines = ["Iteration: 1 forward-backward time: 9 ms.", "     conv1\tforward: 1.25 ms."]
    lines += ["     conv1\tbackward: 4 ms.", "卷积 2\tforward: 2e-05 ms.", "Average Forward pass: 3 ms."]
    overlay = read("".join(f"{prefix}{line}\n" for line in lines))
    assert (overlay.numbers, overlay.unmatched) == ([1.25, 2e-05, None], [])


def test_layers_that_share_a_name_take_its_entries_in_turn():
    assert read("a,1\na,2\na,3\na,6\nb,5", names=("a", "a", "b", "b")).numbers == [2, 4, 5, None]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "holds no layer names"),
        ("{}", "holds no layer names"),
        ("just some words", "holds no layer names"),
        ("other,1", "such as other"),
        ("conv1,1\n7,fast", "line 2: 'fast' is not a number"),
        ("conv1,1\n7,1e999", "line 2"),
        ("conv1,1ms\n7,3us", "Use one unit"),
        ("name,ms\nconv1,1,5", "decimal comma"),
        ('{"conv1": 1,\n oops}', "line 2: is not valid JSON"),
        pytest.param("[" * 100_000, "nested", id="deep"),
    ],
)
def test_bad_files_name_the_cause(text, words):
    with pytest.raises(ModelError, match=f"times.txt: .*{words}"):
        read(text)


def test_a_mistyped_name_lists_the_choices():
    with pytest.raises(ModelError, match="macs, parameters"):
        overlay_of("flops", graph_of("a"))


def test_groups_count_a_shared_weight_once_and_take_the_worst_noise():
    def weight(*values):
        array = np.array(values, np.float32)
        return Tensor("w", array.shape, "float32", DecodedData(lambda: array, 8, 8, "w"))

    shared, rough = weight(127, 0.25), weight(127, 0.5)
    graph = Graph("g", [Node("n", "Op", None, weights=[tensor]) for tensor in (shared, shared, rough)])
    assert overlay_of("parameters", graph).combined(range(3)) == 4
    assert overlay_of("noise", graph).combined(range(3)) == pytest.approx(10 * np.log10((127**2 + 0.25) / 0.25))
