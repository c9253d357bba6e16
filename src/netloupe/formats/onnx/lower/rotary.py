"""Rotary position embedding, in ONNX's spelling and in ONNX Runtime's."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.onnx.lower.operands import named_input, ranked
from netloupe.model import Dim
from netloupe.ops import Builder, Gather, Layer, Reshape, Slot, Unsqueeze
from netloupe.ops.compose import cast, join_heads, positions, rotate, split_heads
from netloupe.ops.dims import differs, exact_quotient, product
from netloupe.ops.op import like
from netloupe.ops.shapes import size_along
from netloupe.rules import Lowerings

lowers = Lowerings()


def counted_from(graph: Builder, start: Slot, steps: Dim) -> Slot:
    """The positions of `steps` steps, as samples × steps. `start` has a number for each sample, or one for all."""
    return graph.binary("add", graph.add(Reshape((-1, 1)), cast(graph, start, "int64")), positions(graph, steps))


def rotated(
    graph: Builder, operands: Sequence[Slot], tables: tuple[Slot, Slot], places: Slot | None, is_interleaved: bool
) -> list[Slot]:
    """Rotate values of batch × heads × steps × width.

    `places` selects each step's row of the cosine and sine tables.
    """
    rows = (graph.add(Gather(), ranked(table, 2), ranked(places, 2)) if places else table for table in tables)
    cosine, sine = (graph.add(Unsqueeze((1,)), ranked(each, 3)) for each in rows)
    return [rotate(graph, x, cosine, sine, is_interleaved) for x in operands]


@lowers("rotary_embedding")
def rotary_embedding(layer: Layer, graph: Builder) -> Slot:
    x, places = layer.input(), named_input(layer, "position_ids")
    first = 2 if layer.defines("is_packed_batching") else 1
    tables = layer.input(first), layer.input(first + 1)
    turned = product((size_along(tables[0].shape or None, -1), 2))
    heads = layer.integer("num_heads", 0) or exact_quotient(size_along(x.shape or None, -1), turned or None)
    if (
        x.shape is None
        or (x.rank != 4 and not (heads and isinstance(heads, int)))
        or (places and places.shape is None)
        or differs(layer.integer("rotary_embedding_dim", 0) or None, turned)
        or layer.flag("is_packed_batching")
        or layer.real("scale", 1) != 1
    ):
        return graph.opaque(
            "it is not known which features it rotates by which angles", layer.optional_inputs(), like(x.fact)
        )[0]
    by_head = split_heads(graph, ranked(x, 3), heads) if x.rank != 4 and isinstance(heads, int) else x
    if places and places.shape in ((), (1,)):
        places = counted_from(graph, places, by_head.known_shape[2])
    y = rotated(graph, [by_head], tables, places, layer.flag("interleaved"))[0]
    return y if x.rank == 4 else join_heads(graph, y)
