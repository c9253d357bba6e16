"""Shapes, weights and cost by operator family. The functions in these modules know no format."""

from netloupe.rules.protocol import Outcome, Rule, Semantics, ShapeError, Traits, UnknownShapeError

__all__ = ["Outcome", "Rule", "Semantics", "ShapeError", "Traits", "UnknownShapeError"]
