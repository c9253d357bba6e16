"""One form and one name for each activation, of the several that operations allow."""

from __future__ import annotations

import math

from netloupe.ops import Activation, Clip

_RELU, _RELU6 = Clip(0.0), Clip(0.0, 6.0)
_UNBOUNDED = 3e38  # formats write the largest float32 for "no bound"


def usual_form(op: Activation | Clip) -> Activation | Clip:
    """A ReLU is a clip from 0, however it is written."""
    if isinstance(op, Clip):
        return Clip(-math.inf if op.low < -_UNBOUNDED else op.low, math.inf if op.high > _UNBOUNDED else op.high)
    return _RELU if op.function in ("relu", "leaky_relu", "thresholded_relu") and not op.alpha else op


def activation_name(op: Activation | Clip) -> str:
    op = usual_form(op)
    return op.function if isinstance(op, Activation) else "relu" if op == _RELU else "relu6" if op == _RELU6 else "clip"


def activation_settings(op: Activation | Clip) -> dict[str, object]:
    """By the names that a report shows."""
    op = usual_form(op)
    if isinstance(op, Clip):
        return {"function": "clip", "min": op.low, "max": op.high}
    return {"function": op.function, "slope" if op.function == "leaky_relu" else "alpha": op.alpha, "beta": op.beta}
