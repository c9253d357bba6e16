"""From a DLC's records to a model."""

from __future__ import annotations

from netloupe.catalog import Catalog, Operator
from netloupe.errors import ModelError
from netloupe.formats import Context
from netloupe.formats.dlc import v3, v4
from netloupe.formats.dlc.lower import SEMANTICS
from netloupe.formats.dlc.metadata import read_metadata
from netloupe.formats.dlc.records import Records
from netloupe.model import Finding, Model

_READERS = {3: v3.read_graphs, 4: v4.read_graphs}


def read(context: Context, catalog: Catalog) -> Model:
    records = Records(context)
    findings: list[Finding] = []
    metadata = read_metadata(records, findings)
    major, minor = records.graph.major, records.graph.minor
    if major not in _READERS:
        converter = f", from converter {metadata['converter version'][:40]}" if "converter version" in metadata else ""
        hint = "Convert the original model again with SNPE 1.35 or later." if major < 3 else "Is netloupe up to date?"
        raise ModelError(f"{context.name}: is a DLC v{major}.{minor}{converter}; only v3 and v4 can be read. {hint}")

    def find_operator(op: str) -> Operator | None:
        """Look up an operator. Built-in entries have the version in their names; a user's entry need not."""
        plain = catalog.get(op)
        return plain if plain and plain.name == op else catalog.get(f"{op}:v{major}")

    graphs = _READERS[major](records, find_operator, findings)
    if not graphs:
        raise ModelError(f"{context.name}: its model record holds no graph")
    return Model(
        "dlc",
        graphs[0],
        graphs=graphs,
        version=f"v{major}.{minor}",
        metadata=metadata,
        findings=findings,
        catalog=catalog,
        semantics=SEMANTICS,
    )
