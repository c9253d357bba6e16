"""Reading the files of `torch.export`."""

import pickle

import numpy as np
import pytest

import netloupe
from netloupe.formats.pytorch.exported.calls import module_path
from netloupe.formats.pytorch.exported.expressions import to_dim
from tests.convert.running import convert, run
from tests.pytorch import export_builders as build
from tests.pytorch.export_builders import PROGRAM, Graph, Program, number, symbol, values, zipped

X, W = values(3, 4), values(4, 4)
N = symbol("s1")


def load(program, **options):
    return netloupe.load(program.archive(), **options)


def computed(program, *arrays, **options):
    return run(convert(load(program, **options)), *arrays)


def problems(model):
    return [finding for finding in netloupe.check(model) if finding.severity != "info"]


def test_a_layer_has_its_module_s_name_and_weights():
    model = load(build.dense())
    (node,) = model.graph.nodes
    assert (node.name, node.op, node.scope, node.macs) == ("head.fc", "linear", ("head",), 24)
    assert [(t.name, t.role) for t in node.weights] == [("head.fc.weight", "weight"), ("head.fc.bias", "bias")]
    assert (node.outputs[0].shape, node.outputs[0].origin) == ((3, 2), "stored")
    assert (model.version, model.metadata["producer"]) == ("torch.export, schema 8.20", "PyTorch 2.14.1")
    assert problems(model) == []
    np.testing.assert_allclose(computed(build.dense(), X)[0], X @ values(2, 4).T + values(2), atol=1e-5)


@pytest.mark.parametrize(
    ("stack", "path"),
    [
        ("L__self__,,Net", ()),
        ("L__self__a.0@1,a.0,torch.nn.Linear", ("a", "0")),
        ("L__self__a.slice(None, 2, None).1,a.slice(None, 2, None)._modules.1,Block", ("a", "1")),
        ("L__self___a_0,getattr(L['self'].a, '0').fc,torch.nn.Linear", ("a", "0", "fc")),
    ],
)
def test_module_paths_of_all_versions(stack, path):
    assert module_path(stack, "net.pt2") == path


def test_tied_weights_count_once_and_strides_are_followed():
    shared = np.asfortranarray(W)
    program = Program(x=(3, 4)).store("first", shared).store("second", shared).store("unused", values(5))
    program.call("aten.linear.default", "y", input="x", weight="second").returns("y")
    assert load(program).parameters == 21
    np.testing.assert_allclose(computed(program, X)[0], X @ W.T, atol=1e-5)


@pytest.mark.parametrize(
    ("text", "dim", "at_9"),
    [
        (f"Mul(Integer(4), {N})", "4*s1", 36),
        (f"Add(FloorDiv(Add({N}, Integer(-1)), Integer(2)), Integer(1))", "(s1 + 1)//2", 5),
        (f"Pow({N}, Integer(2))", "s1*s1", 81),
        ("((s1 - 3)//2) + 2", "(s1 + 1)//2", 5),
        (f"Max(Integer(1), Mod({N}, Integer(5)))", None, 4),
        ("s1 // 0", None, None),
        ("9**9**9**9", None, None),
        ("__import__('os')", None, None),
        ("-" * 1900 + "1", None, None),
        ("(" * 900 + "1" + ")" * 900, None, None),
    ],
    ids=range(10),
)
def test_symbolic_sizes_are_parsed(text, dim, at_9):
    assert (to_dim(text, {}), to_dim(text, {"s1": 9})) == (dim, at_9)


def test_symbolic_sizes_stay_in_a_conversion_and_assertions_go():
    model = load(build.symbolic())
    assert [value.shape for value in (*model.graph.inputs, *model.graph.outputs)] == [
        ("2*s1", 4),
        ("s1 + 1", 8),
        ("s1", 8),
    ]
    assert [node.op for node in model.graph.nodes] == ["sym_size", "floordiv", "view", "slice", "add"]
    assert model.metadata["symbolic sizes"] == "6 ≤ 2*s1 ≤ 32"
    x, z = values(10, 4), values(6, 8)
    np.testing.assert_allclose(run(convert(model), x, z)[0], x.reshape(5, 8) + z[1:])


