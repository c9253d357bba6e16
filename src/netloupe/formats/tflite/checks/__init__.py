"""What LiteRT refuses to load, prepare or run: element types, quantisation and operator versions.

Only `check` imports this. It reads the file's tables again, so that opening a model keeps nothing for it.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence

from netloupe.errors import LimitError, ModelError
from netloupe.formats.tflite.catalog import load_catalog
from netloupe.formats.tflite.checks.fault import Fault
from netloupe.formats.tflite.checks.kernels import KernelChooser
from netloupe.formats.tflite.checks.scales import Scales, is_reported_by_reader, loading_fault, read_scales
from netloupe.formats.tflite.checks.versions import version_faults
from netloupe.model import Finding, Graph, Node, Value
from netloupe.storage import Source
from netloupe.wire.flatbuffers import FlatBuffer

Subgraphs = Mapping[int, tuple[Graph, Sequence[Node], Sequence[Value]]]
"""Each subgraph by its index, with its layers and its tensors in the file's order."""


def refusals(
    source: Source, subgraphs: Subgraphs, graphs: Sequence[Graph], explained: Container[Node | None]
) -> list[Finding]:
    """Findings for these graphs, and for anything that stops the file from loading.

    `explained` layers have an error.
    """
    catalog, wanted = load_catalog(), set(graphs)
    nodes = {index: layers for index, (graph, layers, _) in subgraphs.items() if graph in wanted}
    try:
        root = FlatBuffer(source).root()
        missing = list(version_faults(root, catalog, nodes))
        scales = {
            value: read_scales(tensor)
            for index, table in enumerate(root.tables(2, "subgraph"))
            for value, tensor in zip(subgraphs[index][2], table.tables(0, "tensor"), strict=True)
        }
    except LimitError:
        raise
    except ModelError as error:
        return [Finding("error", "damaged-file", str(error))]
    findings = [fault.finding(next(iter(users), None), len(users[1:])) for fault, users in missing]
    unknown = {node for _, users in missing for node in users}
    layers = [node for graph in graphs for node in graph.nodes if node not in explained and node not in unknown]
    return findings + list(_grouped(_faults(layers, scales, KernelChooser(catalog, scales))))


def _faults(
    layers: Sequence[Node], scales: Mapping[Value, Scales], chooser: KernelChooser
) -> list[tuple[Node | None, Fault]]:
    """The faults of these layers. A tensor is blamed once, even if it breaks its producer and all its consumers."""
    blamed = {value for value, stated in scales.items() if is_reported_by_reader(value, stated)}
    found: list[tuple[Node | None, Fault]] = []
    checked = set(layers)
    for value, stated in scales.items():
        if value not in blamed and (fault := loading_fault(value, stated)):
            blamed.add(value)
            found.append((next((node for node in (value.producer, *value.consumers) if node in checked), None), fault))
    doubted: set[Value | None] = set()
    for node in layers:
        fault, values = chooser.fault(node), (*node.inputs, *node.outputs)
        if fault and blamed.isdisjoint(values) and (fault.is_error or doubted.isdisjoint(values)):
            found.append((node, fault))
            if fault.value:
                (blamed if fault.is_error else doubted).add(fault.value)
    return [(node, fault) for node, fault in found if fault.is_error or fault.value not in blamed]


def _grouped(faults: Iterable[tuple[Node | None, Fault]]) -> Iterator[Finding]:
    """Merge faults into findings. Layers of one type with the same fault and the same numbers share a finding."""
    groups: dict[object, list[tuple[Node | None, Fault]]] = {}
    for node, fault in faults:
        groups.setdefault((node and node.op, fault.code, fault.outcome, repr(fault.details)), []).append((node, fault))
    for (node, fault), *others in groups.values():
        yield fault.finding(node, len(others))
