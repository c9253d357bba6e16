"""The catalogue against the runtime's schema."""

import inspect
import re

import pytest

import netloupe
from netloupe.formats.tflite import FORMAT
from netloupe.formats.tflite.catalog import OperatorExtra
from netloupe.formats.tflite.lower import SEMANTICS
from netloupe.formats.tflite.tensors import DTYPES
from netloupe.inference.lowering import find_lowering
from tests.tflite.builders import File, camel, record, schema

CATALOG = FORMAT.catalog()
UNIONS = {"options": schema.BuiltinOptions, "options2": schema.BuiltinOptions2}
# Old files have these, but the generated code has dropped them.
DEPRECATED = {"new_height", "new_width"}
SAMPLES = {"bool": True, "float32": 0.25, "string": "text", "bytes": [7, 7, 7]}


def members(enum):
    return {number: name for name, number in vars(enum).items() if type(number) is int and name[0] != "_"}


def options_of(operator):
    extra = OperatorExtra.of(operator)
    return next((members(union)[number] for key, union in UNIONS.items() if (number := getattr(extra, key))), None)


WITH_OPTIONS = [operator for operator in CATALOG if options_of(operator)]


def test_every_builtin_operator_is_described():
    expected = members(schema.BuiltinOperator)
    del expected[schema.BuiltinOperator.CUSTOM], expected[schema.BuiltinOperator.PLACEHOLDER_FOR_GREATER_OP_CODES]
    assert {operator.id: operator.name for operator in CATALOG if operator.id is not None} == expected
    assert all(operator.summary.endswith(".") for operator in CATALOG)
    assert [op.name for op in CATALOG if op.rule and not find_lowering(op.rule, SEMANTICS)] == []


def test_every_table_of_options_that_has_fields_belongs_to_an_operator():
    tables = {name for union in UNIONS.values() for name in members(union).values() if name != "NONE"}
    assert {name for name in tables if vars(record(name))} <= set(map(options_of, WITH_OPTIONS))


@pytest.mark.parametrize("operator", WITH_OPTIONS, ids=lambda operator: operator.name)
def test_options_have_the_schemas_names_defaults_and_encodings(operator):
    table = options_of(operator)
    defaults = vars(record(table))
    attributes = [attribute for attribute in operator.attributes if attribute.name not in DEPRECATED]
    ours = {camel(attribute.name): attribute for attribute in attributes}
    assert ours.keys() == defaults.keys()
    for name, default in defaults.items():
        assert ours[name].default == default or (default is None and not ours[name].default), name
        source = inspect.getsource(getattr(getattr(schema, table), _getter(name)))
        widths = re.findall(r"number_types\.(\w+)Flags", source)[1:]
        assert ours[name].type in ("string", "bytes") or ours[name].type.removesuffix("[]") == widths[0].lower(), name

    stated = {}
    for attribute in attributes:
        number = SAMPLES.get(attribute.type.removesuffix("[]"), attribute.id + 3)
        number = not attribute.default if attribute.type == "bool" else number
        stated[attribute.name] = [number, number] if attribute.type.endswith("[]") else number
    net = File().main
    file = net.returns(net.op(operator.name, [net.input("x", (1,))], None, table.removesuffix("Options"), **stated))
    shown = {name: "3 bytes" if value == SAMPLES["bytes"] else value for name, value in stated.items()}
    assert file.load().graph.nodes[0].attributes == shown


def _getter(name):
    return name[0].upper() + name[1:]


def test_enums_have_the_schemas_names():
    enums = [attribute.enum for operator in CATALOG for attribute in operator.attributes if attribute.enum]
    tables = [members(enum) for enum in vars(schema).values() if inspect.isclass(enum)]
    known = [{str(n): re.sub("STABLEHLO_COMPARISON_[A-Z]+_", "", name) for n, name in t.items()} for t in tables]
    assert enums
    assert [enum for enum in enums if dict(enum) not in known] == []


def test_every_element_type_is_known():
    assert {number: name.upper() for number, name in DTYPES.items()} == members(schema.TensorType)


def test_an_operator_of_a_later_schema_is_named_by_its_number():
    net = File().main
    file = net.returns(net.op("RELU", [net.input("x", (2,))], net.tensor("y", (2,))))
    file.table.operatorCodes[0].builtinCode = 999
    model = file.load()
    assert (model.graph.nodes[0].op, [f.code for f in netloupe.check(model)]) == ("BUILTIN_999", ["unknown-operator"])
