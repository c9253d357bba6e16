"""Costs as formulas in free sizes, and --dim."""

import numpy as np
import onnxruntime
import pytest
from onnx.helper import make_node as node

import netloupe
from netloupe.analysis import formulas, sized_costs
from netloupe.analysis.size_expressions import names_in, substitute
from netloupe.ops.expressions import constant
from tests.dlc.builders import archive
from tests.onnx import builders as build
from tests.onnx import decoders
from tests.pytorch import export_builders


@pytest.fixture
def save(tmp_path):
    def write(proto, name="net.onnx"):
        (tmp_path / name).write_bytes(proto.SerializeToString())
        return tmp_path / name

    return write


def convolution(shape):
    """36 MACs for each of four output channels at each position."""
    return build.model(
        [node("Conv", ["x", "w"], ["y"], "conv", pads=[1] * 4)], {"x": shape}, [build.weight("w", 4, 4, 3, 3)]
    )


def attention():
    """8 × 8 MACs a token for the projection, and 8 for each pair of tokens."""
    nodes = [
        node("MatMul", ["x", "w"], ["q"], "project"),
        node("Transpose", ["x"], ["k"], perm=[0, 2, 1]),
        node("MatMul", ["q", "k"], ["scores"], "score"),
    ]
    return build.model(nodes, {"x": ["batch_size", "length", 8]}, [build.weight("w", 8, 8)])


def value_of(expression, **sizes):
    return eval(expression, {}, sizes)


@pytest.mark.parametrize("batch", ["batch", "N", "unk__606", None])
def test_a_free_batch_gives_the_figures_of_one_sample(run, save, batch):
    path = save(convolution([batch, 4, 8, 8]))
    out, record = run("info", path).out, run("info", path, "--json").json()
    assert "9,216 for one sample" in out
    assert "2.00 KiB of activations for one sample" in out
    assert (record["macs"], record["macs_per_sample"], netloupe.load(path).macs) == (None, 9216, None)
    assert netloupe.load(path, dims={"batch": 3}).macs == 3 * 9216
    assert "9.22 k" in run("layers", path).out
    assert "9.22 k" in run("info", path, path).out
    assert run("check", path, "--max-macs", "1M").status == 1


def test_a_first_axis_that_is_named_as_a_length_is_no_batch(run, save):
    proto = build.model([node("MatMul", ["x", "w"], ["y"])], {"x": ["frames", 8]}, [build.weight("w", 8, 2)])
    assert "16 × frames\n" in run("info", save(proto)).out


def test_formulas_in_info_and_layers(run, save):
    path = save(attention())
    assert "64 × length + 8 × length² for one sample" in run("info", path).out
    assert "8 × length²" in run("layers", path).out
    rows = run("layers", path, "--json").json()["layers"]
    assert [value_of(row["macs_formula"] or "0", batch_size=2, length=5) for row in rows] == [640, 0, 400]
    assert [row["macs"] for row in rows] == [None, 0, None]
    assert "8 × length²" in netloupe.load(path)._repr_html_()


@pytest.mark.parametrize("length", [1, 7, 8, 9, 300])
def test_the_peak_is_the_largest_of_several_formulas(run, save, length):
    """While transposing, three values of 8 × length are alive; while scoring, two of them and the scores."""
    peak = run("info", save(attention()), "--json").json()["formulas"]["peak_memory"]
    assert value_of(peak, batch_size=3, length=length) == 3 * 4 * max(24 * length, 16 * length + length**2)


