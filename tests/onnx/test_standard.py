"""The catalogue and the rules against the onnx package's own schemas and test cases."""

import contextlib
import warnings

import numpy as np
import onnx
import pytest
from onnx import defs, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import netloupe
from netloupe.errors import InputError
from netloupe.formats.onnx import FORMAT
from netloupe.formats.onnx.lower.kept import FIRST_OPSETS
from netloupe.formats.onnx.opsets import Operators
from netloupe.inference.lowering import find_lowering
from tests.convert.running import IS_OLD_RUNTIME, OLD_RUNTIME, convert, run
from tests.onnx import builders

CATALOG = FORMAT.catalog()
NEWEST_CATALOGUED = 29
SCHEMAS = [schema for schema in defs.get_all_schemas_with_history() if schema.since_version <= NEWEST_CATALOGUED]
DATA_DEPENDENT = {"NonMaxSuppression", "Unique", "ImageDecoder", "StringSplit", "StringNormalizer", "Loop", "Scan"}


def entry(schema):
    return Operators(CATALOG, CATALOG, {schema.domain: schema.since_version}).find(schema.domain, schema.name)


def test_every_operator_has_its_attributes_and_defaults_in_every_opset():
    for schema in SCHEMAS:
        operator = entry(schema)
        assert operator is not None, schema.name
        for name, attribute in schema.attributes.items():
            ours = operator.attribute_by_name[name].default
            expected = helper.get_attribute_value(attribute.default_value) if attribute.default_value.type else None
            if attribute.default_value.strings:
                assert ours == [item.decode() for item in expected], (schema.name, name)
            elif isinstance(expected, bytes):
                assert (ours or "") == expected.decode().replace("foward", "forward"), (schema.name, name)
            elif expected not in (None, []):
                assert ours == pytest.approx(expected, rel=2e-7), (schema.name, name)


def test_the_first_opsets_of_kept_operators_and_attributes_are_the_specifications():
    first = {}
    for schema in sorted((s for s in SCHEMAS if not s.domain), key=lambda schema: schema.since_version):
        for name in (schema.name, *(f"{schema.name}.{attribute}" for attribute in schema.attributes)):
            first.setdefault(name, schema.since_version)
    installed = {name: opset for name, opset in FIRST_OPSETS.items() if opset <= max(first.values())}
    assert {name: first[name] for name in installed} == installed


def refusals(model):
    return [finding for finding in netloupe.check(model, values=False) if finding.severity == "error"]


@pytest.mark.parametrize(("op", "opset"), [("Slice", 9), ("Unsqueeze", 11), ("Pad", 2), ("Gemm", 9)])
def test_an_old_opset_has_its_own_inputs(op, opset):
    schema = defs.get_schema(op, opset)
    assert [(port.name, port.optional) for port in entry(schema).inputs] == [(p.name, False) for p in schema.inputs]


def test_no_opset_is_asked_for_an_input_that_it_does_not_need():
    for schema in SCHEMAS:
        needed = {
            i for i, port in enumerate(schema.inputs) if port.option == defs.OpSchema.FormalParameterOption.Single
        }
        ours = {i for i, port in enumerate(entry(schema).inputs) if not port.optional and not port.variadic}
        is_newest = schema.since_version == defs.get_schema(schema.name, NEWEST_CATALOGUED, schema.domain).since_version
        assert ours == needed if is_newest else ours <= needed, (schema.name, schema.since_version)


@pytest.mark.parametrize(
    ("op", "inputs", "opset", "missing"),
    [
        ("Gather", ["x"], 21, "indices"),
        ("PRelu", ["x", ""], 21, "slope"),
        ("Slice", ["x"], 10, "starts, ends"),
        ("Gemm", ["x", "x"], 9, "C"),
        ("Gemm", ["x", "x"], 11, None),
        ("Reshape", ["x"], 5, "shape"),
        ("Reshape", ["x"], 4, None),
        ("Clip", ["x", "", "x"], 21, None),
    ],
)
def test_a_missing_input_is_one_error_where_the_checker_refuses_it(op, inputs, opset, missing):
    net = builders.model(
        [builders.node(op, inputs, ["y"])], {"x": [2, 2]}, (), [builders.info("y", [2, 2])], opset=opset
    )
    model = netloupe.load(net)
    if missing:
        with pytest.raises(onnx.checker.ValidationError, match="input"):
            onnx.checker.check_model(net)
        (finding,) = netloupe.check(model)
        assert (finding.severity, finding.code) == ("error", "port-count")
        assert f"that {op} needs: {missing}. " in finding.message
    else:
        onnx.checker.check_model(net)
        assert [finding for finding in refusals(model) if finding.code == "port-count"] == []


def test_every_entry_is_complete():
    semantics = netloupe.load(builders.classifier()).semantics
    assert all(operator.summary and operator.kind != "custom" and operator.category != "Custom" for operator in CATALOG)
    without_rule = [operator.name for operator in CATALOG if find_lowering(operator.rule, semantics) is None]
    assert without_rule == ["ai.onnx.preview.training.Gradient"]


