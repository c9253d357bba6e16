"""The sizes that a model's inputs leave free: their names, which of them is the batch, and binding them to numbers."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Mapping
from typing import NamedTuple

from netloupe.analysis.size_expressions import names_in, substitute
from netloupe.catalog import kinds
from netloupe.model import Dim, Graph, Model, Shape, Value
from netloupe.model.shape import fixed_shape
from netloupe.ops import expressions

BATCH = "batch"
AXIS_WORDS = {"n": BATCH, "c": "channels", "d": "depth", "h": "height", "w": "width"}
_LONGEST_STEM = 40
_BATCH_NAME = re.compile(r".*batch.*|bs|bsz", re.IGNORECASE)
_MEANINGLESS_NAME = re.compile(r"[NnB?]|b|None|.*\d", re.DOTALL)
"""Names that say nothing about an axis, such as those that exporters generate: "s27", "unk__606"."""
_TYPICAL_SIZES = {"height": 224, "width": 224, "h": 224, "w": 224, "channels": 3}
_TYPICAL_LENGTH = 128


class FreeSizes(NamedTuple):
    shapes: Mapping[Value, Shape]
    """The shapes of the inputs that have a free size, with a name for each axis that the file leaves open."""
    names: tuple[str, ...]
    batch: tuple[str, ...]
    """The names that stand for the batch. Some exporters give each input its own."""
    unnamed: Collection[str] = ()
    """The names that netloupe made up, for free axes that the file does not name."""

    def meant_by(self, name: str) -> list[str]:
        """The free sizes that a user's name refers to. Case is ignored, and "batch" matches the batch by any name."""
        if name in self.names:
            return [name]
        alike = [own for own in self.names if own.lower() == name.lower()]
        return alike if len(alike) == 1 else list(self.batch) if name.lower() == BATCH else []

    def bind(self, sizes: Mapping[str, int], units: Mapping[str, int] | None = None) -> dict[Value, Shape]:
        """The inputs' shapes with numbers for some names, and multiples such as "32*height" for those in `units`."""
        meanings = {name: expressions.constant(size) for name, size in sizes.items()}
        meanings |= {name: expressions.scaled(expressions.parse(name) or {}, n) for name, n in (units or {}).items()}
        return {value: tuple(substitute(dim, meanings) for dim in shape) for value, shape in self.shapes.items()}


def free_sizes(model: Model, graph: Graph, *, as_stored: bool = False) -> FreeSizes:
    """The sizes that remain free after the user's, or with `as_stored` all of the file's. This needs no inference."""
    known = {v: certain_shape(v, v.stored_shape if as_stored else _given_shape(v)) for v in graph.inputs}
    shapes = {value: shape for value, shape in known.items() if shape and fixed_shape(shape) is None}
    if not shapes:
        return FreeSizes({}, (), ())
    batch_axes = _batch_axes(model, graph, shapes)
    stated = {name for shape in shapes.values() for dim in shape for name in names_in(dim)}
    shapes = _with_names(shapes, batch_axes, stated)
    uses = Counter(name for shape in shapes.values() for dim in shape for name in names_in(dim))
    as_batch = Counter(shapes[value][axis] for value, axis in batch_axes.items())
    batch = [
        name
        for name, count in uses.items()
        if _BATCH_NAME.fullmatch(name) or (as_batch[name] == count and _MEANINGLESS_NAME.fullmatch(name))
    ]
    return FreeSizes(shapes, tuple(uses), tuple(batch), uses.keys() - stated)


def typical_size(name: str) -> int:
    """The value at which layers are ranked while a size is free."""
    if name.lower().startswith("total"):  # the cached tokens and the new ones together
        return 2 * _TYPICAL_LENGTH
    return _TYPICAL_SIZES.get(name.lower().rpartition("_")[2], _TYPICAL_LENGTH)


def certain_shape(value: Value, shape: Shape | None) -> Shape | None:
    """Completes an input's shape with what is certain: the rank and channels that a convolution requires of it."""
    suggested, axes = value.suggested_shape, value.stored_axes
    if suggested and "c" in axes and len(suggested) == len(axes):
        shape = (None,) * len(axes) if shape is None else shape
        if len(shape) == len(axes):
            channel = axes.index("c")
            return tuple(suggested[i] if i == channel and dim is None else dim for i, dim in enumerate(shape))
    elif shape is None and len(value.accepted_ranks) == 1:
        return (None,) * value.accepted_ranks[0]
    return shape


def name_stem(value: Value) -> str:
    """An input's name as an identifier, for use as the prefix of its sizes' names."""
    stem = re.sub(r"\W+", "_", value.name[-_LONGEST_STEM:], flags=re.ASCII).strip("_")
    return stem if stem.isidentifier() else f"input{stem}"


def _given_shape(value: Value) -> Shape | None:
    """An input's shape with the user's sizes. An axis that the user left open keeps the file's name for it."""
    given, stored = value.given_shape, value.stored_shape
    if given is None or stored is None or len(stored) != len(given):
        return stored if given is None else given
    return tuple(own if dim is None and isinstance(own, str) else dim for dim, own in zip(given, stored, strict=True))


def _batch_axes(model: Model, graph: Graph, shapes: Mapping[Value, Shape]) -> dict[Value, int]:
    """Each input's batch axis: the one marked as such, or else the first, unless that may be a sequence's time."""
    if model.semantics is None or not model.semantics.has_batch:
        return {}
    may_be_time = not model.semantics.has_channels_last and any(node.kind in kinds.RECURRENT for node in graph.nodes)
    found = {}
    for value, shape in shapes.items():
        may_be_one_image = len(shape) == 3 and shape[:2] == (None, None) and shape[2] in (1, 3)
        if len(value.stored_axes) == len(shape):
            if "n" in value.stored_axes:
                found[value] = value.stored_axes.index("n")
        elif len(shape) >= (4 if may_be_time else 2) and not may_be_one_image:
            found[value] = 0
    return found


def _with_names(
    shapes: Mapping[Value, Shape], batch_axes: Mapping[Value, int], stated: Collection[str]
) -> dict[Value, Shape]:
    """Names the unnamed free axes. All inputs share the batch, but every other axis gets a name of its own."""

    def word(value: Value, axis: int) -> str:
        letter = value.stored_axes[axis] if len(value.stored_axes) == len(shapes[value]) else ""
        return BATCH if batch_axes.get(value) == axis else AXIS_WORDS.get(letter, f"dim{axis}")

    words = {(v, i): word(v, i) for v, shape in shapes.items() for i, dim in enumerate(shape) if dim is None}
    uses = Counter(words.values())
    taken = set(stated)
    repeats: Counter[str] = Counter()

    def named(value: Value, axis: int, dim: Dim) -> Dim:
        if dim is not None:
            return substitute(dim, {})
        own = words[value, axis]
        if own == BATCH:
            return own
        name = stem = own if uses[own] == 1 and own in AXIS_WORDS.values() else f"{name_stem(value)}_{own}"
        while name in taken:
            repeats[stem] += 1
            name = f"{stem}_{repeats[stem] + 1}"
        taken.add(name)
        return name

    return {v: tuple(named(v, axis, dim) for axis, dim in enumerate(shape)) for v, shape in shapes.items()}
