"""Constants, indexing and fused numbers, as PyTorch's converters write them."""

import numpy as np
import pytest
from onnx import TensorProto

import netloupe
from netloupe.cli.diff_text import short_name
from tests.diff.exports import Net
from tests.diff.test_verdicts import IMAGE, agree, diff, lines, net
from tests.ncnn.builders import param
from tests.onnx.builders import info
from tests.pytorch.pickling import tensor
from tests.pytorch.script_builders import example, scripted
from tests.tflite.builders import File, noise

TABLE, KERNEL, BIAS = noise(6, 6), noise(4, 4, 1, 1), noise(4)
PICKS = np.array([[5, 0, 3, 3, -1, 2]] * 6)
ROWS = np.array([[4], [1]])
DOUBLED = [("Add", TABLE, TABLE), *(("Add", step, step) for step in range(11))]
CONSTANTS = {
    "gather elements": ([("GatherElements", TABLE, PICKS, {"axis": 1})], np.take_along_axis(TABLE, PICKS, 1)),
    "gather by coordinates": ([("GatherND", TABLE, np.stack([PICKS.T, PICKS], -1))], TABLE[PICKS.T, PICKS]),
    "sums": ([("CumSum", TABLE, np.array(1))], TABLE.cumsum(1)),
    "sums of the later ones": (
        [("CumSum", TABLE, np.array(0), {"exclusive": 1, "reverse": 1})],
        np.stack([TABLE[row + 1 :].sum(0) for row in range(6)]),
    ),
    "triangle": ([("Trilu", TABLE, np.array(1))], np.triu(TABLE, 1)),
    "scatter": ([("ScatterND", TABLE, ROWS, TABLE[:2])], TABLE[[0, 1, 2, 3, 0, 5]]),
    "many steps": (DOUBLED, TABLE * 2**12),
}


@pytest.mark.parametrize("name", CONSTANTS)
def test_what_is_computed_from_constants_equals_its_result_and_no_other(name):
    steps, result = CONSTANTS[name]
    computed, wrong = net(*steps, ("Add", "x", len(steps) - 1)), result.copy()
    wrong[2, 3] += 0.01 * np.abs(result).max()
    assert agree(computed, net(("Add", "x", result)))
    assert diff(computed, net(("Add", "x", result))).verdict == "same"
    ((line,),) = lines(diff(computed, net(("Add", "x", wrong))))
    assert line.startswith("bias: 1 of 36 values differs")


def rolled(shift):
    return [("Slice", "x", [shift], [6], [2]), ("Slice", "x", [0], [shift], [2]), ("Concat", 0, 1, {"axis": 2})]


def gated(shift, factor=1 / 6, bias=BIAS):
    return [("Conv", "x", KERNEL, bias + shift), ("Clip", 0, 0.0, 6.0), ("Mul", 1, factor)]


def by_channel(*channels):
    return np.broadcast_to(np.reshape(channels, (1, -1, 1, 1)), (1, len(channels), 6, 6)).copy()


def root_mean_square(epsilon):
    statistic = [("Mul", "x", "x"), ("ReduceMean", 0, [-1], {"keepdims": 0}), ("Add", 1, epsilon)]
    return [*statistic, ("Reshape", 2, [1, 4, 6, 1]), ("Sqrt", 3), ("Div", "x", 4)]


