"""The last step of every classifier: the best class, and a score for each class."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.model import Details, Fact
from netloupe.ops import ArgReduce, Builder, Gather, OnnxOp, ShapeError, Slot
from netloupe.ops.compose import reshape
from netloupe.ops.dims import product, quotient


def classify(graph: Builder, scores: Slot, labels: Sequence[str] | Sequence[int]) -> tuple[Slot, Slot]:
    """The best label and the scores. Core ML returns a dictionary; here, each sample has a row in label order."""
    size = product(scores.known_shape)
    if not labels or (isinstance(size, int) and size % len(labels)):
        details: Details = {"value": len(labels), "expected": size, "unit": "values"}
        raise ShapeError(f"has {len(labels):,} class labels for {size} scores", details=details)
    samples = quotient(size, len(labels))
    scores = reshape(graph, scores, (len(labels),) if samples == 1 else (samples or -1, len(labels)))
    if isinstance(labels[0], str):  # in a `Constant`, a string would be a symbolic size
        listed = (("value_strings", tuple(labels)),)
        names = graph.add(OnnxOp("Constant", (Fact((len(labels),), "string"),), listed, since=12))
    else:
        names = graph.constant(labels, "int64")
    return graph.add(Gather(), names, graph.add(ArgReduce("max", -1), scores)), scores
