"""Generates inputs: sizes for the free axes, and seeded random numbers that suit each input."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from netloupe import advice, limits
from netloupe.analysis.sized_inference import implied_sizes
from netloupe.convert.sizes import with_certain_sizes
from netloupe.errors import InputError
from netloupe.inference import semantics_of
from netloupe.model import Dim, Model, Value, format_shape
from netloupe.model.dtypes import bit_width, integer_range, is_float, is_integer
from netloupe.running.ranges import Range, input_ranges
from netloupe.running.values import code_range, coding_of, to_stored

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

IMAGE_SIDE, CHANNELS, SIGNAL_LENGTH, LENGTH = 224, 3, 512, 16
"""The defaults for free sizes. A free batch is 1."""

_MASK = re.compile(r"(?<![a-z])masks?(?![a-z])|attention_?mask", re.IGNORECASE)
_SEGMENTS = re.compile("token_?type|segment|type_ids", re.IGNORECASE)
_POSITIONS = re.compile("position|pos_ids|input_pos", re.IGNORECASE)
_LENGTHS = re.compile(r"length|(?<![a-z])(seq_?)?lens?(?![a-z])", re.IGNORECASE)
_WORDS = ("the", "a", "model", "layer", "one", "two", "good", "bad")

Sizes = Mapping[Value, tuple[int, ...]]


def seeded_samples(
    model: Model, inputs: Sequence[Value], seed: int, count: int
) -> tuple[list[dict[Value, Array]], list[str]]:
    """The samples, and notes on the sizes that were assumed."""
    symbols = implied_sizes(model, model.graph)
    sizes = {value: _sizes_of(model, value, symbols) for value in inputs}
    limits.SEEDED_VALUES.check(sum(math.prod(filter(None, each)) for each in sizes.values()), model.name)
    notes = [
        f"{value.name} is {format_shape(value.shape)}, and is taken as {format_shape(sizes[value])}."
        for value in inputs
        if value.shape != sizes[value]
    ]
    if notes:
        notes.append(f"For other sizes, {advice.GIVE_INPUT_SIZES}, or {advice.GIVE_DATA}.")
    ranges, random = input_ranges(model, sizes), np.random.default_rng(seed)
    items = [{v: to_stored(v, _numbers(v, sizes, ranges.get(v), random)) for v in inputs} for _ in range(max(count, 1))]
    return items, notes


def _sizes_of(model: Model, value: Value, symbols: dict[str, int]) -> tuple[int, ...]:
    """A concrete shape for an input. `symbols` holds the sizes already chosen for named axes, and is extended."""
    fact, suggested = with_certain_sizes(value), value.suggested_shape
    if value.shape is None or fact.shape is None:
        guess = f" (the first weights suggest {format_shape(suggested)})" if suggested else ""
        cause = f"the file states no size for the input {value.name}{guess}"
        raise InputError(f"{model.name}: {cause}. To run it, {advice.GIVE_INPUT_SIZES}, or {advice.GIVE_DATA}.")
    shape, has_batch = fact.shape, semantics_of(model).has_batch
    letters = fact.axes or _guessed_axes(value, shape, has_batch)
    sizes = []
    for axis, dim in enumerate(shape):
        hint = suggested[axis] if suggested and len(suggested) == len(shape) else None
        size = dim if isinstance(dim, int) else hint if isinstance(hint, int) else _default_size(dim, letters, axis)
        sizes.append(symbols.setdefault(dim, size) if isinstance(dim, str) and dim.strip("?") else size)
    return tuple(sizes)


def _guessed_axes(value: Value, shape: Sequence[Dim], has_batch: bool) -> str:
    """Guesses the axes' letters: "s" for the samples of a signal, and "." for an axis of unknown meaning.

    Three axes, of which the first or the last has up to four channels, are an image. One row of floats is a signal.
    """
    dtype = value.dtype
    inner, batch = (shape[1:], "n") if has_batch and shape else (shape, "")
    if len(inner) == 3 and (dtype == "uint8" or not is_integer(dtype)):
        if inner[0] in (1, 2, 3, 4):
            return batch + "chw"
        if inner[2] in (1, 2, 3, 4):
            return batch + "hwc"
    if inner and all(dim == 1 for dim in inner[:-1]) and is_float(dtype) and not _MASK.search(value.name):
        return batch + "." * (len(inner) - 1) + "s"
    return batch + "." * len(inner)


def _default_size(dim: Dim, letters: str, axis: int) -> int:
    name, letter = str(dim or "").lower(), letters[axis]
    if "past" in name and name.isidentifier():  # a decoder's first step has no earlier tokens
        return 0
    if "batch" in name or (letter == "n" and not re.search("seq|time|len|step", name)):
        return 1
    if letter == "c" or "channel" in name:
        return CHANNELS
    if letter == "s":
        return SIGNAL_LENGTH
    is_image = letter in "hw" and "h" in letters and "c" in letters and "d" not in letters
    return IMAGE_SIDE if is_image or "height" in name or "width" in name else LENGTH


def _numbers(value: Value, sizes: Sizes, allowed: Range | None, random: np.random.Generator) -> Array:
    shape, dtype = sizes[value], value.dtype or "float32"
    if dtype == "string":
        return np.asarray(random.choice(_WORDS, shape))
    if allowed and allowed.is_whole and coding_of(value):
        return _whole_numbers(value, sizes, allowed, random).astype(np.float32)
    if coding_of(value):
        return np.asarray(random.integers(*code_range(value), shape, endpoint=True))
    if _MASK.search(value.name) and (is_integer(dtype) or len(shape) == 2):
        return np.ones(shape, np.int8)  # nothing is masked
    if dtype == "bool":
        return np.asarray(random.random(shape) < 0.5) if math.prod(shape) > 1 else np.zeros(shape, bool)
    if is_integer(dtype) or (allowed and allowed.is_whole):
        return _whole_numbers(value, sizes, allowed, random)
    low, high = allowed.within(-1, 1) if allowed else (-1, 1)
    return np.asarray(low + (high - low) * random.random(shape, np.float32), np.float32)


def _whole_numbers(value: Value, sizes: Sizes, allowed: Range | None, random: np.random.Generator) -> Array:
    """Random integers. Bytes that are not indices are taken for pixels; wider types get the safe values 0 and 1."""
    shape, dtype = sizes[value], value.dtype or ""
    least, most = integer_range(dtype if is_integer(dtype) and dtype != "uint64" else "int32")
    usual = (least, most) if (bit_width(dtype) or 0) <= 8 else (0, 1)
    low, high = allowed.within(*usual) if allowed else usual
    low = min(max(math.ceil(low), least), most)
    high = max(min(math.floor(high), most), low)
    is_bounded = allowed is not None and allowed.is_whole and math.isfinite(allowed.high)
    if _LENGTHS.search(value.name) and len(shape) <= 2:
        return np.full(shape, high if is_bounded else _sequence_length(value, sizes))
    if _POSITIONS.search(value.name) and shape:
        steps = low + np.arange(shape[-1])
        return np.broadcast_to(np.minimum(steps, high) if is_bounded else steps, shape).copy()
    if _SEGMENTS.search(value.name) and not is_bounded:
        return np.zeros(shape, np.int8)
    return np.asarray(random.integers(low, high, shape, endpoint=True))


def _sequence_length(lengths: Value, sizes: Sizes) -> int:
    """The length of the first input that is a sequence: its free axis if it has one, else the one after the batch."""
    for value, shape in sizes.items():
        if value is not lengths and len(shape) > 1:
            free = [size for size, dim in zip(shape, value.shape or (), strict=True) if not isinstance(dim, int)]
            return max(free) if max(free, default=0) > 1 else shape[1]
    return 1
