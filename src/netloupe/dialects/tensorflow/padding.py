"""Padding with a value, or by amounts, that may be computed while the model runs."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.model import Dim, Shape
from netloupe.ops import Builder, OnnxOp, Pad, Slot
from netloupe.ops.compose import cast, reshape
from netloupe.ops.op import resized


def padded_by(graph: Builder, x: Slot, amounts: Slot, shape: Shape | None, value: Slot | None = None) -> Slot:
    """Pad by amounts or a value known only at run time. As in ONNX, `amounts` lists all leading amounts first."""
    op = OnnxOp("Pad", (resized(x.fact, shape),))
    return graph.add(op, x, cast(graph, amounts, "int64"), value and reshape(graph, value, ()))


def padded(graph: Builder, x: Slot, amounts: Sequence[tuple[Dim, Dim]], value: Slot | None) -> Slot:
    """Pad with `value`, or with zeros if there is none."""
    number = (value.fact.contents or (None,))[0] if value else 0
    if isinstance(number, int | float):
        return graph.add(Pad(tuple(amounts), value=number), x)
    sides = graph.constant([pair[side] for side in (0, 1) for pair in amounts], "int64")
    return padded_by(graph, x, sides, Pad(tuple(amounts)).infer(x.fact).outputs[0].shape, value)
