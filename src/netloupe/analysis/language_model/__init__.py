"""A language model's key-value cache, MACs and active parameters, from its graph or else from its metadata."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from netloupe.analysis.language_model.figures import LanguageModel
    from netloupe.model import Model

_ATTENDING = frozenset(("attention", "softmax"))
_LOOKING_UP = frozenset(("embedding", "gather"))


def language_model_of(model: Model, context: int | None = None) -> LanguageModel | None:
    """The figures for `context` tokens; `None` unless the model generates tokens one after the other."""
    if model.semantics is None:
        if not model.settings and model.format != "gguf":
            return None
        from netloupe.analysis.language_model.metadata import from_metadata

        return from_metadata(model, context)
    if not _may_decode(model):
        return None
    from netloupe.analysis.language_model.graph import from_graph

    return from_graph(model, context)


def _may_decode(model: Model) -> bool:
    """A quick look, which spares most other models all further work: attention, and a cache or an embedding."""
    kinds = {node.kind for graph in model.graphs for node in {node.op: node for node in graph.nodes}.values()}
    if kinds.isdisjoint(_ATTENDING):
        return False
    shapes = [value.stored_shape for value in model.graph.inputs]
    takes_cache = len(shapes) > 1 and any(shape is None or len(shape) >= 3 for shape in shapes)
    return takes_cache or "read_variable" in kinds or not kinds.isdisjoint(_LOOKING_UP)
