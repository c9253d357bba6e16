"""The inputs, outputs, types and attributes that an operator has in an opset.

Standard signatures come from the `onnx` package. The signatures of ONNX Runtime's own operators come from a bundled
file, so that a verdict does not depend on whether the runtime is installed.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct
from onnx import TensorProto, defs

from netloupe.formats.onnx.specification import member_name
from netloupe.formats.onnx.types import DTYPES

_ELEMENT_TYPES = {name.lower(): DTYPES[code] for name, code in TensorProto.DataType.items() if code in DTYPES}


class Port(Struct, frozen=True, array_like=True):
    name: str
    type: str
    """A type variable of the signature, or a concrete type."""
    option: str
    """Single, Optional or Variadic."""
    is_homogeneous: bool = True
    """False if the values of a variadic port may differ in type."""


class Signature(Struct, frozen=True):
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    types: dict[str, tuple[str, ...]]
    """The types that each type variable allows."""
    attributes: dict[str, str]
    """The type of each attribute, as ONNX names it: INT, FLOATS, GRAPH."""
    required: tuple[str, ...]
    since: int = 1
    removed_in: int | None = None
    is_standard: bool = False
    least_inputs: int = 0
    """The minimum number of inputs, where a variadic port requires some. `least_outputs` is the same for outputs."""
    least_outputs: int = 0

    def allowed(self, port: Port) -> tuple[str, ...]:
        return self.types.get(port.type) or (port.type,)


def port_at(ports: Sequence[Port], index: int) -> Port:
    """The port for the value at `index`. A variadic port comes last and takes all remaining values."""
    return ports[min(index, len(ports) - 1)]


def type_name(spelled: str) -> str:
    """Convert ONNX's spelling of a type to that of `ValueType.full`: "seq(tensor(float))" becomes "seq(float32)"."""
    plain = re.sub(r"(?:sparse_)?tensor\((\w+)\)", r"\1", spelled)
    return re.sub(r"\w+", lambda word: _ELEMENT_TYPES.get(word[0], word[0]), plain)


class Signatures:
    """Looks up operator signatures by domain and name. The default domain is the empty string."""

    def __init__(self) -> None:
        text = Path(__file__).with_name("runtime_operators.json").read_bytes()
        self._runtime = msgspec.json.decode(text, type=dict[str, msgspec.Raw])
        self._histories: dict[tuple[str, str], list[Signature]] = {}

    def history(self, domain: str, op: str) -> list[Signature]:
        """Every version of an operator's signature, oldest first. Empty for an unknown operator."""
        if (domain, op) not in self._histories:
            versions = list(map(_from_schema, _schemas(domain, op)))[::-1]
            own = None if "." in op else self._runtime.get(f"{domain}.{op}" if domain else op)
            self._histories[domain, op] = [msgspec.json.decode(own, type=Signature), *versions] if own else versions
        return self._histories[domain, op]

    def find(self, domain: str, op: str, opset: int) -> Signature | None:
        return next((version for version in reversed(self.history(domain, op)) if version.since <= opset), None)


def newest_opsets() -> dict[str, int]:
    """The last opset of each domain that the installed `onnx` package knows."""
    return {domain: last for domain, (_, last) in defs.C.schema_version_map().items()}


def _schemas(domain: str, op: str) -> Iterable[defs.OpSchema]:
    """Every version of an operator's schema in the `onnx` package, newest first."""
    version = newest_opsets().get(domain, 0) if op.isidentifier() and op.isascii() else 0
    while version > 0:
        try:
            schema = defs.get_schema(op, version, domain)
        except defs.SchemaError:
            return
        yield schema
        version = schema.since_version - 1


def _from_schema(schema: defs.OpSchema) -> Signature:
    inputs, outputs = (
        tuple(
            Port(port.name, type_name(port.type_str), member_name(port.option), port.is_homogeneous) for port in ports
        )
        for ports in (schema.inputs, schema.outputs)
    )
    return Signature(
        inputs,
        outputs,
        {each.type_param_str: tuple(map(type_name, each.allowed_type_strs)) for each in schema.type_constraints},
        {name: member_name(attribute.type) for name, attribute in schema.attributes.items()},
        tuple(sorted(name for name, attribute in schema.attributes.items() if attribute.required)),
        since=schema.since_version,
        removed_in=schema.since_version if schema.deprecated else None,
        is_standard=True,
        least_inputs=schema.min_input,
        least_outputs=schema.min_output,
    )
