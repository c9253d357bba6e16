"""Each tensor's scales and zero points exactly as the file states them, and the ones that LiteRT refuses to load."""

from __future__ import annotations

import math
from array import array
from collections.abc import Sequence
from typing import NamedTuple

from netloupe.formats.tflite.checks.fault import REQUANTIZE, Fault
from netloupe.model import Value, format_shape
from netloupe.model.text import plural
from netloupe.wire.flatbuffers import Table

CODES = frozenset(("int8", "uint8", "int16", "int4", "uint4", "int2"))
"""The types that kernels treat as quantised real numbers."""


class Scales(NamedTuple):
    scales: Sequence[float] = ()
    zero_points: Sequence[int] = ()
    axis: int = 0
    by_block: bool = False
    """True if the scales are in other tensors, and not in these fields."""
    # These are worked out once, since any number of layers may read one tensor.
    largest: float = 0.0
    """The largest magnitude of a scale."""
    unusable: float | None = None
    """The first scale that is negative or not finite."""
    offset: int = 0
    """The first zero point that is not 0."""

    @property
    def scale(self) -> float:
        """The scale as a per-tensor kernel sees it: 0 if the tensor has none, or several."""
        return self.scales[0] if len(self.scales) == 1 else 0.0

    @property
    def zero_point(self) -> int:
        return self.zero_points[0] if len(self.scales) == 1 == len(self.zero_points) else 0

    def __str__(self) -> str:
        if len(self.scales) == 1:
            return f"scale {scale_text(self.scale)} and zero point {self.zero_point}"
        return f"{len(self.scales):,} scales" if self.scales else "no scale"


def read_scales(tensor: Table) -> Scales:
    table = tensor.table(4)
    if table is None:
        return Scales()
    if table.scalar(4, "B") > 1:
        return Scales(by_block=True)
    if not (scales := table.numbers(2, "f")):
        return Scales()
    zero_points = table.numbers(3, "q")
    return Scales(
        scales,
        zero_points,
        table.scalar(6, "i"),
        largest=max(map(abs, scales)),
        unusable=next((scale for scale in scales if not 0 <= scale < math.inf), None),
        offset=next(filter(None, zero_points), 0),
    )


def is_reported_by_reader(value: Value, stated: Scales) -> bool:
    """Whether the reader has already reported that a tensor's scales do not fit."""
    return "int" in (value.stored_dtype or "") and any(stated.scales) and value.quantization is None


def loading_fault(value: Value, stated: Scales) -> Fault | None:
    """A scale fault that stops the file from loading. It applies to every tensor, whatever its type, used or not."""
    count, shape = len(stated.scales), value.stored_shape or ()
    if count and len(stated.zero_points) != count:
        cause = f"tensor {value.name} has {plural(count, 'scale')}, but {plural(len(stated.zero_points), 'zero point')}"
        return Fault(
            "quantization-mismatch", cause, REQUANTIZE, value, {"value": len(stated.zero_points), "expected": count}
        )
    # The reader warns of the axis that old converters gave to a bias.
    if not count or (count > 1 and value.quantization):
        return None
    if stated.axis < 0 or 0 < len(shape) <= stated.axis:
        cause = f"tensor {value.name} of {format_shape(shape)} names axis {stated.axis} for its scales"
        return Fault("quantization-mismatch", cause, REQUANTIZE, value, {"axis": stated.axis})
    if count > 1 and shape and shape[stated.axis] not in (None, count):
        cause = (
            f"tensor {value.name} of {format_shape(shape)} has {count:,} scales, which do not fit axis {stated.axis}"
        )
        return Fault("quantization-mismatch", cause, REQUANTIZE, value, {"value": count, "axis": stated.axis})
    return None


def scale_text(scale: float) -> str:
    """A scale in the fewest digits that distinguish it from every other float32."""
    texts = (f"{scale:.{digits}g}" for digits in range(6, 9))
    return next((text for text in texts if array("f", [float(text)])[0] == scale), f"{scale:.9g}")
