"""A graph as JSON: layers, values and weights with their shapes and costs. docs/export.schema.json defines it."""

from __future__ import annotations

import io
import json
import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, Generic, TypeVar

from netloupe import limits
from netloupe.analysis.cost import layer_cost, sum_costs
from netloupe.analysis.figures import Sum
from netloupe.model import Graph, Model, Node, Quantization, Tensor, Value
from netloupe.render.export.job import Job

VERSION = 1

Record = dict[str, Any]
T = TypeVar("T", bound=Hashable)

_ENCODER = json.JSONEncoder(allow_nan=False, separators=(",", ":"))


class _Numbers(dict[T, int], Generic[T]):
    """Numbers things in the order in which they are first asked for."""

    def __missing__(self, key: T) -> int:
        self[key] = len(self)
        return self[key]


class _Streamed(Record):
    """A record that holds iterators."""


def to_json(job: Job) -> bytes:
    """All of a model's graphs as JSON, the job's graph first. For a part, only that part and its subgraphs."""
    model, graph, part, overlay = job.model, job.graph, job.part, job.overlay
    writer = _Writer(model)
    graphs = [graph] if part is not None else [graph, *(other for other in model.graphs if other is not graph)]
    writer.graphs.update((each, number) for number, each in enumerate(graphs))
    nodes = graph.nodes if part is None else [graph.nodes[index] for index in sorted(part)]
    extra = {}
    if overlay:
        extra["overlay"] = {
            "title": overlay.title,
            "unit": overlay.unit,
            "numbers": _plain([overlay.numbers[node.index] for node in nodes]),
        }
    document = {
        "version": VERSION,
        "name": model.name,
        "format": model.format,
        "format_version": model.version,
        "metadata": model.metadata,
        "graphs": writer.graph_records(graph, nodes, extra),
        "values": _lazy_records(writer.value, writer.values),
        "weights": _lazy_records(_tensor, writer.weights),
    }
    file = io.BytesIO()
    for piece in _pieces(_Streamed(document)):
        limits.JSON_BYTES.check(file.tell() + len(piece), model.name)
        file.write(piece.encode("ascii"))
    file.write(b"\n")
    return file.getvalue()


def _lazy_records(record: Callable[[T], Record], numbered: _Numbers[T]) -> Iterator[Record]:
    """The records of `numbered`, made lazily, since it is filled while the earlier parts of the file are written."""
    yield from map(record, numbered)


def _pieces(value: Any) -> Iterator[str]:
    """JSON text in pieces. An iterator is written as a list, item by item, so a large graph is never all in memory."""
    if isinstance(value, Iterator):
        yield "["
        for index, item in enumerate(value):
            yield "," if index else ""
            yield from _pieces(item)
        yield "]"
    elif isinstance(value, _Streamed):
        for index, (key, item) in enumerate(value.items()):
            yield f'{"," if index else "{"}"{key}":'
            yield from _pieces(item)
        yield "}"
    else:
        yield _ENCODER.encode(value)


class _Writer:
    def __init__(self, model: Model) -> None:
        self._computes = model.semantics is not None
        self.graphs: _Numbers[Graph] = _Numbers()
        self.values: _Numbers[Value] = _Numbers()
        self.weights: _Numbers[Tensor] = _Numbers()

    def graph_records(self, first: Graph, nodes: Sequence[Node], extra: Record) -> Iterator[_Streamed]:
        yield _Streamed(self._graph(first, nodes) | extra)
        done = 1
        while waiting := list(self.graphs)[done:]:
            yield from (_Streamed(self._graph(each, each.nodes)) for each in waiting)
            done += len(waiting)

    def _graph(self, graph: Graph, nodes: Sequence[Node]) -> Record:
        is_whole = len(nodes) == len(graph.nodes)
        inputs, outputs = (graph.inputs, graph.outputs) if is_whole else _borders(graph, nodes)
        loose = graph.loose_weights if is_whole else ()
        costs = sum_costs(nodes, loose)
        return {
            "name": graph.name,
            "inputs": self._ports(inputs),
            "outputs": self._ports(outputs),
            "parameters": _total(costs.parameters),
            "macs": _total(costs.macs) if self._computes else None,
            "nodes": map(self._node, nodes),
            "loose_weights": (self.weights[tensor] for tensor in loose),
        }

    def _ports(self, values: Sequence[Value]) -> list[int | None]:
        return [None if value.absent else self.values[value] for value in values]

    def _node(self, node: Node) -> Record:
        return {
            "index": node.index,
            "name": node.name,
            "op": node.op,
            "kind": node.kind,
            "activation": node.activation,
            "in_place": node.in_place,
            "scope": node.scope,
            "attributes": _plain(node.attributes),
            "inputs": self._ports(node.inputs),
            "outputs": self._ports(node.outputs),
            "weights": [self.weights[tensor] for tensor in node.weights],
            "subgraphs": {name: self.graphs[body] for name, body in node.subgraphs.items()},
            **layer_cost(node)._asdict(),
        }

    def value(self, value: Value) -> Record:
        return {
            "name": value.name,
            "shape": value.shape,
            "axes": value.axes or None,
            "dtype": value.dtype,
            "origin": value.origin,
            "unknown": str(value.unknown) if value.unknown else None,
            "quantization": _quantization(value.quantization),
            "weight": None if value.constant is None else self.weights[value.constant],
        }


def _borders(graph: Graph, nodes: Sequence[Node]) -> tuple[list[Value], list[Value]]:
    """The values that enter and leave a part."""
    inside, inputs, outputs = set(nodes), set(graph.inputs), set(graph.outputs)
    written = [value for node in nodes for value in node.outputs]
    read = [value for node in nodes for value in node.inputs if value.constant is None and not value.absent]
    entering = [value for value in written if value in inputs] + [v for v in read if v.producer not in inside]
    leaving = [value for value in written if value in outputs or not inside.issuperset(value.consumers)]
    return list(dict.fromkeys(entering)), leaving


def _total(total: Sum) -> Record:
    return {"value": total.value, "complete": total.is_complete}


def _tensor(tensor: Tensor) -> Record:
    return {
        "name": tensor.name,
        "role": tensor.role,
        "shape": tensor.shape,
        "dtype": tensor.dtype,
        "bytes": tensor.nbytes,
        "has_data": tensor.has_data,
        "quantization": _quantization(tensor.quantization),
    }


def _quantization(quantization: Quantization | None) -> Record | None:
    """A quantisation's record. Block-wise scales are left out, since they are as bulky as the weights."""
    if quantization is None:
        return None
    is_brief = not quantization.block_size
    return {
        "scheme": quantization.scheme,
        "bits": quantization.bits,
        "signed": quantization.signed,
        "axis": quantization.axis,
        "block_size": quantization.block_size,
        "scale": [_plain(float(scale)) for scale in quantization.scale] if is_brief else None,
        "zero_point": [_plain(float(zero)) for zero in quantization.zero_point] if is_brief else None,
    }


def _plain(value: Any) -> Any:
    """An attribute's value for JSON. Infinity, which strict JSON lacks but a Clip's bound needs, becomes a string."""
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    if isinstance(value, Tensor):
        return {"tensor": _tensor(value)}
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value if value is None or isinstance(value, str | int | float) else str(value)