HARD_SIGMOID = [("Conv", "x", KERNEL, BIAS), ("HardSigmoid", 0, {"alpha": 1 / 6})]
CHANNELS = [("Gather", "x", [3, 0], {"axis": 1})]
# A usual form, another that computes the same, and that one with mistakes.
SPELLINGS = {
    "coordinates": (CHANNELS, *([("GatherND", "x", np.array([[[0, 3], [0, last]]]))] for last in (0, 1))),
    "elements": (CHANNELS, *([("GatherElements", "x", by_channel(-1, last), {"axis": 1})] for last in (0, 1))),
    "roll": (rolled(2), *([("Gather", "x", np.roll(np.arange(6), -by), {"axis": 2})] for by in (2, 3))),
    "expanded matrix": (
        [("MatMul", "x", TABLE)],
        *([("Expand", matrix, [*IMAGE]), ("MatMul", "x", 0)] for matrix in (TABLE, TABLE.T)),
    ),
    "hard sigmoid": (HARD_SIGMOID, gated(3), gated(2.9), gated(0), gated(3, 0.2), gated(3, bias=BIAS[::-1])),
    "root mean square": (
        [("Pow", "x", 2.0), ("ReduceMean", 0, [-1]), ("Add", 1, 0.1), ("Sqrt", 2), ("Div", "x", 3)],
        *map(root_mean_square, (0.1, 0.2)),
    ),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_spelling_is_no_change_and_a_mistake_in_it_is_found(name):
    usual, right, *wrong = (net(*steps) for steps in SPELLINGS[name])
    assert agree(usual, right)
    assert [diff(*pair).verdict for pair in ((usual, right), (right, usual))] == ["same"] * 2
    for each in wrong:
        assert not agree(usual, each)
        assert lines(diff(usual, each))


def test_statistics_that_are_lined_up_with_another_axis_are_no_norm():
    usual, steps = net(*root_mean_square(0.1)), root_mean_square(0.1)
    steps[3] = ("Reshape", 2, [1, 4, 1, 6])
    assert not agree(usual, net(*steps))
    assert diff(usual, net(*steps)).verdict == "different"


def test_the_indices_that_an_embedding_clips_are_no_change_but_a_clip_of_its_own_is():
    def exported(clips):
        net = Net()
        net("Gather", TABLE, net("Clip", "ids", np.array(0), np.array(5)) if clips else "ids")
        return net.file([info("ids", [1, 4], TensorProto.INT64)])

    structure = param("Input ids 0 1 ids 0=4", "Embed table 1 1 ids y 0=6 1=6 3=36")
    embedding = netloupe.load(structure, weights=bytes(4) + TABLE.tobytes())
    assert netloupe.diff(netloupe.load(exported(False)), embedding).verdict == "same"
    assert lines(diff(exported(True), exported(False))) == [["- Clip"]]


def test_a_rotary_embedding_in_ncnn():
    body = """
        turned = torch.cat([torch.neg(torch.slice(x, 2, 3)), torch.slice(x, 2, 0, 3)], -1)
        return torch.add(torch.mul(x, self.cosines), torch.mul(turned, self.sines))
    """
    cosines, sines = np.cos(TABLE), np.sin(TABLE)
    state = {"cosines": tensor(cosines), "sines": tensor(sines)}
    traced = netloupe.load(scripted(body, state=state, examples=[example(2, 6, 6)]))
    tables = (f"MemoryData {name} 0 1 {name} 0=6 1=6" for name in ("c", "s"))
    structure = param("Input x 0 1 x 0=6 1=6 2=2", *tables, "RotaryEmbed rope 3 1 x c s y")
    for second, verdict in ((sines, "same"), (-sines, "different")):
        converted = netloupe.load(structure, weights=cosines.tobytes() + second.tobytes())
        assert netloupe.diff(traced, converted).verdict == verdict


def litert_norm(epsilon, factor):
    """Its dense layer is there twice, and the second is `factor` times the first."""
    net = File().main
    x = net.input("x", (1, 4, 6))
    mean = net.op("MEAN", [x, [0, 2]], None, "Reducer")
    squares = net.op("SQUARED_DIFFERENCE", [x, net.op("RESHAPE", [mean, [1, 4, 1]])])
    root = net.op("RSQRT", [net.op("ADD", [net.op("MEAN", [squares, [0, 2]], None, "Reducer"), np.float32(epsilon)])])
    shift = net.op("RESHAPE", [net.op("SUB", [np.float32(0), net.op("MUL", [root, mean])]), [1, 4, 1]])
    y = net.op("ADD", [net.op("MUL", [x, net.op("RESHAPE", [root, [1, 4, 1]])]), shift])
    matrix = net.constant("matrix", TABLE * TABLE[0])
    first = net.op("FULLY_CONNECTED", [y, matrix, None], None, "FullyConnected", keep_num_dims=True)
    matrix = matrix if factor == 1 else TABLE * TABLE[0] * factor
    second = net.op("FULLY_CONNECTED", [net.op("RESHAPE", [y, [4, 6]]), matrix, None], None, "FullyConnected")
    return net.returns(net.op("ADD", [first, second])).load()


def test_a_layer_norm_and_a_repeated_dense_layer_in_tflite():
    pytest.importorskip("ai_edge_litert")
    steps = [("LayerNormalization", "x", TABLE[0], {"epsilon": 0.1}), ("MatMul", 0, TABLE.T), ("Add", 1, 1)]
    usual = netloupe.load(net(*steps, shape=(1, 4, 6)))
    assert netloupe.diff(usual, litert_norm(0.1, 1)).verdict == "same"
    assert lines(netloupe.diff(usual, litert_norm(0.2, 1))) == [["epsilon: 0.1 → 0.2"]]
    assert netloupe.diff(usual, litert_norm(0.1, 2)).verdict == "different"


def test_long_names_keep_their_telling_end():
    block = "torchvision.models.resnet.ResNet/torch.nn.modules.container.Sequential_layer1/my.nets.BasicBlock_0"
    name = f"{block}/torch.nn.modules.activation.ReLU_relu;;{block}/torch.nn.modules.conv.Conv2d_conv_2;1"
    assert short_name(name) == "layer1/0/conv_2;1"
    assert short_name("a/b.Conv_c;1") == "a/b.Conv_c;1"
    assert short_name("block." * 30 + "fc") == "…" + ("block." * 30 + "fc")[-71:]
