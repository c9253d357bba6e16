"""What the handler of a request receives."""

from __future__ import annotations

from typing import Generic, TypeVar

from netloupe.model import Graph, Model
from netloupe.viewer.open_graph import OpenGraph
from netloupe.viewer.open_model import OpenModel
from netloupe.viewer.protocol.common import Address
from netloupe.viewer.replies import RequestError
from netloupe.viewer.workspace import Workspace

Params_co = TypeVar("Params_co", bound=Address, covariant=True)


class Call(Generic[Params_co]):
    """One request: its parameters, and the model and graph that they name."""

    def __init__(self, workspace: Workspace, params: Params_co) -> None:
        self.workspace = workspace
        self.params = params
        self._open_graph: OpenGraph | None = None

    @property
    def open_model(self) -> OpenModel:
        return self.workspace.find(self.params.model)

    @property
    def open_graph(self) -> OpenGraph:
        """The graph that the request is about. This waits until the model has been read."""
        if self._open_graph is None:
            revision = self.open_model.latest()
            if self.params.revision not in (None, revision.number):
                raise RequestError("The model has changed meanwhile. Try again.")
            self._open_graph = revision.graph(self.params.graph)
        return self._open_graph

    @property
    def model(self) -> Model:
        return self.open_graph.model

    @property
    def graph(self) -> Graph:
        return self.open_graph.graph