@pytest.mark.parametrize("make", [decoders.fused, decoders.unfused])
def test_a_decoders_formulas_equal_its_counts(run, save, make):
    proto = make()
    path = save(proto)
    written = run("info", path, "--json").json()["formulas"]
    session = onnxruntime.InferenceSession(proto.SerializeToString())
    for batch, length, past in [(1, 1, 200), (1, 128, 1), (3, 17, 40)]:
        arrays = decoders.feed(proto, batch, length if make is decoders.unfused or batch == 1 else 1, past)
        length = arrays["input_ids"].shape[1]
        sizes = {"batch_size": batch, "sequence_length": length, "past_sequence_length": past}
        sizes |= {"total_sequence_length": past + length} if "total_sequence_length" in written["free_sizes"] else {}
        counted = run("info", path, "--json", *(f"--dim={name}={size}" for name, size in sizes.items())).json()
        assert [tuple(each["shape"]) for each in counted["inputs"]] == [array.shape for array in arrays.values()]
        assert [tuple(each["shape"]) for each in counted["outputs"]] == [y.shape for y in session.run(None, arrays)]
        assert value_of(written["macs"], **sizes) == counted["macs"] == decoders.TINY.macs(batch, length, past)
        assert value_of(written["peak_memory"], **sizes) == counted["peak_memory"]


def test_strides_make_a_formula_exact_at_their_multiples(run, save):
    """The two branches can be joined only where the sides are even."""
    nodes = [
        node("Conv", ["x", "w"], ["small"], pads=[1] * 4, strides=[2, 2]),
        node("Resize", ["small", "", "scales"], ["large"]),
        node("Add", ["large", "x"], ["sum"]),
        node("Conv", ["sum", "w"], ["y"], pads=[1] * 4),
    ]
    weights = [build.weight("w", 4, 4, 3, 3), build.tensor("scales", [1, 1, 2, 2], np.float32)]
    path = save(build.model(nodes, {"x": [1, 4, "h", "w"]}, weights))
    written = run("info", path, "--json").json()["formulas"]
    assert written["multiples_of"] == {"h": 2, "w": 2}
    assert value_of(written["macs"], h=6, w=10) == 144 * (3 * 5 + 6 * 10)
    assert "exact where h and w are multiples of 2" in " ".join(run("info", path).out.split())


def test_a_size_that_the_weights_fix_gets_no_formula(run, save):
    nodes = [node("Conv", ["x", "w"], ["c"]), node("Flatten", ["c"], ["f"]), node("MatMul", ["f", "m"], ["y"])]
    weights = [build.weight("w", 4, 4, 1, 1), build.weight("m", 64, 2)]
    path = save(build.model(nodes, {"x": [1, 4, None, None]}, weights))
    assert run("info", path, "--json").json()["formulas"] is None
    assert netloupe.load(path, dims={"height": 4, "width": 4}).macs == 16 * 16 + 128


def test_a_label_on_an_output_is_not_taken_for_its_size(run, save):
    pool = node("MaxPool", ["x"], ["y"], kernel_shape=[2], strides=[2])
    proto = build.model([pool], {"x": [1, 1, "length"]}, outputs=[build.info("y", [1, 1, "length"])])
    assert value_of(run("info", save(proto), "--json").json()["formulas"]["peak_memory"], length=10) == 4 * 15


def test_a_size_that_only_a_run_tells_is_no_free_size(run, save):
    nodes = [node("NonZero", ["x"], ["found"]), node("Neg", ["found"], ["y"])]
    path = save(build.model(nodes, {"x": ["length"]}))
    assert run("info", path, "--json").json()["formulas"]["peak_memory"] is None
    assert "at least 4 B × length" in run("info", path).out


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("n + 1", 12),
        ("2*n", 22),
        ("n / 2", 5),
        ("(n//4)", 2),
        ("floor(n/2 - 1/2) + 1", 6),
        ("floor(floor(n/2 + 1/2)/2)", 3),
        ("ceiling(n/4)", 3),
        ("3*n/11", 3),
    ],
)
def test_a_size_is_bound_inside_a_formula(save, text, expected):
    proto = build.model([node("Concat", ["a", "b"], ["y"], axis=0)], {"a": ["n"], "b": [text]})
    assert netloupe.load(save(proto), dims={"n": np.int64(11)}).graph.outputs[0].shape == (11 + expected,)


