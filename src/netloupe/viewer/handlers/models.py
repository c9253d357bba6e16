"""The requests that list, close and resize the open models."""

from __future__ import annotations

import gc

from netloupe.advice import without_options
from netloupe.errors import printable
from netloupe.model import Graph
from netloupe.viewer.handlers.call import Call
from netloupe.viewer.open_graph import Revision
from netloupe.viewer.open_model import OpenModel
from netloupe.viewer.protocol.common import Address
from netloupe.viewer.protocol.models import GraphEntry, InputSizes, Listing, ModelEntry
from netloupe.viewer.workspace import Workspace

_MAX_ERRORS = 3


def listing(call: Call[Address]) -> Listing:
    workspace = call.workspace
    entries = [model_entry(workspace, opened, opened.revision) for opened in workspace.models]
    return Listing(entries, workspace.watch, workspace.overlay.name if workspace.overlay else None)


def model_entry(workspace: Workspace, opened: OpenModel, revision: Revision | None) -> ModelEntry:
    failure = opened.failure
    return ModelEntry(
        id=opened.id,
        name=opened.name,
        qualifier=_qualifier(opened, [each for each in workspace.models if each.name == opened.name]),
        state="ready" if revision else "error" if failure else "loading",
        error=workspace.in_users_words(failure.message) if failure else None,
        failed_at=failure.time if failure else None,
        format=revision.model.format if revision else None,
        graphs=revision.results.get("graph entries", lambda: _graph_entries(revision)) if revision else [],
        main=revision.graph().id if revision else 0,
        revision=revision.number if revision else 0,
    )


def _qualifier(opened: OpenModel, same_named: list[OpenModel]) -> str:
    """The fewest folders, innermost last, that distinguish files with the same name; or else a number."""
    others = [each.folders for each in same_named if each is not opened]
    if not others or opened not in same_named:
        return ""
    for depth in range(1, len(opened.folders) + 1):
        if all(folders[-depth:] != opened.folders[-depth:] for folders in others):
            return "/".join(opened.folders[-depth:]).replace("//", "/")
    return str(same_named.index(opened) + 1)


def _graph_entries(revision: Revision) -> list[GraphEntry]:
    def entry(graph: Graph) -> GraphEntry:
        layer = graph.parent
        if not layer or not layer.graph:
            return GraphEntry(graph.name, len(graph.nodes), None, "")
        role = next((name for name, body in layer.subgraphs.items() if body is graph), "")
        return GraphEntry(graph.name, len(graph.nodes), revision.graph_ids.get(layer.graph), f"{layer.name}.{role}")

    return [entry(graph) for graph in revision.model.graphs]


def close(call: Call[Address]) -> None:
    call.workspace.remove(call.open_model)
    gc.collect()  # a graph is full of reference cycles


def inputs(call: Call[InputSizes]) -> list[str]:
    errors = call.open_model.resize(call.params.inputs, call.params.dims, force=call.params.force)
    lines = [
        printable(f"{each.node.name or each.node.op}: {each.message}" if each.node else each.message) for each in errors
    ]
    more = [f"and {len(lines) - _MAX_ERRORS:,} more"] if len(lines) > _MAX_ERRORS else []
    return [*map(without_options, lines[:_MAX_ERRORS]), *more]