def test_one_given_size_fixes_its_symbol_everywhere_even_after_an_unknown_operator():
    program = build.symbolic().call("mine.thing.default", "own", x="y").state("own", (f"Mul({N}, {N})",))
    model = load(program.returns("y", "own"), inputs={"x": (10, 4)})
    assert [value.shape for value in (*model.graph.inputs, *model.graph.outputs)] == [(10, 4), (6, 8), (5, 8), (25,)]
    assert [finding.code for finding in problems(model)] == ["unknown-operator"]


@pytest.mark.parametrize(
    ("sizes", "severity", "words"),
    [
        ({"x": (40, 4)}, "error", "with 6 ≤ 2*s1 ≤ 32, so PyTorch refuses 40"),
        ({"x": (4, 4)}, "error", "refuses 4"),
        ({"x": (9, 4)}, "error", "the same whole number"),
        ({"x": (10, 4), "z": (2, 8)}, "error", "input z was exported as (s1 + 1)×8"),
        ({"x": (10, 8)}, "error", "dynamic_shapes"),
        ({"x": (14, 4)}, "warning", "x.shape[0] % 7 != 0"),
    ],
)
def test_sizes_that_pytorch_refuses_are_reported(sizes, severity, words):
    (finding,) = load(build.symbolic(), inputs=sizes).findings
    assert finding.severity == severity
    assert words in finding.message


def test_a_changed_fixed_size_replaces_the_stored_shapes():
    model = load(build.dense(), inputs={"": (5, 4)})
    assert (model.graph.outputs[0].shape, model.macs) == ((5, 2), 40)
    assert [finding.code for finding in problems(model)] == ["shape-mismatch"]


@pytest.mark.parametrize(
    ("target", "operands", "type", "expected"),
    [
        ("_operator.mod", [-4], "int", -1),
        ("_operator.floordiv", [-2], "int", -4),
        ("_operator.truediv", [2], "float", 3.5),
        ("_operator.pow", [2], "int", 49),
        ("torch.sym_max", [9], "int", 9),
        ("torch.sym_min", [9], "int", 7),
        ("torch.sym_float", [], "float", 7),
        ("torch._sym_sqrt", [], "float", 7**0.5),
    ],
)
def test_arithmetic_on_sizes_is_python_s(target, operands, type, expected):
    program = Program(x=(N,)).call("aten.sym_size.int", number("n"), x="x", dim=0)
    program.call(target, number("result", type), **dict(zip("ab", [number("n"), *operands], strict=False)))
    program.call("aten.mul.Tensor", "y", x="x", other=number("result", type)).returns("y")
    np.testing.assert_allclose(computed(program, values(7))[0], values(7) * expected, rtol=1e-6)


def test_cond_has_two_subgraphs():
    model = load(build.branching())
    assert [[node.op for node in graph.nodes] for graph in model.graphs[1:]] == [["linear"], ["neg"]]
    assert model.parameters == 16
    np.testing.assert_allclose(computed(build.branching(), abs(X))[0], abs(X) @ W.T, atol=1e-5)
    np.testing.assert_allclose(computed(build.branching(), -abs(X))[0], abs(X))


def test_loops():
    np.testing.assert_allclose(computed(build.looping(), X)[0], X @ W.T @ W.T @ W.T, atol=1e-4)
    total, sums = computed(build.scanning(), X)
    np.testing.assert_allclose(np.vstack([sums, total]), X.cumsum(0)[[0, 1, 2, 2]], atol=1e-6)
    step = Graph("row").call("aten.sum.default", "total", x="row").returns("total")
    mapped = Program(x=(3, 4)).call("higher_order.map_impl", "y", step, ["x"], []).returns("y")
    np.testing.assert_allclose(computed(mapped, X)[0], X.sum(1), atol=1e-6)


