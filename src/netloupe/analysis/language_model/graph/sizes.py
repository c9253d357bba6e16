"""The shapes of a decoder's inputs for given numbers of new and earlier tokens."""

from __future__ import annotations

import functools
import operator
from collections.abc import Mapping
from typing import NamedTuple

from netloupe import ops
from netloupe.analysis.language_model.graph.anatomy import Anatomy
from netloupe.analysis.language_model.graph.flow import Datum
from netloupe.analysis.size_expressions import substitute
from netloupe.model import Dim, Shape, Value
from netloupe.ops.expressions import Polynomial, constant


class Call(NamedTuple):
    """One run of the graph, for one sequence."""

    new: int
    past: int
    source: int = 0


def _stated_shape(value: Value, fixes_given: bool) -> Shape | None:
    """An input's shape with only the file's fixed sizes fixed, at the user's values if any were given."""
    stored, given = value.stored_shape, value.given_shape
    if given is None or fixes_given:
        return given or stored
    if stored is None or len(stored) != len(given):
        return None
    return tuple(own if isinstance(dim, int) and own else dim for dim, own in zip(stored, given, strict=True))


class Inputs:
    """Works out the meaning of each axis of a decoder's inputs. The names of sizes only show which axes are equal."""

    def __init__(self, anatomy: Anatomy, has_batch: bool, fixes_given: bool) -> None:
        """With `fixes_given`, the sizes that the user has given count as the only ones that the graph takes."""
        self._anatomy = anatomy
        self._has_batch = has_batch
        self._values = {datum: value for value, datum in anatomy.flow.inputs.items()}
        self._stated = {datum: _stated_shape(value, fixes_given) for datum, value in self._values.items()}
        self._stores = {store.held: store for store in anatomy.stores.values() if store.held in self._values}
        for held, store in self._stores.items():
            self._stated[held] = self._stated[held] or (None,) * len(store.join.shape or ())
        self._source_bits = anatomy.source_bits
        self._read_bits = functools.reduce(operator.or_, (output.sources for output in anatomy.flow.outputs), 0)
        tokens, has_features = anatomy.tokens, not anatomy.embeds_tokens
        rank = len(self._stated[tokens] or tokens.shape or ()) or 1 + has_batch + has_features
        shape = self._stated[tokens] = self._stated[tokens] or (None,) * rank
        self._length_axis = max(rank - 1 - has_features, 0)
        self._length, self._batch = shape[self._length_axis], shape[0] if self._length_axis else 1
        self.has_stores = bool(anatomy.stores)
        self.fixed_new = self._length if isinstance(self._length, int) else None
        """The number of new tokens, if the graph fixes it."""
        self.batch = (self._batch if isinstance(self._batch, int) else 1) or 1
        self.growing = [self._values[held] for held in self._stores if not isinstance(self._stated_past(held), int)]
        """The caches whose length is free."""

    @property
    def given_context(self) -> int | None:
        """The context length that the user's input sizes imply, if they imply one."""
        anatomy, new = self._anatomy, self._anatomy.tokens.dim(self._length_axis)
        if self.fixed_new and not self.growing:
            return None
        if self.growing and isinstance(keys := anatomy.own[0].keys, int):
            return keys
        held = anatomy.flow.inputs[self.growing[0]] if self.growing else None
        if held and isinstance(past := held.dim(self._past_axis(held)), int):
            return past + (new if isinstance(new, int) else 1)
        return new if isinstance(new, int) and not self.fixed_new and (held or not self.has_stores) else None

    def source_length(self, context: int) -> int:
        """The length of an encoder-decoder's source: the context, unless the graph fixes it or the user gave it."""
        keys = self._anatomy.cross[0].keys if self._anatomy.cross else 0
        return keys if isinstance(keys, int) else context

    def _past_axis(self, held: Datum) -> int:
        shape, axis = self._stated[held] or (None,), self._stores[held].axis
        if axis is not None:
            return axis % len(shape)
        free = [axis for axis, dim in enumerate(shape) if dim is None or (isinstance(dim, str) and dim != self._batch)]
        return len(shape) - 2 if len(shape) - 2 in free or not free else free[-1]

    def _stated_past(self, held: Datum) -> Dim:
        return (self._stated[held] or (None,))[self._past_axis(held)]

    def shapes(self, call: Call, pasts: Mapping[Value, int]) -> dict[Value, Shape | None]:
        """The inputs' shapes for one call. `pasts` has the lengths of caches that hold fewer tokens than the others."""
        names, seen = {self._batch: 1, self._length: call.new}, call
        if first := next(iter(self._stores), None):
            names.setdefault(stated := self._stated_past(first), call.past)
            if isinstance(stated, int) and isinstance(self._stores[first].join.op, ops.Concat):
                seen = call._replace(past=stated)
        sizes = {name: constant(size) for name, size in names.items() if isinstance(name, str)}

        def size(datum: Datum, axis: int) -> Dim:
            if datum is self._anatomy.tokens:
                return 1 if axis < self._length_axis else call.new if axis == self._length_axis else datum.dim(axis)
            if datum not in self._stores:
                return self._other_size(datum, axis, seen, sizes)
            if axis == self._past_axis(datum):
                return pasts.get(self._values[datum], call.past)
            return self._store_size(datum, axis, sizes)

        return {
            self._values[datum]: shape
            and tuple(dim if isinstance(dim, int) else size(datum, axis) for axis, dim in enumerate(shape))
            for datum, shape in self._stated.items()
        }

    def _store_size(self, held: Datum, axis: int, sizes: Mapping[str, Polynomial]) -> Dim:
        """The size of a cache's axis other than its length, taken from the new keys that are appended to it."""
        store, stated = self._stores[held], (self._stated[held] or ())[axis]
        if self._has_batch and (stated == self._batch if stated else axis == 0 or store.axis is None):
            return 1
        joined = None if store.axis is None else store.join.operands[1].dim(axis)
        return next((size for dim in (joined, stated) if isinstance(size := substitute(dim, sizes), int)), None)

    def _other_size(self, datum: Datum, axis: int, call: Call, sizes: Mapping[str, Polynomial]) -> int:
        """A size of another input. Masks span all tokens, positions the new ones, and encoder outputs the source."""
        shape = self._stated[datum] or ()
        stated, is_last = shape[axis], axis == len(shape) - 1
        is_first = axis == 0 and not is_last and (stated is None or stated != self._length)
        is_first = is_first or self._values[datum].stored_axes[axis : axis + 1] == "n"
        if self._has_batch and (is_first or (stated is not None and stated == self._batch)):
            return 1
        if call.source and (datum.sources & self._source_bits or not datum.sources & self._read_bits):
            return call.source
        # Many exports give a mask the name of the new tokens' length.
        if is_last and not datum.sources & self._anatomy.own[0].query.sources:
            return call.past + call.new
        if isinstance(named := substitute(stated, sizes), int):
            return named
        return call.past + call.new if is_last and stated is not None else call.new
