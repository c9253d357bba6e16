"""An ONNX model whose large tensors are read only while they are written."""

from __future__ import annotations

import functools
import math
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import onnx_ir as ir
from onnx import GraphProto, ModelProto, NodeProto, TensorProto

from netloupe.storage import Source

PIECE_BYTES = 2**24
_MAX_INLINE_BYTES = 1024
_MAX_INLINE_INDEX_BYTES = 2**19
_MARK = "#"
"""ONNX's checker does not look for the file of a tensor whose location begins with this."""


class Contents(NamedTuple):
    """The `raw_data` of one tensor."""

    nbytes: int
    pieces: Callable[[], Iterator[bytes]]
    """Yields the data in chunks. All but the last have `PIECE_BYTES` bytes."""

    @staticmethod
    def of_source(source: Source) -> Contents:
        starts = range(0, source.size, PIECE_BYTES)
        return Contents(source.size, lambda: (source.read(at, min(PIECE_BYTES, source.size - at)) for at in starts))


class DeferredModel:
    """An ONNX model whose large tensors are not yet read. In `proto`, each is external data at a made-up location."""

    def __init__(self, proto: ModelProto) -> None:
        self.proto = proto
        self._contents: dict[str, Contents] = {}

    @staticmethod
    def of(model: ir.Model) -> DeferredModel:
        deferred = DeferredModel(ModelProto())
        for value in model.graph.initializers.values():
            tensor = value.const_value
            assert tensor is not None
            if tensor.dtype == ir.DataType.STRING:
                value.const_value = ir.StringTensor(tensor.numpy(), name=value.name)
            elif _stays_inline(tensor.dtype, tensor.nbytes):
                value.const_value = ir.Tensor(tensor.numpy(), tensor.dtype, name=value.name)
            else:
                location = deferred._locate(Contents(tensor.nbytes, functools.partial(_pieces_of, tensor)))
                name, shape = value.name or "", ir.Shape(tensor.shape.numpy())
                value.const_value = ir.ExternalTensor(location, None, None, tensor.dtype, shape=shape, name=name)
        ir.serde.serialize_model_into(deferred.proto, model)
        return deferred

    def fill(self, tensor: TensorProto, contents: Contents) -> None:
        """Give a tensor of `proto` its contents: inline if it is small, and otherwise deferred."""
        if _stays_inline(tensor.data_type, contents.nbytes):
            embed(tensor, contents)
        else:
            refer(tensor, location=self._locate(contents))

    def _locate(self, contents: Contents) -> str:
        location = f"{_MARK}{len(self._contents)}"
        self._contents[location] = contents
        return location

    def large(self, tensors: Iterable[TensorProto]) -> list[tuple[TensorProto, Contents]]:
        return [(t, self._contents[t.external_data[0].value]) for t in tensors if is_external(t)]

    @property
    def large_bytes(self) -> int:
        return sum(contents.nbytes for contents in self._contents.values())


def is_external(tensor: TensorProto) -> bool:
    return bool(tensor.data_location == TensorProto.EXTERNAL)


def forget_location(tensor: TensorProto) -> None:
    tensor.ClearField("external_data")
    tensor.ClearField("data_location")


def embed(tensor: TensorProto, contents: Contents) -> None:
    forget_location(tensor)
    tensor.raw_data = b"".join(contents.pieces())


def refer(tensor: TensorProto, **entries: object) -> None:
    forget_location(tensor)
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))


def raw_size(tensor: TensorProto) -> int:
    """The size of a tensor's `raw_data` in bytes; 0 for an element type that has no fixed size."""
    try:
        return -(-math.prod(tensor.dims) * ir.DataType(tensor.data_type).bitwidth // 8)
    except (TypeError, ValueError):
        return 0


def all_nodes(model: ModelProto) -> list[NodeProto]:
    """All nodes of the model, including those of subgraphs and functions."""
    return with_inner_nodes([*model.graph.node, *(node for function in model.functions for node in function.node)])


def with_inner_nodes(nodes: Iterable[NodeProto]) -> list[NodeProto]:
    found = list(nodes)
    for node in found:
        for graph in subgraphs(node):
            found += graph.node
    return found


def subgraphs(node: NodeProto) -> Iterator[GraphProto]:
    for attribute in node.attribute:
        if attribute.HasField("g"):
            yield attribute.g
        yield from attribute.graphs


def inner_tensors(model: ModelProto) -> Iterator[TensorProto]:
    """All tensors of the model except the dense initializers of the main graph."""
    nodes = all_nodes(model)
    graphs = [graph for node in nodes for graph in subgraphs(node)]
    sparse = [tensor for graph in (model.graph, *graphs) for tensor in graph.sparse_initializer]
    yield from (tensor for graph in graphs for tensor in graph.initializer)
    defaults = (attribute for function in model.functions for attribute in function.attribute_proto)
    for attribute in (*defaults, *(attribute for node in nodes for attribute in node.attribute)):
        if attribute.HasField("t"):
            yield attribute.t
        if attribute.HasField("sparse_tensor"):
            sparse.append(attribute.sparse_tensor)
        yield from attribute.tensors
        sparse += attribute.sparse_tensors
    yield from (part for tensor in sparse for part in (tensor.values, tensor.indices))


def _stays_inline(dtype: int, nbytes: int) -> bool:
    """Whether a tensor is small enough to embed. ONNX's shape inference reads such tensors, but no external data."""
    return nbytes <= (_MAX_INLINE_INDEX_BYTES if dtype == TensorProto.INT64 else _MAX_INLINE_BYTES)


def _pieces_of(tensor: ir.TensorProtocol) -> Iterator[bytes]:
    is_laid_out = tensor.dtype.bitwidth >= 8 and sys.byteorder == "little"
    flat = tensor.numpy().reshape(-1).view(np.uint8) if is_laid_out else np.frombuffer(tensor.tobytes(), np.uint8)
    for start in range(0, flat.size, PIECE_BYTES):
        yield flat[start : start + PIECE_BYTES].tobytes()
