"""The requests that list, open and resize models."""

from __future__ import annotations

from typing import Literal

from netloupe.viewer.protocol.common import Address, Message


class GraphEntry(Message):
    name: str
    nodes: int
    parent: int | None
    """For a subgraph, the id of the graph that contains its layer."""
    holder: str
    """For a subgraph, the name of its layer and that layer's name for it. Empty for a top-level graph."""


class ModelEntry(Message):
    id: str
    name: str
    qualifier: str
    """Text that distinguishes the model from other open models of the same name, such as its folder."""
    state: Literal["loading", "ready", "error"]
    error: str | None
    """Why the model did not open or, if it is ready, why reloading it failed."""
    failed_at: float | None
    """The time of that failure, in seconds since 1970."""
    format: str | None
    graphs: list[GraphEntry]
    """A graph's id is its index here."""
    main: int
    revision: int
    """Increases whenever the model is reloaded."""


class Listing(Message):
    models: list[ModelEntry]
    watching: bool
    overlay: str | None
    """The name of the overlay file that the viewer was started with."""


class RemoteFile(Address):
    address: str


class Batch(Address):
    """A batch of uploaded files. A weight file among them is tried first on the model that the request names."""

    batch: str


class Opened(Message):
    models: list[str]
    """The ids of the models that were opened or were given weights."""
    notes: list[str]
    errors: list[str]


class InputSizes(Address):
    """The answer lists the errors that these sizes cause. If there are any, they are applied only with `force`."""

    inputs: dict[str, list[int | str | None]]
    dims: dict[str, int] | None = None
    """Values for symbolic sizes, which replace all earlier ones. If it is omitted, the earlier ones are kept."""
    force: bool = False


class Selection(Address):
    node: int | None


class SelectedLayer(Message):
    graph: int
    node: int
