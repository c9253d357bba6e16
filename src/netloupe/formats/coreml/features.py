"""A model's description: its inputs, outputs and state, which Core ML calls features."""

from __future__ import annotations

from typing import Literal, NamedTuple

from netloupe import budget, limits
from netloupe.model import Shape, Value, format_shape
from netloupe.model.shape import conflicts
from netloupe.model.text import list_some
from netloupe.ops.shapes import common_shape
from netloupe.wire.protobuf import Message

Kind = Literal["array", "image", "number", "string", "dictionary", "sequence", "unknown"]
SizeRange = tuple[int, int]
"""The smallest and the largest size; -1 means no bound."""

_ARRAY_TYPES = {65568: "float32", 65600: "float64", 131104: "int32", 131080: "int8", 65552: "float16"}
_COLOURS = {10: "grey", 20: "RGB", 30: "BGR", 40: "float16 grey"}
_MAX_LISTED = 8


class Feature(NamedTuple):
    name: str
    kind: Kind = "unknown"
    shape: Shape | None = None
    """The shape, or the default shape if it is flexible. An image is 1×C×H×W."""
    dtype: str | None = None
    """The element type as the file states it."""
    axes: str = ""
    colours: str = ""
    choices: tuple[Shape, ...] = ()
    """The shapes that the feature may have, if the file lists them."""
    ranges: tuple[SizeRange, ...] = ()
    """The range of sizes for each axis, if the file gives ranges instead."""
    is_optional: bool = False
    summary: str = ""

    @property
    def is_flexible(self) -> bool:
        return bool(self.choices or self.ranges)

    @property
    def computed_dtype(self) -> str | None:
        """The type that layers see. Core ML's layers compute in float32 at most, whatever an app passes in."""
        return "map" if self.kind == "dictionary" else "float32" if self.dtype == "float64" else self.dtype

    @property
    def possible_shape(self) -> Shape | None:
        """The shape that all allowed shapes share, with `None` for the sizes that vary."""
        if self.ranges:
            return tuple(low if low == high else None for low, high in self.ranges)
        return common_shape(self.choices) if self.choices else self.shape

    def value(self) -> Value:
        return Value(self.name, self.shape, self.computed_dtype, axes=self.axes)

    def accepts(self, shape: Shape) -> bool:
        if self.choices:
            return any(not conflicts(shape, choice) for choice in self.choices)
        if len(self.ranges) != len(shape):
            return shape == self.shape
        pairs = zip(shape, self.ranges, strict=True)
        return all(not isinstance(n, int) or (low <= n and (high < 0 or n <= high)) for n, (low, high) in pairs)

    @property
    def allowed_sizes(self) -> str:
        if self.choices:
            return list_some([format_shape(shape) for shape in self.choices], _MAX_LISTED)
        spans = (str(low) if low == high else f"({low} to {'any' if high < 0 else high})" for low, high in self.ranges)
        return "×".join(spans) or format_shape(self.shape)

    def __str__(self) -> str:
        """The feature's type, shape and description, in words."""
        words = [f"{self.colours} image" if self.kind == "image" else self.dtype or "unknown type"]
        if self.kind in ("array", "image") and self.shape:
            words.append(format_shape(self.shape))
        if self.is_flexible:
            words.append(f"flexible: {self.allowed_sizes}")
        if self.is_optional:
            words.append("optional")
        return ", ".join(words) + (f". {self.summary}" if self.summary else "")


class Description(NamedTuple):
    """The features of a model, or of one function of a program."""

    name: str = ""
    inputs: tuple[Feature, ...] = ()
    outputs: tuple[Feature, ...] = ()
    states: tuple[Feature, ...] = ()
    predicted_label: str = ""
    """The output that holds a classifier's class, or a regressor's result."""
    predicted_probabilities: str = ""


def read_description(message: Message | None) -> Description:
    if message is None:
        return Description()
    inputs, outputs, states = (_features(message, number) for number in (1, 10, 13))
    return Description("", inputs, outputs, states, message.string(11), message.string(12))


def read_functions(message: Message | None) -> list[Description]:
    """The descriptions of a program with several functions."""
    return [
        Description(
            each.string(1), _features(each, 2), _features(each, 3), _features(each, 6), each.string(4), each.string(5)
        )
        for each in (message.messages(20) if message else ())
    ]


def _features(message: Message, number: int) -> tuple[Feature, ...]:
    return tuple(map(_feature, message.messages(number)))


def _feature(message: Message) -> Feature:
    name, form = message.string(1), message.message(3)
    budget.spend_on_named(budget.LAYER, name)
    feature = Feature(name, summary=message.string(2), is_optional=bool(form and form.integer(1000)))
    if form is None:
        return feature
    if array := form.message(5) or ((state := form.message(8)) and state.message(1)):
        return _array(feature, array)
    if image := form.message(4):
        return _image(feature, image)
    if dictionary := form.message(6):
        return feature._replace(kind="dictionary", dtype=f"map<{'int64' if 1 in dictionary else 'string'}, float64>")
    if sequence := form.message(7):
        return feature._replace(kind="sequence", shape=(None,), dtype="int64" if 1 in sequence else "string")
    if 3 in form:
        return feature._replace(kind="string", shape=(), dtype="string")
    if 1 in form or 2 in form:
        return feature._replace(kind="number", shape=(), dtype="int64" if 1 in form else "float64")
    return feature


def _shape(message: Message) -> Shape:
    sizes = message.integers(1)
    limits.RANK.check(len(sizes), f"{message.source.name}: byte {message.start:,}")
    return tuple(size if size > 0 else None for size in sizes)


def _range(message: Message | None) -> SizeRange:
    return (message.integer(1), message.integer(2)) if message else (0, -1)


def _array(feature: Feature, array: Message) -> Feature:
    listed, ranged = array.message(21), array.message(31)
    choices = tuple(map(_shape, listed.messages(1))) if listed else ()
    ranges = tuple(map(_range, ranged.messages(1))) if ranged else ()
    limits.RANK.check(len(ranges), f"{array.source.name}: byte {array.start:,}")
    # Without a default shape, use the first listed shape or the lower bounds of the ranges.
    shape = _shape(array) or next(iter(choices), ()) or tuple(low if low > 0 else None for low, _ in ranges)
    dtype = _ARRAY_TYPES.get(array.integer(2))
    return feature._replace(kind="array", shape=shape or None, dtype=dtype, choices=choices, ranges=ranges)


def _image(feature: Feature, image: Message) -> Feature:
    colours = _COLOURS.get(image.integer(3), "unknown")
    channels = None if colours == "unknown" else 1 if "grey" in colours else 3

    def shape(size: Message) -> Shape:
        return 1, channels, *(side if side > 0 else None for side in (size.integer(2), size.integer(1)))

    listed, ranged = image.message(21), image.message(31)
    choices = tuple(map(shape, listed.messages(1))) if listed else ()
    ranges: tuple[SizeRange, ...] = ()
    if ranged:
        ranges = (1, 1), (channels or 1, channels or 3), _range(ranged.message(2)), _range(ranged.message(1))
    dtype = "float16" if "float16" in colours else "float32"
    return feature._replace(
        kind="image", shape=shape(image), dtype=dtype, axes="nchw", colours=colours, choices=choices, ranges=ranges
    )
