"""The extra results that many operators return only for training."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.model import Fact
from netloupe.ops import Builder, Layer, Slot


def with_training_results(layer: Layer, graph: Builder, results: Sequence[Slot], *further: Fact) -> Sequence[Slot]:
    """Append opaque results for training, but only if the model reads one of them. The layer is then inexact."""
    missing = layer.output_count - len(results)
    if missing <= 0:
        return results
    facts = [*further, *[Fact()] * missing][:missing]
    return [*results, *graph.opaque("the model reads a result that it has for training", layer.inputs(), *facts)]