def test_help_is_for_the_models_opset():
    old = FORMAT.help(entry(defs.get_schema("Softmax", 11)))
    assert "opset 11" in old
    assert "`axis` (int, default 1)" in old
    assert "`axis` (int, default -1)" in FORMAT.help(CATALOG.get("Softmax"))
    assert "`B` (T, optional)" in FORMAT.help(CATALOG.get("Conv"))
    assert FORMAT.help(CATALOG.get("com.microsoft.Attention")) == ""


def as_array(data):
    if isinstance(data, onnx.TensorProto):
        return numpy_helper.to_array(data)
    return np.asarray(data) if isinstance(data, np.ndarray | np.generic) else None


def without_answers(case):
    """The case's model with no stored result, and with its small inputs as constants."""
    proto = onnx.load_from_string(case.model.SerializeToString())
    del proto.graph.value_info[:]
    for output in proto.graph.output:
        output.ClearField("type")
    for declared, data in zip(proto.graph.input, case.data_sets[0][0], strict=False):
        array = as_array(data)
        if array is not None and array.size <= 64 and array.dtype.kind not in "OU":
            proto.graph.initializer.append(numpy_helper.from_array(array, declared.name))
    return proto


def disagreement(value, expected, may_be_open):
    shape = value.shape
    if shape is None or None in shape:
        fits = shape is None or (
            len(shape) == expected.ndim and all(a in (None, b) for a, b in zip(shape, expected.shape, strict=True))
        )
        return None if may_be_open and fits else f"{shape}: {value.unknown}"
    if (shape, value.dtype) != (expected.shape, "string" if expected.dtype.kind in "OU" else str(expected.dtype)):
        return f"{shape} {value.dtype}, not {expected.shape} {expected.dtype}"
    if value.fact.contents is not None and expected.dtype.kind in "biuf":
        pairs = [(a, b) for a, b in zip(value.fact.contents, expected.flat, strict=True) if a is not None]
        if not all(np.isclose(a, b, rtol=2e-3, equal_nan=True) for a, b in pairs):
            return f"{value.fact.contents}, not {expected}"
    return None


@pytest.fixture(scope="module")
def cases():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return collect_testcases(None)


def test_shapes_types_and_contents_agree_with_the_backend_cases(cases):
    problems = []
    for case in cases:
        opened = netloupe.load(without_answers(case))
        may_be_open = any(layer.op in DATA_DEPENDENT for layer in opened.graph.nodes)
        for value, data in zip(opened.graph.outputs, case.data_sets[0][1], strict=False):
            if (expected := as_array(data)) is not None and (cause := disagreement(value, expected, may_be_open)):
                problems.append((case.name, cause))
        problems += [(case.name, str(finding)) for finding in (*opened.findings, *opened.graph.findings)]
        # An optional input can't have an initializer.
        has_optional = any(declared.type.HasField("optional_type") for declared in case.model.graph.input)
        problems += [(case.name, str(each)) for each in refusals(netloupe.load(case.model) if has_optional else opened)]
    assert len(cases) > 1000
    assert problems == []


def with_one_input(case):
    """Its first input is computed and its other small ones are constants, as in most models."""
    proto = without_answers(case)
    first = [value.name for value in proto.graph.input[:1]]
    constants = [tensor for tensor in proto.graph.initializer if tensor.name not in first]
    del proto.graph.initializer[:]
    proto.graph.initializer.extend(constants)
    return proto


def is_close(result, expected):
    if expected.dtype.kind in "OU":
        return np.array_equal(result, expected)
    if (result.shape, result.dtype) != (expected.shape, expected.dtype):
        return False
    precision = {"bfloat16": 2e-2, "float16": 4e-3}.get(expected.dtype.name, 1e-4)
    return np.allclose(result.astype(float), expected.astype(float), 10 * precision, precision, equal_nan=True)


def agrees(results, answers):
    return all(is_close(result, as_array(answer)) for result, answer in zip(results, answers, strict=True))


def computes_the_answers(converted, feed, answers):
    """ONNX Runtime lacks some types, and differs from the specification in places. The reference then decides."""
    inputs = {value.name: feed[value.name] for value in converted.graph.input}
    with contextlib.suppress(Exception):
        if agrees(run(converted, *inputs.values()), answers):
            return True
    with np.errstate(all="ignore"):
        return agrees(ReferenceEvaluator(converted).run(None, inputs), answers)


@pytest.mark.skipif(IS_OLD_RUNTIME, reason=OLD_RUNTIME)
def test_each_backend_case_converts_to_the_same_results_or_is_refused(cases):
    """Those that only spell out an operator's function are left out, for time."""
    problems, converted_count = [], 0
    for index, case in enumerate(case for case in cases if "_expanded" not in case.name):
        (inputs, answers), opset = case.data_sets[0], (13, 18, 23)[index % 3]
        opset += any(entry.version == opset for entry in case.model.opset_import)
        try:
            converted = convert(netloupe.load(with_one_input(case)), opset=opset)
        except (netloupe.ModelError, InputError):
            continue
        converted_count += 1
        feed = {value.name: as_array(data) for value, data in zip(case.model.graph.input, inputs, strict=False)}
        if not computes_the_answers(converted, feed, answers):
            problems.append((case.name, opset))
    assert problems == []
    assert converted_count > 700
