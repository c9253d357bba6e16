"""What Keras's layers and functions compute, under the rule names that the catalogue uses."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from netloupe.formats.keras.describing import TRAINING_SETTINGS
from netloupe.formats.keras.lower import (
    activations,
    arithmetic,
    attention,
    encoding,
    formulas,
    images,
    indexing,
    movement,
    norms,
    products,
    recurrent,
    shaping,
    windows,
)
from netloupe.ops import Builder, Layer, Lowering, Slot
from netloupe.rules import Semantics

_FAMILIES = (
    *(activations, arithmetic, attention, encoding, formulas, images, indexing),
    *(movement, norms, products, recurrent, shaping, windows),
)
_TAKE_ANY_AXES = ("embedding", "lambda", "foreign", "lookup")
"""The rules that accept any axes, so that TimeDistributed's steps need not be merged into the batch."""


def _with_wrappers(lowering: Lowering, layer: Layer, graph: Builder) -> Slot | Sequence[Slot | None]:
    """Run a lowering with what can apply to any layer: TimeDistributed, SpectralNormalization and unknown masks."""
    if layer.states("mask") and layer.raw("mask") == "unknown":
        graph.inexact("it uses a mask that can't be followed")
    result = lowering(layer, graph)
    if "SpectralNormalization(" in layer.alias:  # training normalises the kernel, and it is stored normalised
        kernel = next((tensor.shape for tensor in layer.implied_weights), None)
        layer.weight("vector_u", (1, kernel[-1]) if kernel else None)
    count = layer.integer("time_axes", 0)
    if not count or layer.operator.rule in _TAKE_ANY_AXES:
        return result
    outputs = [result] if isinstance(result, Slot) else result
    return [y and shaping.with_steps(graph, y, layer.input(), count) for y in outputs]


SEMANTICS = Semantics(
    lowerings={name: partial(_with_wrappers, each) for family in _FAMILIES for name, each in family.lowers.items()},
    ignored_attributes=(TRAINING_SETTINGS, "trainable", "keras_version"),
    has_channels_last=True,
)
