"""The key-value cache of an attention layer."""

from __future__ import annotations

from netloupe.model import Details, Dim, Fact, format_shape
from netloupe.model.shape import conflicts, merge
from netloupe.ops.errors import ShapeError
from netloupe.ops.lowered import Lowered
from netloupe.ops.movement import Concat
from netloupe.ops.op import Inferred, Op
from netloupe.ops.shapes import replace_dim


class WriteCache(Op, frozen=True):
    """Writes the new steps into a cache from position `start`, after extending it with zeros to `length` steps.

    The first axis is the batch. `start` has one position for each sample, or one for all.
    """

    length: Dim
    axis: int = -2
    wraps: bool = False
    """Whether positions beyond the end wrap around to 0."""

    def infer(self, cache: Fact, new: Fact, start: Fact) -> Inferred:
        shapes = [None if x.shape is None else replace_dim(x.shape, self.axis, self.length) for x in (new, cache)]
        if conflicts(*shapes):
            details: Details = {"shape": cache.shape, "other_shape": new.shape, "axis": self.axis}
            message = f"can't write {format_shape(new.shape)} into a cache of {format_shape(cache.shape)}"
            raise ShapeError(message, details=details)
        return Inferred([Fact(merge(*shapes), cache.dtype or new.dtype)])


def implied_sizes(lowered: Lowered) -> dict[str, int]:
    """The symbolic sizes in a cache's shape for which the layer allows only one number, such as the head size."""
    sizes = {}
    for step in lowered.steps:
        if isinstance(step.op, WriteCache | Concat) and (cache := step.inputs[0]) and cache.source == "input":
            pairs = zip(cache.shape or (), step.outputs[0].shape or (), strict=False)
            for axis, (stated, needed) in enumerate(pairs):
                is_length = axis == step.op.axis % cache.rank
                if isinstance(stated, str) and isinstance(needed, int) and axis and not is_length:
                    sizes[stated] = needed
    return sizes
