"""Look inside neural-network model files: their graph, shapes, costs and faults."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

__version__ = "1.0.0"

if TYPE_CHECKING:
    from netloupe.accuracy import diff
    from netloupe.analysis.check import check
    from netloupe.analysis.diff import Change, Diff, Match
    from netloupe.analysis.table import to_pandas
    from netloupe.errors import ModelError
    from netloupe.loading import load
    from netloupe.model import Finding, Graph, Model, Node, Quantization, Tensor, Value
    from netloupe.running import run
    from netloupe.viewer.exporting import export
    from netloupe.viewer.serving import serve, start, status, stop, wait, widget
    from netloupe.viewer.showing import view

# Each name is imported on first use, so that the command starts quickly.
_MODULE_OF = {
    "Change": "analysis.diff",
    "Diff": "analysis.diff",
    "Match": "analysis.diff",
    "diff": "accuracy",
    "Finding": "model",
    "Graph": "model",
    "Model": "model",
    "ModelError": "errors",
    "Node": "model",
    "Quantization": "model",
    "Tensor": "model",
    "Value": "model",
    "check": "analysis.check",
    "export": "viewer.exporting",
    "load": "loading",
    "run": "running",
    "to_pandas": "analysis.table",
    "view": "viewer.showing",
    "serve": "viewer.serving",
    "start": "viewer.serving",
    "status": "viewer.serving",
    "stop": "viewer.serving",
    "wait": "viewer.serving",
    "widget": "viewer.serving",
}

__all__ = [
    "Change",
    "Diff",
    "Finding",
    "Graph",
    "Match",
    "Model",
    "ModelError",
    "Node",
    "Quantization",
    "Tensor",
    "Value",
    "check",
    "diff",
    "export",
    "load",
    "run",
    "serve",
    "start",
    "status",
    "stop",
    "to_pandas",
    "view",
    "wait",
    "widget",
]


def __getattr__(name: str) -> object:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'netloupe' has no attribute {name!r}")
    return getattr(importlib.import_module(f"netloupe.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
