"""What a handler of the page's requests receives and may return."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

if TYPE_CHECKING:
    from netloupe.model import Graph, Model
    from netloupe.viewer.opened import OpenGraph, OpenModel
    from netloupe.viewer.session import Session

T = TypeVar("T")


class RequestError(Exception):
    """A request that can't be met. The page shows the message."""


@dataclass(frozen=True)
class Download:
    """An answer that the page saves as a file."""

    name: str
    data: bytes
    media_type: str = "application/octet-stream"


class _Address(msgspec.Struct):
    model: str | None = None
    graph: int | None = None


class Call:
    """One request: its parameters, and the model and graph that they name."""

    def __init__(self, session: Session, params: dict[str, Any]) -> None:
        self.session = session
        self._params = params
        self._address = self.params(_Address)
        self._open_graph: OpenGraph | None = None

    def params(self, kind: type[T]) -> T:
        """The parameters as a `msgspec.Struct`, checked against its fields."""
        try:
            return msgspec.convert(self._params, kind)
        except msgspec.ValidationError as error:
            raise RequestError(f"bad request: {error}") from None

    @property
    def open_model(self) -> OpenModel:
        """The model that the request names, or else the first."""
        return self.session.find(self._address.model)

    @property
    def open_graph(self) -> OpenGraph:
        """The graph that the request names, or else the main one. Waits until it is read."""
        if self._open_graph is None:
            self._open_graph = self.open_model.graph(self._address.graph)
        return self._open_graph

    @property
    def model(self) -> Model:
        return self.open_graph.model

    @property
    def graph(self) -> Graph:
        return self.open_graph.graph


# Returns a Download, or anything that msgspec writes as JSON. Handlers run in several threads at once.
Handler = Callable[[Call], object]