@pytest.mark.parametrize("name", ["N/A", "n/0", "batch size", "a/b/c", "f(n)/2", "(" * 90 + "n/2"])
def test_other_text_is_one_name(name):
    assert names_in(name) == [name]
    assert substitute(name, {name: constant(3)}) == 3


def test_patterns_size_many_inputs_and_a_name_wins(save):
    shapes = {"past.0": ["a", 2], "past.1": ["b", 2], "past[2]": ["c", 2], "other": ["d"]}
    path = save(build.model([node("Concat", ["past.0", "past.1", "past[2]"], ["y"], axis=0)], shapes))
    model = netloupe.load(path, inputs={"past.1": (5, 2), "past.*": (3, 2), "past[?]": (1, 2)})
    assert [value.shape for value in model.graph.inputs] == [(3, 2), (5, 2), (1, 2), ("d",)]
    with pytest.raises(netloupe.ModelError, match="input other has 1 axes"):
        netloupe.load(path, inputs={"*": (3, 2)})
    with pytest.raises(netloupe.ModelError, match=r"no input named future\.\*"):
        netloupe.load(path, inputs={"future.*": (3, 2)})


def test_a_reader_that_needs_the_sizes_gets_them():
    program = archive(export_builders.symbolic().members())
    assert netloupe.load(program, dims={"s1": 5}).graph.outputs[0].shape == (5, 8)
    assert "refuses 40" in netloupe.load(program, dims={"s1": 20}).findings[0].message


def test_several_numbers_give_a_row_each(run, save):
    path = save(attention())
    rows = run("info", path, "--dim", "length=2,10", "--dim", "batch=3", "--json").json()["sizes"]
    assert [(row["dims"], row["macs"]) for row in rows] == [({"length": 2}, 3 * 160), ({"length": 10}, 3 * 1440)]
    assert run("info", path, "--dim", "length=2,10", "--csv").out.splitlines()[2].startswith(f"{path},10,,1440,")
    assert run("info", path, "--dim", "length=2,10").out.split("By size")[1].split()[4:6] == ["2", "160"]


@pytest.mark.parametrize(
    ("command", "dim", "words"),
    [
        ("info", "size=4", "has no free size named size. Its free sizes: batch_size, length"),
        ("info", "length", "Write it like length=128"),
        ("info", "length=-1", "Write it like length=128"),
        ("info", "length=4,096", "a comma separates sizes"),
        ("layers", "length=1,2", "Only `info` takes several"),
    ],
)
def test_a_wrong_dim_is_explained(run, save, command, dim, words):
    result = run(command, save(attention()), "--dim", dim)
    assert result.status == 2
    assert words in " ".join(result.err.split())


def test_a_formula_that_is_never_the_largest_is_left_out():
    linear, square, between, above = map(formulas.of_dim, ["100*n", "2*n*n", "50*n + n*n", "60*n + n*n"])
    assert formulas.largest([linear, between, square], {"n": 128}, 8) == ([square, linear], True)
    assert set(formulas.largest([linear, above, square], {"n": 128}, 8)[0]) == {linear, above, square}
    assert formulas.largest([linear, above, square], {"n": 128}, 2)[1] is False


def test_very_many_free_sizes_give_a_short_lower_bound(run, save, monkeypatch):
    monkeypatch.setattr(sized_costs, "_MAX_PEAK_WORK", 1000)
    nodes = [node("Neg", [f"x{n}"], [f"y{n}"]) for n in range(100)]
    proto = build.model(nodes, {f"x{n}": [f"size{n}"] for n in range(100)}, outputs=[f"y{n}" for n in range(100)])
    out = " ".join(run("info", save(proto)).out.split())
    assert "at least the largest" in out
    assert "+ 92 more terms" in out
    assert run("info", save(proto), "--json").json()["formulas"]["peak_memory"] is None
