"""The values of the weights, for a file that is asked to hold them."""

from __future__ import annotations

from msgspec.structs import replace

from netloupe import limits
from netloupe.errors import InputError, ModelError
from netloupe.model import Model
from netloupe.viewer.handlers.tensors import PAGE, value_texts
from netloupe.viewer.standalone.panels import forms_of, tensor_places
from netloupe.viewer.standalone.recording import Recorder

_PAGES_IN_A_BLOCK = 256
_MAX_SLICES = 8


def refuse_too_many(model: Model) -> None:
    tensors = {tensor for graph in model.graphs for tensor in graph.weights if tensor.has_data}
    if (count := sum(tensor.size or 0 for tensor in tensors)) > limits.HTML_VALUES.most:
        raise InputError(
            f"{model.name}: has {count:,} values, which is beyond {limits.HTML_VALUES}. "
            "Export a part of the graph, or leave the values out."
        )


def record_values(recorder: Recorder) -> None:
    """Record the weights' values, in blocks that the page cuts into pages, and each weight's first heat maps."""
    for tensor, place in tensor_places(recorder.shown.graph):
        for stored in forms_of(recorder.ask("tensor", **place)):
            choice = {**place, "stored": stored}
            size, step = tensor.size or 0, PAGE * _PAGES_IN_A_BLOCK
            try:
                values = tensor.read(0, size, real=not stored)
            except ModelError as error:
                recorder.refuse("tensor-values", error, **choice)
                continue
            recorder.keep("tensor-values", {"pages": -(-size // PAGE), "page": PAGE, "block": step}, **choice)
            for start in range(0, size, step):
                recorder.keep("tensor-block", value_texts(values[start : start + step]), **choice, start=start)
            _record_slices(recorder, choice)


def _record_slices(recorder: Recorder, choice: dict[str, int | None]) -> None:
    first = recorder.record("tensor-slice", **choice, page=0)
    pages = min(first.pages, _MAX_SLICES) if first else 0
    for page in range(pages):
        answer = recorder.ask("tensor-slice", **choice, page=page) if page else first
        recorder.keep("tensor-slice", replace(answer, pages=pages), **choice, page=page)
