"""A subgraph's tensors as values, the constant ones with their weights."""

from __future__ import annotations

from typing import cast

from netloupe import budget, limits
from netloupe.errors import LimitError, ModelError
from netloupe.formats.tflite import encodings
from netloupe.formats.tflite.buffers import Buffers
from netloupe.formats.tflite.problems import Problems
from netloupe.formats.tflite.quantization import quantize
from netloupe.formats.tflite.tying import Place
from netloupe.model import Details, RawData, Shape, Tensor, Value, format_shape
from netloupe.storage import Source
from netloupe.wire.flatbuffers import Table

DTYPES = dict(
    enumerate(
        (
            *("float32", "float16", "int32", "uint8", "int64", "string", "bool", "int16", "complex64", "int8"),
            *("float64", "complex128", "uint64", "resource", "variant", "uint32", "uint16", "int4", "bfloat16"),
            *("int2", "uint4", "float8_e4m3fn", "float8_e5m2"),
        )
    )
)
_SHAPE, _TYPE, _BUFFER, _NAME, _QUANTIZATION, _IS_VARIABLE, _SPARSITY, _SIGNATURE, _HAS_RANK, _, _EXTERNAL = range(11)


class Tensors:
    def __init__(self, subgraph: Table, buffers: Buffers, problems: Problems, variable_names: set[str]) -> None:
        """`variable_names` are the names that the file's variables have taken so far."""
        self._variable_names = variable_names
        self._buffers = buffers
        self._problems = problems
        tables = subgraph.tables(0, "tensor")
        self._inputs = set(subgraph.numbers(1, "i"))
        self._states_ranks = any(table.has(_HAS_RANK) for table in tables)
        self.weights: dict[Tensor, list[Tensor]] = {}
        """Each tensor that the file has values for, with the tensors that hold its scales."""
        self.places: dict[Tensor, Place] = {}
        self.values = [self._read(table, index) for index, table in enumerate(tables)]
        for value, table in zip(self.values, tables, strict=True):
            if (parameters := table.table(_QUANTIZATION)) and parameters.slot_count:
                scales = quantize(value, parameters, self.values, problems)
                if scales and value.constant:
                    self.weights[value.constant] = scales

    def _read(self, table: Table, index: int) -> Value:
        name = table.string(_NAME) or table.what
        table.what = f"tensor {name}" if name != table.what else name
        dtype = DTYPES.get(table.scalar(_TYPE, "b"))
        if dtype is None:
            message = f"{table.what} has the unknown element type {table.scalar(_TYPE, 'b')}"
            self._problems.add(
                "type", "warning", "unknown-field", message, {"tensor": name, "value": table.scalar(_TYPE, "b")}
            )
        dims = _dims(table, _SHAPE)
        is_stored, source = self._locate(table)
        budget.spend_on_named(budget.VALUE, name)
        if not is_stored and not table.scalar(_IS_VARIABLE, "?"):
            return self._activation(table, name, dims, dtype, index)
        # A variable, such as a recurrent layer's state, is like a constant of zeros: no layer has to write it.
        budget.spend_on_named(budget.TENSOR, name)
        tensor = Tensor(name if is_stored else self._variable_name(name), dims, dtype, role="constant")
        value = Value(name, dims, dtype, constant=tensor)
        if is_stored:
            self.weights[tensor] = []
        if source and dtype and None not in dims:
            self._attach_data(tensor, source, table)
            self.places[tensor] = Place(table.scalar(_EXTERNAL, "I") or -table.scalar(_BUFFER, "I"), source)
        return value

    def _variable_name(self, name: str) -> str:
        """A unique name for a variable. States are identified by name, and a file may repeat one."""
        while name in self._variable_names:
            name = f"{name}_{len(self._variable_names)}"
        self._variable_names.add(name)
        return name

    def _activation(self, table: Table, name: str, dims: Shape, dtype: str | None, index: int) -> Value:
        """A non-constant value.

        Its shape signature takes precedence, since `shape` holds placeholders for free sizes.
        """
        shape: Shape | None = _dims(table, _SIGNATURE) or dims
        # An empty shape may mean a scalar or an unknown rank. Older files do not say which, so inference decides.
        if not shape and not table.scalar(_HAS_RANK, "?") and (self._states_ranks or index not in self._inputs):
            shape = None
        value = Value(name, shape, dtype)
        if shape and shape[0] is None and None not in shape[1:]:
            value.suggested_shape = (1, *shape[1:])
        return value

    def _locate(self, table: Table) -> tuple[bool, Source | None]:
        """Whether a tensor is meant to have values, and their bytes if they are available."""
        try:
            if external := table.scalar(_EXTERNAL, "I"):
                return True, self._buffers.read_external(external, table.what)
            source = self._buffers.read(table.scalar(_BUFFER, "I"), table.what)
        except ModelError as error:
            self._problems.add("buffer", "error", "weight-file-short", str(error))
            return True, None
        return source is not None, source

    def _attach_data(self, tensor: Tensor, source: Source, table: Table) -> None:
        dtype, needed = tensor.dtype or "", tensor.nbytes
        if dtype == "string":
            tensor.data = encodings.string_data(source, table.place)
        elif needed is None:
            return
        elif sparsity := table.table(_SPARSITY):
            try:
                tensor.data = encodings.sparse_data(sparsity, source, cast("tuple[int, ...]", tensor.shape), dtype)
            except LimitError:
                raise
            except ModelError as error:
                self._problems.add("sparsity", "error", "damaged-file", str(error))
        elif source.size < needed:
            message = f"{table.what} holds {source.size:,} bytes, too few for {format_shape(tensor.shape)} of {dtype}"
            details: Details = {"shape": tensor.shape, "value": source.size, "minimum": needed, "unit": "bytes"}
            self._problems.add("size", "error", "weight-shape", message, details)
        else:
            tensor.data = RawData(source if source.size == needed else source.slice(0, needed), dtype)


def _dims(table: Table, slot: int) -> Shape:
    dims = table.numbers(slot, "i")
    if len(dims) > limits.RANK.most:
        limits.RANK.check(len(dims), table.place)
    return tuple(None if dim < 0 else dim for dim in dims) if dims and min(dims) < 0 else dims
