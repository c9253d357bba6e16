"""The catalogue and the lowerings against TensorFlow itself. Without it, all of this is skipped."""

import pytest

from netloupe.formats.tensorflow.catalog import OperatorExtra, load_catalog
from tests.tensorflow.operators import flow, layers, tensors, unconverted
from tests.tensorflow.operators.oracle import assert_converts, assert_has_shapes_only, tf

ONLY_IN_JAVASCRIPT = {"Prelu", "FusedDepthwiseConv2dNative"}


@pytest.mark.parametrize("case", [*layers.CASES, *tensors.CASES, *flow.CASES], ids=lambda case: case.name)
def test_shapes_types_and_converted_results(case):
    assert_converts(case)


@pytest.mark.parametrize("case", unconverted.CASES, ids=lambda case: case.name)
def test_shapes_and_types_of_what_is_not_converted(case):
    assert_has_shapes_only(case)


def plain(value):
    kind = value.WhichOneof("value")
    if kind == "list":
        return [
            item.decode() if isinstance(item, bytes) else item for _, items in value.list.ListFields() for item in items
        ]
    if kind == "shape":
        return None if value.shape.unknown_rank else tf.TensorShape(value.shape).as_list()
    if kind == "type":
        return tf.as_dtype(value.type).name.removeprefix("q")
    return value.s.decode() if kind == "s" else getattr(value, kind) if kind in ("i", "f", "b") else None


def test_ports_and_defaults_are_those_of_the_registry():
    from tensorflow.python.framework import op_def_registry

    for operator in load_catalog():
        if operator.name not in ONLY_IN_JAVASCRIPT:
            known = op_def_registry.get(operator.name)
            assert [port.name for port in operator.outputs] == [port.name for port in known.output_arg]
            lists = {
                port.name: length for port in known.output_arg if (length := port.number_attr or port.type_list_attr)
            }
            assert OperatorExtra.of(operator).lengths == lists
            defaults = {attribute.name: plain(attribute.default_value) for attribute in known.attr}
            assert {attribute.name: attribute.default for attribute in operator.attributes} == defaults, operator.name
