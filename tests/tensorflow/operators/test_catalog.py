"""Every operator is described, and its lowering answers any input with shapes or a reason, never with a crash."""

import random

import pytest

from netloupe.formats.tensorflow.catalog import OperatorExtra, fused_activation, load_catalog, output_counts
from netloupe.formats.tensorflow.lower import SEMANTICS
from netloupe.inference.lowering import find_lowering, lower
from netloupe.model import Fact, Node, Value
from netloupe.model.dtypes import bit_width

CATALOG = load_catalog()
TRIES = 12
WORDS = {
    "padding": ["SAME", "VALID", "EXPLICIT"],
    "data_format": ["NHWC", "NCHW", "NDHWC"],
    "mode": ["REFLECT", "SCALED", "MIN_FIRST", "MIN_COMBINED"],
    "equation": ["ab,bc->ac", "...a->a", "->"],
    "fused_ops": ["BiasAdd", "Relu", "Prelu", "FusedBatchNorm", "Add", "Other"],
}
DTYPES = ["float32", "float32", "int32", "int32", "int64", "bool", "uint8", "string", "variant", None]


def test_every_operator_has_a_sentence_and_a_lowering():
    assert len(CATALOG) > 600
    assert [op.name for op in CATALOG if not op.summary.endswith(".") or not find_lowering(op.rule, SEMANTICS)] == []
    assert sorted(set(SEMANTICS.lowerings) - {op.rule for op in CATALOG}) == []


def test_described_results_match_the_ports():
    for operator in CATALOG:
        results = OperatorExtra.of(operator).results
        assert len(results) in (0, len(operator.outputs)), operator.name
        for dtype in {result.dtype for result in results} - {"string", "resource", "variant"}:
            assert bit_width(dtype) or dtype in operator.attribute_by_name, operator.name


def test_lists_of_outputs_are_counted_by_their_attributes():
    assert output_counts(CATALOG.get("Split"), {"num_split": 3}) == {"output": 3}
    assert output_counts(CATALOG.get("IdentityN"), {"T": ["bool", "int32"]}) == {"output": 2}
    assert output_counts(CATALOG.get("TopKV2"), {}) == {"values": 1, "indices": 1}
    assert output_counts(CATALOG.get("Unpack"), {"num": "three"}) == {"output": 0}


def test_the_last_fused_step_names_the_activation():
    steps = [["BiasAdd", "Relu6"], ["BiasAdd"], [], 7]
    assert [fused_activation({"fused_ops": each}) for each in steps] == ["relu6", None, None, None]


def any_shape(draw):
    rank = draw.choice([None, 0, 0, 1, 1, 1, 2, 2, 3, 4, 4, 5])
    return None if rank is None else tuple(draw.choice([0, 1, 2, 2, 2, 4, 4, None, "N"]) for _ in range(rank))


def any_fact(draw, port):
    if draw.random() < (0.8 if port and port.role == "shape" else 0.2):
        shape = draw.choice([(), (), (1,), (2,), (4,), (0,), (4, 2), (2, 2)])
        is_real = not (port and port.role == "shape") and draw.random() < 0.5
        choices = [0.0, -1.5, 2.0, float("inf"), float("nan")] if is_real else [0, 1, 1, 2, 2, -1, 2**31 - 1, "N", None]
        count = (shape or (1,))[0] * (shape[1:] or (1,))[0]
        return Fact(shape, "float32" if is_real else "int32", contents=tuple(draw.choices(choices, k=count)))
    is_image = port and port.axes and draw.random() < 0.7
    return Fact((2,) * len(port.axes) if is_image else any_shape(draw), draw.choice(DTYPES))


def any_value(draw, attribute):
    kind = attribute.type.removesuffix("[]")
    if draw.random() < 0.02:
        return draw.choice([None, "text", -3, [[1], "a"], {}, 2.5])

    def one():
        if kind == "shape":
            return (shape := any_shape(draw)) and [None if size == "N" else size for size in shape]
        choices = {"int64": [1, 1, 1, 1, 2, 0, -1, 2**40], "float32": [0.0, 1.0, -2.0, 1e38], "bool": [False, True]}
        return draw.choice(DTYPES[:-1] if kind == "dtype" else choices.get(kind) or WORDS.get(attribute.name, ["x"]))

    if attribute.type == "int64[]" and draw.random() < 0.7:
        return [0] * 8 if attribute.name == "explicit_paddings" else [1] * draw.choice([4, 4, 5])
    return [one() for _ in range(draw.randint(0, 4))] if attribute.type.endswith("[]") else one()


class Alone:
    dtype, names_unknown_sizes = None, False


@pytest.mark.parametrize("rule", sorted(SEMANTICS.lowerings))
def test_no_lowering_crashes_on_odd_inputs(rule):
    draw = random.Random(rule)
    for operator in [op for op in CATALOG if op.rule == rule] * TRIES:
        count = max(len(operator.inputs) + draw.choice([0] * 8 + [-1, 1, 3]), 0)
        facts = [any_fact(draw, operator.input_port(index)) for index in range(count)]
        stated = [each for each in operator.attributes if each.default is None or draw.random() < 0.3]
        attributes = {each.name: any_value(draw, each) for each in stated}
        outputs = [Value("y") for _ in range(min(sum(output_counts(operator, attributes).values()), 9))]
        node = Node("layer", operator.name, operator, [Value("x") for _ in facts], outputs, attributes)
        lowered, _ = lower(node, facts, SEMANTICS, (), Alone())
        assert not lowered.has_crashed
