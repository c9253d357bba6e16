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
        """The variant of the format, in words, such as "V1, binary"."""
        self.graph = graph
        self.graphs = list(graphs) if graph in graphs else [graph, *graphs]
        """All graphs: phases, signatures, functions and the bodies of layers."""
        self.metadata = dict(metadata or {})
        self.settings: Mapping[str, str] = {}
        """For a file of weights alone: the part of `metadata`, from config.json, that affects what the
        model computes.
        """
        self.findings = list(findings)
        """The problems found while reading the file. `netloupe.check` looks for many more."""
        self.catalog = catalog
        self.semantics = semantics
        """A `netloupe.rules.Semantics`; `None` for a file of weights alone."""
        self.dims: dict[str, int] = {}
        """The numbers that the user has given for symbolic sizes, keyed by the sizes' names in the file."""
        self.name = ""
        """The name of the model's file, or of its folder if the model is a folder."""
        self.files: list[Path] = []
        """The local files that the model is read from."""
        self.source: Source | None = None
        """The bytes of the model's file, which may be local, remote or in memory."""
        self.weight_source: Source | None = None
        """The weight file that the user named, or else the first companion that the reader found."""
        self.folder: Folder | None = None
        """The folder in which companion files, such as weights, are looked for."""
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
        """The number of elements in the main graph's weights; `None` if it is unknown for a layer of a known type."""
        if any(node.operator and node.parameters is None for node in self.graph.nodes):
            return None
        return sum(tensor.size or 0 for tensor in self.graph.weights)

    @property
    def macs(self) -> int | None:
        """The main graph's MACs; `None` if they are unknown for a layer of a known type, or for weights alone."""
        if self.semantics is None or any(node.operator and node.macs is None for node in self.graph.nodes):
            return None
        return sum(node.macs or 0 for node in self.graph.nodes)

    @property
    def uncounted(self) -> list[Node]:
        """The layers that the totals leave out, in whole or in part."""
        return self.graph.uncounted if self.semantics else self.graph.with_unknown_weights
