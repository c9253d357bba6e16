"""Reading a layer's settings and bottoms. In a template, any setting may be a word that stands for a value."""

from __future__ import annotations

from msgspec.structs import replace

from netloupe.model import Details, Dim, Shape
from netloupe.model.text import format_value
from netloupe.ops import Builder, Layer, ShapeError, Slot, UnknownShapeError
from netloupe.ops.attributes import AttributeType
from netloupe.ops.op import resized
from netloupe.ops.shapes import with_rank


def repair(name: str, value: object, wanted: AttributeType) -> object:
    """Caffe's `Repair`. The reader has already reported a wrong type, so here it only leaves the shapes unknown."""
    if isinstance(value, float) and value.is_integer() and wanted in ("integer", "flag"):
        return int(value)
    raise UnknownShapeError(_wrong_type(name, value, "a number" if wanted == "real" else "a whole number"))


def _wrong_type(name: str, value: object, wanted: str) -> str:
    return f"its {name} is {value if isinstance(value, str) else format_value(value):.40}, not {wanted}"


def width(layer: Layer, graph: Builder, name: str = "num_output") -> Dim:
    """A size that must be positive. A placeholder leaves just this dimension unknown."""
    if isinstance(value := layer.raw(name), str):
        graph.explain(reason := _wrong_type(name, value, "a whole number"))
        graph.inexact(reason)
        return None
    return layer.count(name)


def real(layer: Layer, graph: Builder, name: str, default: float = 0.0) -> float:
    """A real setting that affects no size, so that a placeholder only makes the layer inexact."""
    try:
        return layer.real(name, default)
    except UnknownShapeError as reason:
        graph.inexact(str(reason))
        return default


def reals(layer: Layer, graph: Builder, name: str) -> tuple[float, ...]:
    """Like `real`, for a list. The result has the right length even if the list holds placeholders."""
    try:
        return layer.reals(name)
    except UnknownShapeError as reason:
        graph.inexact(str(reason))
        return (1.0,) * (len(values) if isinstance(values := layer.raw(name), list) else 1)


def per_axis(layer: Layer, name: str, count: int, default: int | None = None) -> tuple[int, ...]:
    """A setting for each spatial axis: from the `_h` and `_w` pair, else from one value for all or one for each."""
    pair = [f"{name.removesuffix('_size')}_{axis}" for axis in "hw"]
    if any(map(layer.states, pair)):
        if count != 2:
            details: Details = {"value": count, "expected": 2, "unit": "axes"}
            message = f"{pair[0]} and {pair[1]} need two spatial axes, not {count}"
            raise ShapeError(message, "invalid-attribute", details=details)
        return tuple(layer.integer(key, 0) for key in pair)
    values = layer.integers(name) or (() if default is None else (default,))
    if len(values) not in (1, count):
        cause = f"has {len(values)} values of {name} for {count} spatial axes" if values else f"needs a {name}"
        details = {"attribute": name, "value": len(values), "expected": count, "unit": "values"}
        raise ShapeError(cause, "invalid-attribute", details=details)
    return values * count if len(values) == 1 else values


def channels(x: Slot) -> Dim:
    return None if x.shape is None else x.shape[1] if len(x.shape) > 1 else 1


def with_shape(x: Slot, shape: Shape | None) -> Slot:
    """The same slot with a more precise shape, where Caffe's rules imply more than the operations do."""
    return x if shape == x.shape else replace(x, fact=resized(x.fact, shape))


def image_input(layer: Layer, index: int = 0) -> Slot:
    """A bottom that must have four axes."""
    x = layer.input(index)
    return with_shape(x, with_rank(x.shape, 4))
