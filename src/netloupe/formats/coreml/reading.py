"""What the readers of a network, a program and a classical model are given, and what they give back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from netloupe.catalog import Catalog
    from netloupe.formats import Context
    from netloupe.formats.coreml.features import Description
    from netloupe.model import Finding, Graph, Node, Tensor, Value
    from netloupe.storage import Source

_MODEL_PATH = "@model_path/"


class Stage(NamedTuple):
    """A model that is not a pipeline: the whole file, or one step of a pipeline."""

    description: Description
    inputs: Mapping[str, Value]
    """The stage's inputs by feature name: inputs of the graph, or outputs of earlier stages."""
    scope: tuple[str, ...] = ()
    """The stage's place in its pipelines."""


class Part(NamedTuple):
    """What a stage adds to the graph. The stages of a pipeline share one graph."""

    nodes: Sequence[Node]
    outputs: Mapping[str, Value]
    """The stage's outputs, by feature name."""
    inputs: Sequence[Value] = ()
    """Further inputs of the graph, which the description does not list."""
    bodies: Sequence[Graph] = ()
    """The subgraphs of its layers, at any depth."""
    loose_weights: Sequence[Tensor] = ()


class Reading:
    """What all stages and functions of one file share."""

    def __init__(self, context: Context, catalog: Catalog, name: str, folder: str = "") -> None:
        """`folder` is the path from the opened file to the `.mlmodel`: empty, or ending in a slash."""
        self.context = context
        self.catalog = catalog
        self.name = name
        """The name of the `.mlmodel`, for messages."""
        self.findings: list[Finding] = []
        self.metadata: dict[str, str] = {}
        self.shared: dict[Any, Any] = {}
        """Where a program's reader keeps the weights that its functions share."""
        self._folder = folder
        self._companions: dict[str, Source | None] = {}

    def companion(self, file_name: str) -> Source | None:
        """The file that a program names. A weight file that the user gave replaces the first one that is asked for."""
        if file_name not in self._companions:
            given = None if self._companions else self.context.weights
            path = self._folder + file_name.removeprefix(_MODEL_PATH)
            self._companions[file_name] = given or self.context.companion(path)
        return self._companions[file_name]
