"""Operators, and versions of them, for which LiteRT has no kernel."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from netloupe.catalog import Catalog
from netloupe.formats.tflite.catalog import CUSTOM, OperatorExtra, builtin_code
from netloupe.formats.tflite.checks.fault import Fault
from netloupe.model import Node
from netloupe.wire.flatbuffers import Table


def version_faults(
    root: Table, catalog: Catalog, nodes: Mapping[int, Sequence[Node]]
) -> Iterator[tuple[Fault, list[Node]]]:
    """Each operator code that LiteRT can't resolve, with the `nodes` that use it. LiteRT looks up unused codes too."""
    faults = {
        index: fault
        for index, opcode in enumerate(root.tables(1, "operator code"))
        if (fault := _fault(opcode, catalog))
    }
    if not faults:
        return
    users: dict[int, list[Node]] = {}
    subgraphs = root.tables(2, "subgraph")
    for index, layers in nodes.items():
        for table, node in zip(subgraphs[index].tables(3, "operator"), layers, strict=True):
            users.setdefault(table.scalar(0, "I"), []).append(node)
    for index, fault in faults.items():
        yield fault, users.get(index, [])


def _fault(opcode: Table, catalog: Catalog) -> Fault | None:
    code, version = builtin_code(opcode), opcode.scalar(2, "i", 1)
    operator = None if code == CUSTOM else catalog.by_id(code)
    if operator is None:
        return None
    versions = OperatorExtra.of(operator).versions
    if versions is None:
        remedy = "Convert the model to TFLite's own operators."
        return Fault(
            "opset-mismatch", f"LiteRT has no kernel for {operator.name}", remedy, None, {"value": operator.name}
        )
    first, last = versions
    if first <= version <= last:
        return None
    known = f"version {first}" if first == last else f"versions {first} to {last}"
    cause = f"the file asks for version {version} of {operator.name}, but LiteRT 2.4 has only {known}"
    remedy = "Convert the model with a converter of the runtime's release."
    return Fault("opset-mismatch", cause, remedy, None, {"value": version, "minimum": first, "limit": last})
