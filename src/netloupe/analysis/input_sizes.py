"""The input sizes that a user gives: parsing them, and fitting them to a model's inputs."""

from __future__ import annotations

import fnmatch
import operator
import re
from collections.abc import Mapping, Sequence

from netloupe import limits
from netloupe.errors import InputError
from netloupe.model import Dim, Graph, Model, Shape, Value, format_shape
from netloupe.model.text import list_some

InputSizes = Mapping[str, Sequence[Dim]]
"""Shapes by input name, or by a pattern such as "past.*". The empty name stands for a model's only input."""

_MAX_LISTED = 8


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


def parse_dim(text: str) -> tuple[str, list[int]]:
    """Read "NAME=N" or "NAME=N,N,N"."""
    name, _, numbers = text.rpartition("=")
    parts = [part.strip() for part in numbers.split(",")]
    if not name.strip() or not all(re.fullmatch(r"[0-9]{1,18}", part) for part in parts):
        raise InputError(f"{text!r} does not give a size a number. Write it like length=128.")
    if any(len(part) > 1 and part.startswith("0") for part in parts):
        raise InputError(f"{text!r}: a comma separates sizes. Write each without one, like length=128,4096.")
    return name.strip(), [int(part) for part in parts]


def as_shape(size: Sequence[Dim], place: str) -> Shape:
    """Validates a shape from the Python API, which may be any sequence of integers (NumPy's too), or text."""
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


def as_dims(dims: Mapping[str, int], place: str) -> dict[str, int]:
    """Validates the values of free sizes from the Python API, which may be NumPy's integers."""
    checked = {}
    for name, size in dims.items():
        try:
            checked[name] = operator.index(size)
        except TypeError:
            raise InputError(f"{place}: the size {name} must be a whole number, not {size!r}") from None
        if not 0 <= checked[name] <= limits.DIMENSION.most:
            raise InputError(f"{place}: {name} = {size} is no possible size")
    return checked


def give_sizes(model: Model, sizes: Mapping[str, Shape], dims: Mapping[str, int]) -> None:
    """Set the sizes on every top-level graph that has such an input. Call it before any shape is asked for."""
    graphs = top_level_graphs(model)
    named = {name: [value for graph in graphs for value in _inputs_named(graph, name)] for name in sizes}
    # An input's exact name wins over a pattern, whichever was given first.
    for name in sorted(sizes, key=lambda name: bool(named[name])):
        shape = sizes[name]
        found = named[name] or [value for graph in graphs for value in _inputs_matching(graph, name)]
        if not found:
            cause = f"has no input named {name}" if name else "does not have just one input, so name the one to size"
            raise _error(model, cause)
        if not named[name]:
            found = [value for value in found if value.name not in sizes]
        for value in found:
            if _accepts(value, shape):
                value.given_shape = shape
            elif value is found[0] or not named[name]:
                ranks = " or ".join(map(str, _ranks(value)))
                raise _error(model, f"input {value.name} has {ranks} axes, but {format_shape(shape)} has {len(shape)}")
    if dims:
        _bind(model, graphs, dims)


def top_level_graphs(model: Model) -> list[Graph]:
    """The graphs that are not the body of a layer, with the main graph first."""
    return [model.graph, *(graph for graph in model.graphs if graph is not model.graph and graph.parent is None)]


def _bind(model: Model, graphs: Sequence[Graph], dims: Mapping[str, int]) -> None:
    """Binds free sizes by name. A name is valid if it is free in the file, even if input sizes have fixed it."""
    from netloupe.analysis.free_sizes import free_sizes
    from netloupe.analysis.sized_inference import implied_sizes

    left = [free_sizes(model, graph) for graph in graphs]
    known = [*left, *(free_sizes(model, graph, as_stored=True) for graph in graphs)]
    for name, size in dims.items():
        meant = [own for free in known for own in free.meant_by(name)]
        if not meant:
            names = list(dict.fromkeys(own for free in known for own in free.names))
            others = f"Its free sizes: {list_some(names, _MAX_LISTED)}" if names else "Its inputs name none"
            raise InputError(f"{model.name}: has no free size named {name}. {others}.")
        model.dims |= dict.fromkeys(meant, size)
    for graph, free in zip(graphs, left, strict=True):
        _give(model, free.shapes, free.bind(model.dims))
        if implied := implied_sizes(model, graph):
            _give(model, free.shapes, free.bind(implied | model.dims))


def _give(model: Model, free: Mapping[Value, Shape], bound: Mapping[Value, Shape]) -> None:
    for value, shape in bound.items():
        if shape != free[value]:
            value.given_shape = as_shape(shape, f"{model.name}: input {value.name}")


def _inputs_named(graph: Graph, name: str) -> list[Value]:
    if not name:
        return list(graph.inputs) if len(graph.inputs) == 1 else []
    by_layer = [value for value in graph.inputs if value.producer and value.producer.name == name]
    return [value for value in graph.inputs if value.name == name] or (by_layer if len(by_layer) == 1 else [])


def _inputs_matching(graph: Graph, pattern: str) -> list[Value]:
    """The inputs that match a pattern. Only * and ? are wildcards, since brackets are common in names."""
    return [value for value in graph.inputs if fnmatch.fnmatchcase(value.name, pattern.replace("[", "[[]"))]


def _ranks(value: Value) -> tuple[int, ...]:
    return value.accepted_ranks or (() if value.stored_shape is None else (len(value.stored_shape),))


def _accepts(value: Value, shape: Shape) -> bool:
    return not _ranks(value) or len(shape) in _ranks(value)


def _error(model: Model, cause: str) -> InputError:
    inputs = model.graph.inputs
    listed = [f"{v.name} ({format_shape(v.stored_shape or v.suggested_shape)})" for v in inputs[:_MAX_LISTED]]
    more = f" and {len(inputs) - _MAX_LISTED} more" if len(inputs) > _MAX_LISTED else ""
    return InputError(f"{model.name}: {cause}. Its inputs: {', '.join(listed) or 'none'}{more}.")
