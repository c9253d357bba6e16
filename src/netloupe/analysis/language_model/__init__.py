"""A language model's key-value cache, MACs and active parameters, from its graph or else from its metadata."""

from __future__ import annotations

from typing import TYPE_CHECKING

from netloupe.analysis.language_model.figures import LanguageModel

if TYPE_CHECKING:
    from netloupe.model import Model

__all__ = ["LanguageModel", "language_model_of"]


def language_model_of(model: Model, context: int | None = None) -> LanguageModel | None:
    """The figures for `context` tokens; `None` unless the model generates tokens one after the other."""
    if model.semantics is None and (model.settings or model.format == "gguf"):
        from netloupe.analysis.language_model.metadata import from_metadata

        return from_metadata(model, context)
    return None
