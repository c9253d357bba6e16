"""The callback through which long-running work reports its progress."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

Progress = Callable[[Iterable[Any], int, str], Iterable[Any]]
"""Wraps a stage's steps, as tqdm does. The arguments are the steps, their number and the stage's name."""


def no_progress(steps: Iterable[Any], _count: int, _stage: str) -> Iterable[Any]:
    return steps
