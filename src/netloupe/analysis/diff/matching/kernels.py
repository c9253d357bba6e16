"""Pairing convolutions and dense layers by their kernels, whatever was folded into them and however they are stored."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from netloupe.analysis.diff.graph.kernels import kernel_by_output
from netloupe.analysis.diff.graph.vertices import Vertex
from netloupe.analysis.diff.result import IncomparableError

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

_SAMPLE = 512
_LEAST_CORRELATION = 0.8
_LEAST_LEAD = 0.05
_CHANCE = 1e-4
"""The accepted probability that any two unrelated kernels of one size are paired by chance."""
_MAX_COMPARISONS = 2**22
_MAX_ELEMENTS = 2**24
"""Larger kernels are skipped: they are few, and reading each of them twice would double the time."""


def similar_kernels(left: Sequence[Vertex], right: Sequence[Vertex]) -> Iterator[tuple[Vertex, Vertex]]:
    """Pairs the vertices whose kernels clearly correlate best with each other. All must have kernels with values."""
    by_size: defaultdict[int | None, tuple[list[Vertex], list[Vertex]]] = defaultdict(lambda: ([], []))
    for side, vertices in enumerate((left, right)):
        for vertex in vertices:
            by_size[vertex.kernel.size if vertex.kernel else None][side].append(vertex)
    for size, (ours, theirs) in by_size.items():
        if size and size <= _MAX_ELEMENTS and 0 < len(ours) * len(theirs) <= _MAX_COMPARISONS:
            yield from _mutual_best(ours, theirs, size)


def _mutual_best(ours: Sequence[Vertex], theirs: Sequence[Vertex], size: int) -> Iterator[tuple[Vertex, Vertex]]:
    samples = [[_sample(vertex, size) for vertex in side] for side in (ours, theirs)]
    scores = np.stack([sample for sample, _ in samples[0]]) @ np.stack([sample for sample, _ in samples[1]]).T
    for row, column in enumerate(scores.argmax(axis=1)):
        best, freedom = scores[row, column], samples[0][row][1]
        # Among many small kernels, some always resemble each other by chance.
        needed = math.sqrt(1 - (_CHANCE / scores.size) ** (2 / freedom)) if freedom > 0 else math.inf
        rivals = (scores[row] > best - _LEAST_LEAD * (1 - needed)).sum()
        rivals += (scores[:, column] > best - _LEAST_LEAD * (1 - needed)).sum()
        if best > max(needed, _LEAST_CORRELATION) and rivals == 2:
            yield ours[row], theirs[column]


def _sample(vertex: Vertex, size: int) -> tuple[Array, int]:
    """A sample of a kernel as a unit vector, invariant to scaling its rows, and the sample's degrees of freedom."""
    places = np.linspace(0, size - 1, min(size, _SAMPLE)).astype(np.int64)
    try:
        kernel = kernel_by_output(vertex).load().array
        kernel = kernel.reshape(len(kernel), -1).astype(np.float32, copy=False)
    except (IncomparableError, ValueError, TypeError):
        return np.zeros(len(places), np.float32), 0
    with np.errstate(all="ignore"):
        rows, columns = np.divmod(places, kernel.shape[1])
        sample = np.nan_to_num(np.abs(kernel[rows, columns]) / np.linalg.norm(kernel, axis=1)[rows], posinf=0)
        sample -= sample.mean()
        return np.nan_to_num(sample / np.linalg.norm(sample)), len(places) * (size - len(kernel)) // size - 2
