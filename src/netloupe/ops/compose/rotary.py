"""Rotary position embedding."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.model import Details
from netloupe.ops.builder import Builder
from netloupe.ops.compose.movement import split_at, split_evenly, stack
from netloupe.ops.dims import equals, is_at_most, product
from netloupe.ops.errors import ShapeError
from netloupe.ops.lowered import Slot
from netloupe.ops.movement import Concat, Slice, Span
from netloupe.ops.op import like
from netloupe.ops.pointwise import Unary
from netloupe.ops.reshaping import Flatten
from netloupe.ops.shapes import size_along


def turn_pairs(graph: Builder, x: Slot, cosines: Sequence[Slot], sines: Sequence[Slot], is_interleaved: bool) -> Slot:
    """Rotate pairs of features: adjacent ones if interleaved, else one from each half.

    `cosines` and `sines` hold one slot for both members of a pair, or one for each.
    """
    if not is_interleaved:  # written as in PyTorch models, so that a diff finds the same operations
        first, second = split_evenly(graph, x, -1, 2)
        swapped = graph.add(Concat(-1), graph.add(Unary("neg"), second), first)
        cosine, sine = (graph.add(Concat(-1), parts[0], parts[-1]) for parts in (cosines, sines))
        return graph.binary("add", graph.binary("mul", x, cosine), graph.binary("mul", swapped, sine))
    first, second = (graph.add(Slice((Span(-1, start, step=2),)), x) for start in (0, 1))
    turned = (
        graph.binary("sub", graph.binary("mul", first, cosines[0]), graph.binary("mul", second, sines[0])),
        graph.binary("add", graph.binary("mul", first, sines[0]), graph.binary("mul", second, cosines[0])),
    )
    return graph.add(Flatten(-2), stack(graph, turned, -1))


def rotate(graph: Builder, x: Slot, cosine: Slot, sine: Slot, is_interleaved: bool) -> Slot:
    """Rotate as many feature pairs as there are angles, and pass the other features through unchanged."""
    width, turned = size_along(x.shape, -1), product((size_along(cosine.shape, -1), 2))
    if equals(width, turned):
        y = turn_pairs(graph, x, [cosine], [sine], is_interleaved)
    elif not isinstance(turned, int) or not isinstance(width, int):
        return graph.opaque("it is not known how many features it rotates", [x, cosine, sine], like(x.fact))[0]
    elif is_at_most(turned, width):
        first, rest = split_at(graph, x, -1, [turned])
        y = graph.add(Concat(-1), turn_pairs(graph, first, [cosine], [sine], is_interleaved), rest)
    else:
        details: Details = {"value": turned, "expected": width, "unit": "features"}
        raise ShapeError(f"has angles for {turned} features, but a head has {width}", details=details)
    return Slot(y.source, y.index, like(x.fact), y.output)
