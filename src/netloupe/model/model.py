"""An opened model file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from netloupe.errors import ModelError

if TYPE_CHECKING:
    from functools import partial
    from pathlib import Path

    from netloupe.catalog import Catalog
    from netloupe.model.facts import Conventions
    from netloupe.model.finding import Finding
    from netloupe.model.graph import Graph
    from netloupe.model.node import Node
    from netloupe.storage import Folder, Source


class Model:
    def __init__(
        self,
        format: str,
        graph: Graph,
        *,
        graphs: Sequence[Graph] = (),
        version: str = "",
        metadata: Mapping[str, str] | None = None,
        findings: Sequence[Finding] = (),
        catalog: Catalog | None = None,
        semantics: Conventions | None = None,
    ) -> None:
        self.format = format
        self.version = version
        """Which form of the format, in words: "V1, binary"."""
        self.graph = graph
        self.graphs = list(graphs) if graph in graphs else [graph, *graphs]
        """All graphs: phases, signatures, functions and the bodies of layers."""
        self.metadata = dict(metadata or {})
        self.settings: Mapping[str, str] = {}
        """The part of `metadata` that decides what is computed with bare weights, from a config.json."""
        self.findings = list(findings)
        """What reading has found. `netloupe.check` adds much more."""
        self.catalog = catalog
        self.semantics = semantics
        """A `netloupe.rules.Semantics`; `None` for a file of weights alone."""
        self.dims: dict[str, int] = {}
        """The numbers that the user has given for free sizes, by the file's names for them."""
        self.name = ""
        """The name of its file, or of the folder that it is."""
        self.files: list[Path] = []
        """The local files that it is read from."""
        self.source: Source | None = None
        """The bytes of its file, wherever they are."""
        self.weight_source: Source | None = None
        """The weight file that the user named, or else the first companion that the reader found."""
        self.folder: Folder | None = None
        """Where its companions are."""
        self.loader: partial[Model] | None = None
        """`load`, with the location and options that it was called with."""

    def reread(self, **options: Any) -> Model:
        """Open the same file again, with some options of `load` changed: `model.reread(inputs=...)`."""
        if self.loader is None:
            raise ModelError(f"{self.name}: was not opened by `load`, so it can't be read again")
        return self.loader(**options)

    def __repr__(self) -> str:
        return f"Model({self.name!r}, {self.format}, {len(self.graph.nodes)} nodes)"

    def _repr_html_(self) -> str:
        from netloupe.model.summary import summary_html

        return summary_html(self)

    @property
    def parameters(self) -> int | None:
        """The elements of the main graph's weights; `None` if a known operator's can't be worked out."""
        if any(node.operator and node.parameters is None for node in self.graph.nodes):
            return None
        return sum(tensor.size or 0 for tensor in self.graph.weights)

    @property
    def macs(self) -> int | None:
        """The main graph's MACs; `None` if a known operator's can't be worked out, or for weights alone."""
        if self.semantics is None or any(node.operator and node.macs is None for node in self.graph.nodes):
            return None
        return sum(node.macs or 0 for node in self.graph.nodes)

    @property
    def uncounted(self) -> list[Node]:
        """The layers that the totals leave out, in whole or in part."""
        return self.graph.uncounted if self.semantics else self.graph.with_unknown_weights
