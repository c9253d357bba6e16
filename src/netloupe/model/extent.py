"""Checking a newly read model against the size limits within which it can be analysed, drawn and exported."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from netloupe import limits
from netloupe.model.finding import Finding
from netloupe.model.text import list_some

if TYPE_CHECKING:
    from netloupe.model.model import Model
    from netloupe.model.node import Node
    from netloupe.model.tensor import Tensor

_LONG_NAME = 256


def check_extent(model: Model, file_bytes: int) -> None:
    """Raise LimitError if the model is too large. `file_bytes` is the total size of the files that it was read from."""
    limits.LAYERS.check(sum(len(graph.nodes) for graph in model.graphs), model.name)
    limits.GRAPHS.check(len(model.graphs), model.name)
    findings = Counter(finding.node for finding in model.findings)
    tensors: list[Tensor] = []
    bound = _bound_on_port_names(model)
    ports, name_text, longest_op = 0, bound, 0
    for graph in model.graphs:
        for value in (*graph.inputs, *graph.outputs):
            ports += 1
            name_text += len(value.name)
        for node in graph.nodes:  # a single pass, since a large graph does not fit in the CPU's cache
            ports += len(node.inputs) + len(node.outputs)
            if not bound:
                for value in node.inputs:
                    name_text += len(value.name)
                for value in node.outputs:
                    name_text += len(value.name)
            if node.scope:
                name_text += sum(map(len, node.scope))
            if node.stored_weights:
                tensors += node.stored_weights
            own_text = len(node.name) + len(node.op)
            name_text += own_text
            if own_text > _LONG_NAME:
                name_text += (own_text - _LONG_NAME) * _mentions(node, findings[node])
                longest_op = max(longest_op, len(node.op))
    tensors += [tensor for graph in model.graphs for tensor in graph.loose_weights]
    limits.PORTS.check(ports, model.name)
    limits.TENSORS.check(len(tensors), model.name)
    limits.NAME_TEXT.check(name_text + sum([len(tensor.name) for tensor in tensors]), model.name)
    limits.NAME_LENGTH.check(longest_op, f"{model.name}: the type of a layer")
    with_values = dict.fromkeys([tensor for tensor in tensors if tensor.data is not None])
    model.findings += _drop_surplus_values(with_values, file_bytes)


def _bound_on_port_names(model: Model) -> int:
    """An upper bound on the total length of port names, if one well below the limit is known without
    counting; else 0.
    """
    size = model.source.size if model.source and model.semantics and model.semantics.spells_out_names else 0
    return size if size < limits.NAME_TEXT.most // 4 else 0


def _mentions(node: Node, findings: int) -> int:
    """How often a layer's name and type may be repeated: once for each finding, port, attribute and weight."""
    return findings + len(node.inputs) + len(node.outputs) + len(node.attributes) + len(node.stored_weights or ())


def _drop_surplus_values(tensors: Iterable[Tensor], file_bytes: int) -> Iterator[Finding]:
    """Drop the data of weights that are too large for the files. Sparse or overlapping ones could take
    forever to read.
    """
    left, dropped = limits.SURPLUS_VALUES.most + limits.VALUES_PER_BYTE.most * file_bytes, []
    for tensor in tensors:
        if tensor.data is not None:
            size = max(tensor.size or 0, tensor.data.nbytes)
            if size <= left:
                left -= size
            else:
                tensor.data = None
                dropped.append(tensor.name)
    if dropped:
        message = f"the weights go beyond {limits.VALUES_PER_BYTE}, so {list_some(dropped)} can't be read"
        yield Finding("warning", "weights-missing", message)
