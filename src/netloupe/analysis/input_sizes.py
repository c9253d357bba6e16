"""The input sizes that a user gives: parsing them, and fitting them to a model's inputs."""

from __future__ import annotations

import operator
import re
from collections.abc import Mapping, Sequence

from netloupe import limits
from netloupe.errors import InputError
from netloupe.model import Dim, Graph, Model, Shape, Value, format_shape

InputSizes = Mapping[str, Sequence[Dim]]
"""By input name. The empty name stands for a model's only input."""

_MOST_LISTED = 8


def parse_size(text: str) -> Shape:
    """Read "1x3x224x224". Commas, × and brackets are fine, and ? leaves a dimension open."""
    parts = re.split(r"\s*[xX×,*]\s*|\s+", text.strip().strip("[]()").strip())
    if not all(re.fullmatch(r"[0-9]{1,18}|\?", part) for part in parts):
        raise InputError(f"{text!r} is not a size. Write it like 1x3x224x224.")
    return tuple(None if part == "?" else int(part) for part in parts)


def parse_input(text: str) -> tuple[str, Shape]:
    """Read "NAME=SIZE" or "SIZE"."""
    name, _, size = text.rpartition("=")
    return name, parse_size(size)


def as_shape(size: Sequence[Dim], place: str) -> Shape:
    """A size as a program may give it: any sequence, NumPy's integers, or text."""
    if isinstance(size, str):
        size = parse_size(size)
    try:
        shape = tuple(dim if dim is None or isinstance(dim, str) else operator.index(dim) for dim in size)
    except TypeError:
        raise InputError(f"{place.strip()}: its size must be a sequence of whole numbers") from None
    limits.RANK.check(len(shape), place)
    if any(isinstance(dim, int) and not 0 <= dim <= limits.DIMENSION.most for dim in shape):
        raise InputError(f"{place.strip()}: {format_shape(shape)} is no possible size")
    return shape


def give_sizes(model: Model, sizes: Mapping[str, Shape]) -> None:
    """Set the sizes on every top-level graph that has such an input. Call it before any shape is asked for."""
    graphs = [model.graph, *(graph for graph in model.graphs if graph is not model.graph and graph.parent is None)]
    for name, shape in sizes.items():
        found = [value for graph in graphs for value in _inputs_named(graph, name)]
        if not found:
            cause = f"has no input named {name}" if name else "does not have just one input, so name the one to size"
            raise _error(model, cause)
        if not _accepts(found[0], shape):
            ranks = " or ".join(map(str, _ranks(found[0])))
            raise _error(model, f"input {found[0].name} has {ranks} axes, but {format_shape(shape)} has {len(shape)}")
        for value in found:
            if _accepts(value, shape):
                value.given_shape = shape


def _inputs_named(graph: Graph, name: str) -> list[Value]:
    if not name:
        return list(graph.inputs) if len(graph.inputs) == 1 else []
    by_layer = [value for value in graph.inputs if value.producer and value.producer.name == name]
    return [value for value in graph.inputs if value.name == name] or (by_layer if len(by_layer) == 1 else [])


def _ranks(value: Value) -> tuple[int, ...]:
    return value.accepted_ranks or (() if value.stored_shape is None else (len(value.stored_shape),))


def _accepts(value: Value, shape: Shape) -> bool:
    return not _ranks(value) or len(shape) in _ranks(value)


def _error(model: Model, cause: str) -> InputError:
    inputs = model.graph.inputs
    listed = [f"{v.name} ({format_shape(v.stored_shape or v.suggested_shape)})" for v in inputs[:_MOST_LISTED]]
    more = f" and {len(inputs) - _MOST_LISTED} more" if len(inputs) > _MOST_LISTED else ""
    return InputError(f"{model.name}: {cause}. Its inputs: {', '.join(listed) or 'none'}{more}.")
