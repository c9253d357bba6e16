"""The requests that list, open and resize models."""

from __future__ import annotations

from typing import Literal

from netloupe.viewer.protocol.common import Address, Message


class GraphEntry(Message):
    name: str
    nodes: int
    parent: int | None
    """The graph with the layer whose body this is."""
    holder: str
    """That layer's name and its name for this body; empty for a top-level graph."""


class ModelEntry(Message):
    id: str
    name: str
    qualifier: str
    """What tells it from other open models of the same name, such as its folder."""
    state: Literal["loading", "ready", "error"]
    error: str | None
    """Why it did not open or, if it is ready, why its file could not be read again."""
    failed_at: float | None
    """When that was, in seconds since 1970."""
    format: str | None
    graphs: list[GraphEntry]
    """A graph's id is its index here."""
    main: int
    revision: int
    """Grows whenever the model is read again."""


class Listing(Message):
    models: list[ModelEntry]
    watching: bool
    overlay: str | None
    """The name of the overlay file that the viewer was started with."""


class RemoteFile(Address):
    address: str


class Batch(Address):
    """Uploaded files. A weight file among them is offered first to the model that the request names."""

    batch: str


class Opened(Message):
    models: list[str]
    """Those that were opened or got their weights."""
    notes: list[str]
    errors: list[str]


class InputSizes(Address):
    """The answer lists the errors that these sizes cause. If there are any, they are applied only with `force`."""

    inputs: dict[str, list[int | str | None]]
    dims: dict[str, int] | None = None
    """Numbers for free sizes, in place of all that were given before. Without it, those stay."""
    force: bool = False


class Selection(Address):
    node: int | None


class SelectedLayer(Message):
    graph: int
    node: int
