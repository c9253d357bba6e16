"""The signatures and defaults in the catalogue of ATen's operators, against the schemas that PyTorch registers."""

import contextlib
import importlib
import re

import pytest

from netloupe.dialects.aten.catalog import load_catalog
from netloupe.dialects.aten.signatures import bind
from netloupe.model import Value

torch = pytest.importorskip("torch")
for registering in ("torchvision", "torch.ao.quantization.fx._decomposed"):
    with contextlib.suppress(ImportError):
        importlib.import_module(registering)


def schemas_of(operator):
    names = (name if "::" in name else f"aten::{name}" for name in (operator.name, *operator.aliases))
    return [schema for name in names for schema in torch._C._jit_get_schemas_for_operator(name)]


OPERATORS = [operator for operator in load_catalog("pytorch") if schemas_of(operator)]
NOT_READ = re.compile(r"isin\.\w*Scalar|quantized_batch_norm|randint_like\.Tensor|\.quantized|mm\.dtype|\.tensors")
"""Rare forms, which are shown as unknown operators."""


def sample(argument, index):
    """It differs from its neighbours, so that their order matters. `None` for a generator and the like."""
    numbers = {"int": index, "float": index + 0.5, "number": index + 0.5, "bool": index % 2 == 0}
    item = {**numbers, "Tensor": Value("x"), "str": f"word{index}", "Device": "cpu"}.get(
        re.sub(r"Optional|List|\W", "", str(argument.type))
    )
    return [item, item] if "List" in str(argument.type) else item


def is_on_tensors(schema):
    """The others are TorchScript's functions of numbers and lists, and forms that write into a given tensor."""
    is_dispatched = torch._C._dispatch_has_kernel(f"{schema.name}.{schema.overload_name}".rstrip("."))
    return is_dispatched and not any(argument.is_out for argument in schema.arguments)


def binds(operator, schema):
    """Export passes every argument by its name, and TorchScript by its position if it can."""
    named = {argument.name: sample(argument, index) for index, argument in enumerate(schema.arguments)}
    by_name = bind(operator, (), named)
    positional = [named.pop(argument.name) for argument in schema.arguments if not argument.kwarg_only]
    by_position = bind(operator, positional, named)
    if by_name is None or by_position is None:
        return False
    return by_position.arguments.items() <= by_name.arguments.items() and len(by_name.results) == len(schema.returns)


def test_each_schema_fits_a_signature_with_its_names_and_results():
    """The operators of `quantized::` take packed weights, which the reader passes on as several arguments."""
    calls = [(each, schema) for each in OPERATORS for schema in schemas_of(each) if is_on_tensors(schema)]
    calls = [(each, schema) for each, schema in calls if "quantized::" not in schema.name]
    assert len(calls) > 400
    unfit = [str(schema) for each, schema in calls if not binds(each, schema)]
    assert [schema for schema in unfit if not NOT_READ.search(schema)] == []


def test_each_default_is_that_of_a_schema():
    """The catalogue may also have one where the schemas have none, so that cards leave out the usual value."""
    wrong = []
    for operator in OPERATORS:
        arguments = [argument for schema in schemas_of(operator) for argument in schema.arguments]
        for attribute in operator.attributes:
            defaults = [each.default_value for each in arguments if each.name == attribute.name]
            defaults = [default for default in defaults if default not in (None, [])]
            if defaults and attribute.default is not None and attribute.default not in defaults:
                wrong.append((operator.name, attribute.name, attribute.default, defaults))
    assert wrong == []
