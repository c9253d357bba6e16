"""Finding a node's catalogue entry, in the form that it has in the model's opset."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec.structs import replace

from netloupe.catalog import Attribute, Catalog, Operator
from netloupe.formats.onnx.catalog import NEWEST, AttributeExtra, OperatorExtra


class Operators:
    """Looks up catalogue entries for a model's opsets. Outside the default domain, an entry is named "domain.Name"."""

    def __init__(self, catalog: Catalog, builtin: Catalog, opsets: Mapping[str, int]) -> None:
        self._catalog = catalog
        self._builtin = builtin
        self.opsets = opsets
        self._found: dict[tuple[str, str], Operator | None] = {}

    def with_opsets(self, opsets: Mapping[str, int]) -> Operators:
        merged = {**self.opsets, **opsets}
        return self if merged == self.opsets else Operators(self._catalog, self._builtin, merged)

    def find(self, domain: str, op: str) -> Operator | None:
        if (domain, op) not in self._found:
            operator = self._entry(domain, op)
            self._found[domain, op] = operator and _in_opset(operator, self.opsets.get(domain, NEWEST))
        return self._found[domain, op]

    def _entry(self, domain: str, op: str) -> Operator | None:
        qualified = f"{domain}.{op}" if domain else op
        operator = self._catalog.get(qualified)
        if operator and operator.name == qualified:
            return operator
        # A user's entry needs no domain. A built-in entry must not be mistaken for another domain's operator.
        operator = self._catalog.get(op)
        return None if operator == self._builtin.get(op) else operator


def _in_opset(operator: Operator, version: int) -> Operator:
    attributes = tuple(_with_default(attribute, version) for attribute in operator.attributes)
    inputs, extra = operator.inputs, OperatorExtra.of(operator)
    if extra.before and version < extra.before.opset:
        inputs = tuple(replace(port, optional=False) for port in inputs[: extra.before.inputs])
    return replace(operator, inputs=inputs, attributes=attributes, extra=replace(extra, opset=version))


def _with_default(attribute: Attribute, version: int) -> Attribute:
    earlier = AttributeExtra.of(attribute).before
    return replace(attribute, default=earlier.default) if earlier and version < earlier.opset else attribute
