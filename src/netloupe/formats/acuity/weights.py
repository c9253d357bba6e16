"""Giving layers their weights, whether the file stores them or the structure implies them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from netloupe import budget
from netloupe.catalog import Role, kinds
from netloupe.errors import ModelError
from netloupe.formats.acuity.data import WeightFile
from netloupe.formats.acuity.encodings import Encoding, UncodedData
from netloupe.model import Finding, Graph, Node, Tensor
from netloupe.model.dtypes import is_float
from netloupe.model.text import list_some, plural

_MAX_REPORTED = 10


def describe_weights(encodings: Mapping[str, Encoding], node: Node, weights: Sequence[Tensor]) -> None:
    """Give a layer's weights, stored or implied, their names, roles, axes and encodings."""
    catalogued = {weight.name: weight for weight in (node.operator.weights if node.operator else ())}
    for tensor in weights:
        tensor.name, shape = f"{node.name}:{tensor.label}", tensor.shape
        if known := catalogued.get(tensor.label):
            # In a grouped deconvolution, no axis runs over all output channels.
            is_grouped = node.kind == "deconvolution" and node.get("group_number") != 1
            tensor.role = known.role
            tensor.axes = known.axes if len(known.axes) == len(shape or ()) and not is_grouped else ""
        if node.kind == "constant":
            tensor.role = _role_of_constant(node, tensor.dtype)
        encoding = encodings.get(tensor.name)
        if encoding and (quantization := encoding.quantization):
            if shape and quantization.axis is not None:
                quantization = replace(quantization, axis=quantization.axis % len(shape))
            tensor.quantization = quantization
            if tensor.data and is_float(tensor.dtype):
                tensor.data = UncodedData(tensor.data)


def _role_of_constant(node: Node, dtype: str | None) -> Role:
    """A constant's role. An embedding table or a factor of a matrix product counts as a learned weight."""
    for value in node.outputs if is_float(dtype) else ():
        for reader in value.consumers:
            if reader.kind in ("matmul", "einsum") or (reader.kind == "gather" and reader.inputs[0] is value):
                return "weight"
            if reader.kind in kinds.PRODUCTS and reader.operator:
                ports = zip(reader.operator.inputs, reader.inputs, strict=False)
                return next((port.role for port, read in ports if read is value and port.role), "constant")
    return "constant"


def attach_weights(
    graphs: Sequence[Graph], file: WeightFile, encodings: Mapping[str, Encoding], findings: list[Finding]
) -> None:
    """Give the layers their stored weights. The main graph is first. Other layers keep their implied weights."""
    lacking: list[str] = []
    damage: list[Finding] = []
    used = 0
    try:
        tables = _tables(file)
    except ModelError as error:
        findings.append(Finding("warning", "weight-file-damaged", str(error)))
        return
    for graph in graphs:
        table = file.layers if graph is graphs[0] else tables.get(graph.name, {})
        for node in graph.nodes:
            try:
                arrays = file.arrays(table.get(node.name), node.name)
            except ModelError as error:
                damage.append(Finding("warning", "weight-file-damaged", str(error), node))
                continue
            if arrays:
                used += 1
                for label in arrays:
                    budget.spend_on_named(budget.TENSOR, f"{node.name}:{label}")
                node.stored_weights = [
                    Tensor(label, array.shape, array.dtype, array.data)
                    for label, array in sorted(arrays.items(), key=lambda item: _place_of(node, item[0]))
                ]
                describe_weights(encodings, node, node.stored_weights)
            elif node.operator and not all(weight.optional for weight in node.operator.weights):
                lacking.append(node.name)
    findings += damage[:_MAX_REPORTED]
    if lacking and not used and not damage:
        message = f"{file.name}: has weights for none of the layers. Is it another model's?"
        findings.append(Finding("error", "weight-file-mismatch", message))
    elif lacking:
        message = f"{file.name}: has no weights for {plural(len(lacking), 'layer')}: {list_some(lacking)}"
        findings.append(Finding("warning", "weights-missing", message, details={"count": len(lacking)}))


def _tables(file: WeightFile) -> dict[str, Mapping[str, Any]]:
    """The layers' entries by subnet, however deeply those nest."""
    tables: dict[str, Mapping[str, Any]] = {}
    waiting = [file.layers]
    while waiting:
        for name, entry in file.dictionary(waiting.pop().get("SubNets")).items():
            if name not in tables:
                tables[name] = file.dictionary(entry)
                waiting.append(tables[name])
    return tables


def _place_of(node: Node, label: str) -> int:
    names = [weight.name for weight in node.operator.weights] if node.operator else []
    return names.index(label) if label in names else len(names)
