"""Dispatches a request to its handler."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from netloupe.errors import ModelError, printable, within_memory
from netloupe.viewer.handlers.call import Call
from netloupe.viewer.protocol import REQUESTS
from netloupe.viewer.replies import RequestError
from netloupe.viewer.workspace import Workspace

Handler = Callable[[Call[Any]], object]

# Handlers are named, not imported, so that the first picture waits only for the modules that it needs.
HANDLERS: Mapping[str, str] = {
    "models": "models.listing",
    "close": "models.close",
    "inputs": "models.inputs",
    "open": "opening.open_address",
    "open-batch": "opening.open_batch",
    "example": "opening.open_example",
    "scene": "scene.scene",
    "structure": "structure.structure",
    "summary": "summary.summary",
    "layers": "lists.layers",
    "weights": "lists.weights",
    "receptive-fields": "lists.receptive",
    "index": "search.index",
    "findings": "findings.findings",
    "weight-findings": "findings.weight_findings",
    "overlay": "overlays.overlay",
    "overlay-file": "overlays.overlay_file",
    "targets": "targets.targets",
    "target": "targets.target",
    "node": "parts.node",
    "value": "parts.value",
    "operator": "operators.operator",
    "group": "groups.group",
    "blocks": "groups.blocks",
    "tensor": "tensors.tensor",
    "statistics": "tensors.statistics",
    "tensor-values": "tensors.values",
    "tensor-slice": "tensors.heat_map",
    "tensor-file": "tensors.file",
    "comparison": "comparison.overview",
    "match": "comparison.match",
}


def handler_of(name: str) -> Handler:
    if name not in HANDLERS:
        raise RequestError(f"there is no request named {printable(name)}")
    module, _, function = HANDLERS[name].partition(".")
    handler: Handler = getattr(importlib.import_module(f"{__package__}.{module}"), function)
    return handler


def answer(workspace: Workspace, name: str, params: Mapping[str, Any], handler: Handler | None = None) -> Any:
    """Validate a request and run its handler, or `handler` if one is given. Raises `RequestError`."""
    handle = handler or handler_of(name)
    try:
        call = Call(workspace, msgspec.convert(params, REQUESTS[name].params))
    except msgspec.ValidationError as error:
        raise RequestError(f"bad request: {error}") from None
    try:
        return within_memory(lambda: handle(call), "This request")
    except ModelError as error:
        raise RequestError(workspace.in_users_words(str(error))) from None
