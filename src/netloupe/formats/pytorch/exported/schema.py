"""The JSON of `torch.export`, as far as it is needed. Stack traces and the like, which are most of it, are skipped."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from netloupe import budget, limits
from netloupe.errors import ModelError
from netloupe.storage import Source
from netloupe.wire.json_text import parse_json

T = TypeVar("T")
Int = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]

DTYPES: Mapping[int, str] = {
    **dict(enumerate(("uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"), 1)),
    **dict(enumerate(("complex32", "complex64", "complex128", "bool", "bfloat16"), 9)),
    **dict(enumerate(("uint16", "float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz"), 28)),
    **dict(enumerate(("float8_e8m0fnu", "uint32", "uint64"), 33)),
}
"""The element types by their codes, which differ from those of TorchScript and ExecuTorch."""
STRIDED = 7
"""The layout of a tensor that is not sparse."""


class Record(Struct, gc=False):
    """The base of the schema's types. A union is a record in which one field is set."""


class Expression(Record):
    expr_str: str


class Size(Record):
    as_int: Int | None = None
    as_expr: Expression | None = None


class TensorType(Record):
    dtype: Int
    sizes: list[Size]
    layout: Int = STRIDED


class StoredType(TensorType):
    strides: list[Size] = []
    storage_offset: Size | None = None


class Named(Record):
    name: str


class Number(Record):
    """A constant, or the name of a number that the graph computes."""

    as_name: str | None = None
    as_int: Int | None = None
    as_float: float | None = None
    as_bool: bool | None = None


class OptionalTensor(Record):
    as_tensor: Named | str | None = None


class NestedGraph(Record):
    name: str
    graph: Graph


class Device(Record):
    type: str


class Complex(Record):
    real: float
    imag: float


class Argument(Record):
    as_tensor: Named | None = None
    as_int: Int | None = None
    as_ints: list[Int] | None = None
    as_bool: bool | None = None
    as_float: float | None = None
    as_none: bool | list[None] | None = None
    as_sym_ints: list[Number] | None = None
    as_sym_int: Number | None = None
    as_tensors: list[Named] | None = None
    as_scalar_type: Int | None = None
    as_device: Device | None = None
    as_memory_format: Int | None = None
    as_layout: Int | None = None
    as_string: str | None = None
    as_strings: list[str] | None = None
    as_floats: list[float] | None = None
    as_bools: list[bool] | None = None
    as_sym_bool: Number | None = None
    as_sym_bools: list[Number] | None = None
    as_sym_float: Number | None = None
    as_sym_floats: list[Number] | None = None
    as_optional_tensor: OptionalTensor | None = None
    as_optional_tensors: list[OptionalTensor] | None = None
    as_nested_tensors: list[list[Named]] | None = None
    as_int_lists: list[list[Int]] | None = None
    as_float_lists: list[list[float]] | None = None
    as_string_to_argument: dict[str, Argument] | None = None
    as_complex: Complex | None = None
    as_graph: NestedGraph | None = None
    as_custom_obj: Named | None = None
    as_operator: str | None = None


class NamedArgument(Record):
    name: str
    arg: Argument
    kind: Int | None = None
    """1 for a positional argument and 2 for a keyword argument. Older files omit it."""


class NodeMetadata(Record):
    nn_module_stack: str = ""


class Node(Record):
    target: str
    inputs: list[NamedArgument]
    outputs: list[Argument]
    metadata: NodeMetadata | None = None


class Graph(Record):
    inputs: list[Argument]
    outputs: list[Argument]
    nodes: list[Node]
    tensor_values: dict[str, TensorType]


class StoredInput(Record):
    arg: Named
    parameter_name: str = ""
    buffer_name: str = ""
    tensor_constant_name: str = ""


class InputSpec(Record):
    parameter: StoredInput | None = None
    buffer: StoredInput | None = None
    tensor_constant: StoredInput | None = None
    token: Any = None


class Mutation(Record):
    buffer_name: str = ""
    parameter_name: str = ""
    user_input_name: str = ""


class OutputSpec(Record):
    buffer_mutation: Mutation | None = None
    parameter_mutation: Mutation | None = None
    user_input_mutation: Mutation | None = None
    token: Any = None


class Signature(Record):
    input_specs: list[InputSpec]
    output_specs: list[OutputSpec]


class GraphModule(Record):
    graph: Graph
    signature: Signature
    metadata: dict[str, str] = {}


class Range(Record):
    min_val: int | None = None
    max_val: int | None = None


class Version(Record):
    major: Int
    minor: Int


class Program(Record):
    graph_module: GraphModule
    schema_version: Version | Int
    range_constraints: dict[str, Range] = {}
    opset_version: dict[str, Int] = {}
    torch_version: str = ""
    guards_code: list[str] = []


class Payload(Record):
    path_name: str
    use_pickle: bool = False
    tensor_meta: StoredType | None = None


class Payloads(Record):
    config: dict[str, Payload]


def decode(source: Source, type: type[T]) -> T:
    place = source.name
    limits.TEXT_BYTES.check(source.size, place)
    text = source.read()
    objects = text.count(b"{") - text.count(b"{\\")  # escaped braces are inside strings
    budget.spend(budget.RECORD * objects + text.count(b"[") + text.count(b",") // budget.NUMBERS)
    try:
        if b'"$type"' not in text:
            try:
                return msgspec.json.decode(text, type=type, strict=False)
            except msgspec.ValidationError:
                raise
            except (msgspec.DecodeError, UnicodeDecodeError):
                pass  # older files have a bare Infinity; for damaged ones, the other parser reports the line
        return msgspec.convert(_with_plain_unions(parse_json(text.decode(errors="replace"), place)), type, strict=False)
    except msgspec.ValidationError as error:
        cause = str(error)[:300].replace("`", "")
        raise ModelError(f"{place}: is not as torch.export writes it since PyTorch 2.2: {cause}") from None
    except RecursionError:
        raise limits.NESTING.refusal(place) from None


def _with_plain_unions(item: Any) -> Any:
    """Rewrite PyTorch 2.2's unions, `{"$type": field, "$value": value}`, as `{field: value}`."""
    if isinstance(item, list):
        return list(map(_with_plain_unions, item))
    if not isinstance(item, dict):
        return item
    if isinstance(item.get("$type"), str):
        return {item["$type"]: _with_plain_unions(item.get("$value"))}
    return {key: _with_plain_unions(value) for key, value in item.items()}
