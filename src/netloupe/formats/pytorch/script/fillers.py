"""Placeholders for a variable on a path that never sets it. That path never reads it, so only the type matters."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from netloupe.formats.pytorch.script import dtypes
from netloupe.formats.pytorch.script.tracer import Tracer
from netloupe.formats.pytorch.script.values import Place, number_type
from netloupe.model import Value


def like(tracer: Tracer, model: Any) -> Callable[[Place], Any]:
    """A function that creates a placeholder in another graph, like `model`, a tensor or number of the current one."""
    if not isinstance(model, Value):
        return lambda place: {"int": 0, "float": 0.0, "bool": False}.get(number_type(model))
    dtype, shape = dtypes.settled_code(tracer, model), tracer.shape(model)
    sizes = [size if isinstance(size, int) else 0 for size in ((0,) if shape is None else shape)]
    call = tracer.recorder.resolve("zeros", [sizes], {"dtype": dtype})
    return lambda place: tracer.record(call, 1, place)[0]
