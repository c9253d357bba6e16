import pytest
from onnx import TensorProto

import netloupe
from netloupe import limits
from tests.onnx import builders
from tests.onnx.builders import branches, function, graph, info, loop, model, node, weight

PRODUCT = [node("MatMul", ["x", "w"], ["a"])]
COPY = [node("Relu", ["x"], ["b"])]


def outputs(opened):
    return [value.shape for value in opened.graph.outputs]


def errors(opened):
    return [str(finding) for finding in netloupe.check(opened) if finding.severity == "error"]


@pytest.mark.parametrize(
    ("condition", "shape", "macs"), [(True, (2, 5), 40), (False, (2, 4), 0), (None, (2, None), None)]
)
def test_if_counts_only_what_is_certain(condition, shape, macs):
    opened = netloupe.load(branches(condition, PRODUCT, COPY, [weight("w", 4, 5)]))
    assert (outputs(opened), opened.macs, opened.parameters) == ([shape], macs, 20 + (condition is not None))
    assert sorted(body.name for body in opened.graphs) == ["else", "net", "then"]
    assert opened.graph.inputs[0] in opened.graph.nodes[0].inputs


def test_weights_that_a_body_holds_are_counted():
    own = [node("Constant", [], ["w"], value=weight("", 4, 5)), *PRODUCT]
    assert netloupe.load(branches(None, own, COPY)).parameters == 20


def test_branches_without_products_cost_nothing():
    assert netloupe.load(branches(None, [node("Neg", ["x"], ["a"])], COPY)).macs == 0


@pytest.mark.parametrize(("condition", "count"), [(True, 1), (False, 0), (None, 0)])
def test_a_misfit_is_an_error_only_in_a_branch_that_must_run(condition, count):
    assert len(errors(netloupe.load(branches(condition, PRODUCT, COPY, [weight("w", 3, 5)])))) == count


def test_a_body_has_its_shapes_when_it_is_asked_first():
    opened = netloupe.load(branches(None, PRODUCT, COPY, [weight("w", 4, 5)]))
    assert opened.graph.nodes[0].subgraphs["then_branch"].outputs[0].shape == (2, 5)


@pytest.mark.parametrize(("trips", "steps", "macs"), [(3, 3, 3 * 32), (2**63 - 1, None, None)])
def test_a_steady_loop(trips, steps, macs):
    opened = netloupe.load(loop([node("MatMul", ["state", "w"], ["next"])], trips, [weight("w", 4, 4)]))
    assert (outputs(opened), opened.macs) == ([(2, 4), (steps, 2, 4)], macs)


def test_a_growing_state_is_unknown_and_not_that_of_the_first_step():
    step = [node("MatMul", ["state", "w"], ["mixed"]), node("Concat", ["state", "mixed"], ["next"], axis=0)]
    opened = netloupe.load(loop(step, initializers=[weight("w", 4, 4)]))
    assert (outputs(opened), opened.macs) == ([(None, 4), (3, None, 4)], None)
    assert "changes from one step" in str(opened.graphs[1].nodes[1].outputs[0].unknown)


def test_scan_multiplies_by_its_length():
    body = graph([node("MatMul", ["row", "w"], ["out"])], [info("row")])
    scan = node("Scan", ["x"], ["y"], body=body, num_scan_inputs=1, scan_input_axes=[1], scan_output_axes=[-1])
    opened = netloupe.load(model([scan], {"x": [2, 7, 4]}, [weight("w", 4, 5)]))
    assert (outputs(opened), opened.macs) == ([(2, 5, 7)], 7 * 2 * 4 * 5)


def test_each_call_has_its_own_attributes_and_shapes():
    opened = netloupe.load(builders.calls())
    assert [layer.subgraphs["body"].outputs[0].shape for layer in opened.graph.nodes] == [(4, 3), (4, 6)]
    assert (outputs(opened), opened.macs) == ([(4, 6)], 0)


def test_an_uncalled_function_is_listed():
    opened = netloupe.load(model(COPY, {"x": [1]}, functions=[function("Spare", [node("Neg", ["x"], ["y"])])]))
    assert [body.name for body in opened.graphs] == ["net", "Spare"]


def call(name, source="x", target="y"):
    return node(name, [source], [target], domain="local")


def test_recursion_is_an_error_and_not_a_hang():
    opened = netloupe.load(model([call("F")], {"x": [1]}, functions=[function("F", [call("F")])]))
    assert ([finding.code for finding in opened.findings], opened.macs) == (["cycle"], None)


def test_calls_do_not_expand_exponentially(monkeypatch):
    monkeypatch.setattr(limits, "FUNCTION_EXPANSION", limits.FUNCTION_EXPANSION._replace(most=5000))
    functions = [function(f"F{i}", [call(f"F{i + 1}", target="t"), call(f"F{i + 1}", "t")]) for i in range(30)]
    opened = netloupe.load(
        model([call("F0")], {"x": [1]}, functions=[*functions, function("F30", [node("Neg", ["x"], ["y"])])])
    )
    assert len(opened.graphs) < 1000
    assert opened.macs is None
    assert "beyond the limit of 5,000" in opened.findings[0].message


def test_bodies_nested_too_deeply_are_refused():
    proto = model(COPY, [info("x", [1]), info("c", [], TensorProto.BOOL)])
    inner = proto.graph
    for _ in range(limits.GRAPH_NESTING.most + 1):
        inner = inner.node.add(op_type="If", input=["c"]).attribute.add(name="then_branch", type=5).g
        inner.name = "branch"
    with pytest.raises(netloupe.ModelError, match="levels of subgraphs"):
        netloupe.load(proto)
