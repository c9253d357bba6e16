"""A language model's key-value cache, MACs and active parameters, from its graph or else from its metadata."""

from __future__ import annotations

from typing import TYPE_CHECKING

from netloupe.analysis.language_model.candidates import may_decode

if TYPE_CHECKING:
    from netloupe.analysis.language_model.figures import LanguageModel
    from netloupe.model import Model


def language_model_of(model: Model, context: int | None = None) -> LanguageModel | None:
    """The figures for `context` tokens; `None` unless the model generates tokens one after the other."""
    if model.semantics is None:
        if not model.settings and model.format != "gguf":
            return None
        from netloupe.analysis.language_model.metadata import from_metadata

        return from_metadata(model, context)
    if not may_decode(model):
        return None
    from netloupe.analysis.language_model.graph import from_graph

    return from_graph(model, context)
