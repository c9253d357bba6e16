"""How long work lets its caller show progress."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

Progress = Callable[[Iterable[Any], int, str], Iterable[Any]]
"""Wraps the steps of a long stage, given their number and what to call the stage."""


def no_progress(steps: Iterable[Any], _count: int, _stage: str) -> Iterable[Any]:
    return steps
