"""Showing a float32 as it was written."""

from __future__ import annotations

import struct


def shortest_float32(value: float) -> float:
    """The decimal that a person would have typed for this float32: 0.1, not 0.10000000149."""
    if abs(value) < 1e38:
        for digits in (6, 7, 8):
            short = float(f"{value:.{digits}g}")
            if struct.pack("<f", short) == struct.pack("<f", value):
                return short
    return value
