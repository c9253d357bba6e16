"""Canonical forms for operations that can be written in several ways, so that equal work gives equal vertices."""

from netloupe.analysis.diff.graph.forms import einsum, others, pointwise, products  # noqa: F401 (they register the forms)
from netloupe.analysis.diff.graph.forms.adding import add_operation

__all__ = ["add_operation"]