def test_wrappers_are_inlined_and_autocast_casts():
    assert [node.name for node in load(build.wrapped()).graph.nodes] == ["fc"]
    *casts, layer = load(build.wrapped(autocasts=True)).graph.nodes
    assert [node.kind for node in casts] == ["cast", "cast"]
    assert [value.dtype for value in layer.inputs] == ["bfloat16", "bfloat16"]


def test_a_changed_buffer_is_no_output():
    graph = load(build.mutating()).graph
    assert [value.producer.op for value in graph.outputs] == ["mul"]
    assert (graph.nodes[-1].kind, graph.nodes[-1].get("name")) == ("assign_variable", "seen")


@pytest.mark.parametrize("bound", ["Infinity", float("inf")], ids=["quoted", "bare"])
def test_infinity_in_both_spellings(bound):
    program = Program(x=(3, 4)).call("aten.clamp.default", "y", x="x", min=0.0, max={"as_float": bound}).returns("y")
    np.testing.assert_array_equal(computed(program, X)[0], np.maximum(X, 0))


@pytest.mark.parametrize("layout", [Program.members_of_2_8, Program.members_of_2_2])
def test_older_layouts(layout):
    model = netloupe.load(zipped(layout(build.dense())))
    assert problems(model) == []
    np.testing.assert_allclose(run(convert(model), X)[0], X @ values(2, 4).T + values(2), atol=1e-5)


def test_several_programs():
    data = zipped(build.wrapped().members("encoder") | build.dense().members() | {"m/extra/note": b"hello"})
    model = netloupe.load(data)
    assert ([graph.name for graph in model.graphs], model.macs) == (["encoder", "model"], 24)
    assert model.metadata["extra/note"] == "hello"
    assert netloupe.load(data, graph="encoder").macs == 48


def test_weights_without_values_keep_their_shapes():
    members = build.dense().members() | {"m/data/weights/model_0": b"", "m/data/weights/model_1": b"short"}
    model = netloupe.load(zipped(members))
    assert [finding.code for finding in model.findings] == ["weight-file-short", "weights-missing"]
    assert (model.parameters, model.macs) == (10, 24)


def test_a_call_in_the_sample_inputs_is_named():
    members = build.dense().members() | {"m/data/sample_inputs/model.pt": b"\x80\x02cposix\ngetcwd\n)R."}
    assert any("posix.getcwd" in finding.message for finding in netloupe.load(zipped(members)).findings)
    members["m/data/sample_inputs/model.pt"] = pickle.dumps(((), {}))
    assert netloupe.load(zipped(members)).findings == []


def nested(depth):
    graph = Graph("x").returns("x")
    for _ in range(depth):
        graph = Graph("x").call("higher_order.wrap", "y", graph, "x").returns("y")
    return Program(x=(1,)).call("higher_order.wrap", "y", graph, "x").returns("y").members()


def with_program(text):
    return build.dense().members() | {PROGRAM: text}


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"m/archive_format": b"pt2", "m/data/aotinductor/model/a.so": b""}, "AOTInductor package"),
        ({"m/archive_format": b"pt2"}, "without a program"),
        (with_program(build.dense().members()[PROGRAM][:200]), r"model\.json: line 1.*cut short"),
        (with_program(b'{"graph_module": 1}'), r"got int - at \$\.graph_module"),
        (with_program(b'{"other": ' + b"[" * 100_000), "levels of nesting"),
        (Program(x=(1,)).call("aten.neg.default", "y", x="lost").members(), "uses the value lost before"),
        (Program(x=(1,)).call("higher_order.wrap", "y", Graph("a", "b"), "x").members(), "2 inputs, but is given 1"),
        (Program(x=(1,) * 65).members(), "dimensions in a shape"),
        (nested(33), "levels of subgraphs"),
    ],
    ids=range(9),
)
def test_refusals_name_the_cause(members, words):
    with pytest.raises(netloupe.ModelError, match=words):
        netloupe.load(zipped(members))


def test_a_flood_of_objects_is_refused_before_it_is_decoded():
    with pytest.raises(netloupe.ModelError, match="items in a model's files"):
        netloupe.load(zipped(with_program(b"[" + b"{}," * 3_000_000)))
