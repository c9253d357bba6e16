"""Reading a layer's settings for a rule. Axes count from 1, and most layers take input with or without a batch."""

from __future__ import annotations

from netloupe.model import Dim, Node, Shape, format_shape
from netloupe.model.shape import conflicts
from netloupe.rules import ShapeError, UnknownShapeError
from netloupe.rules.dims import input_shape


def number(node: Node, *names: str, fallback: int | None = None) -> int:
    """The first of these spellings that is set."""
    value = next((value for value in map(node.get, names) if value is not None), fallback)
    if not isinstance(value, int):
        raise UnknownShapeError(f"it has no whole number for {names[0]}")
    return value


def numbers(node: Node, name: str) -> list[int]:
    value = node.get(name, [])
    values = value if isinstance(value, list) else [value]
    if not all(isinstance(item, int) for item in values) or len(values) > 64:
        raise UnknownShapeError(f"its {name} is no short list of whole numbers")
    return values


def axis_of(dimension: int, rank: int, sample_rank: int = 0) -> int:
    """An index from 0. Where `sample_rank` shows that there is a batch, a positive `dimension` does not count it."""
    axis = rank + dimension if dimension < 0 else dimension - 1 + (sample_rank > 0 and rank == sample_rank + 1)
    if not 0 <= axis < rank:
        raise ShapeError(f"dimension {dimension} is outside an input with {rank} axes")
    return axis


def is_channels_last(node: Node) -> bool:
    return node.get("format", node.get("dataFormat")) in ("NHWC", "channel_last")


class Image:
    """An input as its batch, channels and spatial sizes. One of unknown rank is taken to have a batch."""

    def __init__(self, node: Node, spatial: int = 2, channels_last: bool | None = None) -> None:
        shape = input_shape(node)
        shape = (None,) * (spatial + 2) if shape is None else shape
        if len(shape) - spatial not in (1, 2):
            raise ShapeError(f"needs an input with {spatial + 1} or {spatial + 2} axes, but gets {format_shape(shape)}")
        self._is_last = is_channels_last(node) if channels_last is None else channels_last
        self.batch, sample = shape[: -spatial - 1], shape[-spatial - 1 :]
        self.channels, self.sizes = (sample[-1], sample[:-1]) if self._is_last else (sample[0], sample[1:])
        letters = "dhw"[-spatial:]
        self.axes = "n" * len(self.batch) + (letters + "c" if self._is_last else "c" + letters)

    def shaped(self, channels: Dim, sizes: Shape) -> Shape:
        return (*self.batch, *sizes, channels) if self._is_last else (*self.batch, channels, *sizes)


def weight_problem(node: Node, count: int | None) -> ShapeError | None:
    """Whether the stored kernel or matrix has as many elements as the layer's settings need."""
    sizes = [tensor.size or 0 for tensor in node.stored_weights or () if tensor.role == "weight"]
    if not sizes or sum(sizes) == count:
        return None
    return ShapeError(f"its weight has {sum(sizes):,} elements, but its settings need {count:,}", "weight-shape")


def require(found: Dim, needed: int, what: str) -> None:
    if conflicts((found,), (needed,)):
        raise ShapeError(f"is made for {needed} {what}, but gets {found}")
