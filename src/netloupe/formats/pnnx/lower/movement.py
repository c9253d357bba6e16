"""Operators that reshape, join, cut, pad or repeat."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.dialects.aten import movement
from netloupe.dialects.aten.lower.arguments import integer, integers, keeps_shape, sizes
from netloupe.model import Details
from netloupe.ops import Builder, Layer, Reshape, ShapeError, Slot, Split, Transpose, UnknownShapeError, Unsqueeze
from netloupe.ops.compose import flip, stack, swap_axes
from netloupe.rules import Lowerings

lowers = Lowerings()

_PAD_MODULES = {"nn.Reflection": "reflect", "nn.Replication": "replicate"}


@lowers("reshape")
def reshape(layer: Layer, graph: Builder) -> Slot:
    """A 0 that the file states copies the input's size, as in ONNX, from which pnnx also converts."""
    if layer.alias == "Tensor.reshape_as":
        return graph.add(Reshape(layer.input(1).known_shape), layer.input())
    x, shape = layer.input(), sizes(layer, graph, "shape", 1)
    return graph.add(Reshape(shape, copies_zeros=0 in shape and 0 not in (x.shape or ())), x)


@lowers("flatten")
def flatten(layer: Layer, graph: Builder) -> Slot:
    first = integer(layer, graph, "start_dim", 1 if layer.alias == "nn.Flatten" else 0)
    return movement.flatten(graph, layer.input(), first, integer(layer, graph, "end_dim", -1))


@lowers("unflatten")
def unflatten(layer: Layer, graph: Builder) -> Slot:
    return movement.unflatten(graph, layer.input(), integer(layer, graph, "dim"), sizes(layer, graph, "sizes"))


@lowers("squeeze")
def squeeze(layer: Layer, graph: Builder) -> Slot:
    return movement.squeeze(graph, layer.input(), integers(layer, graph, "dim", ()) or None)


@lowers("unsqueeze")
def unsqueeze(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Unsqueeze(integers(layer, graph, "dim")), layer.input())


@lowers("permute")
def permute(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Transpose(integers(layer, graph, "dims")), layer.input())


@lowers("transpose")
def transpose(layer: Layer, graph: Builder) -> Slot:
    """The defaults are those of `torch.t`."""
    x, axes = layer.input(), (integer(layer, graph, "dim0", 0), integer(layer, graph, "dim1", -1))
    return swap_axes(graph, x, *axes) if x.rank else x


@lowers("expand")
def expand(layer: Layer, graph: Builder) -> Slot:
    if layer.alias == "Tensor.expand_as":
        return movement.expand(graph, layer.input(), layer.input(1).known_shape)
    name = "shape" if layer.states("shape") else "sizes"  # older files have the former
    return movement.expand(graph, layer.input(), sizes(layer, graph, name, 1))


@lowers("repeat")
def repeat(layer: Layer, graph: Builder) -> Slot:
    name = "dims" if layer.alias == "torch.tile" or layer.states("dims") else "sizes"
    return movement.tile(graph, layer.input(), sizes(layer, graph, name, 1))


@lowers("flip")
@keeps_shape
def reverse(layer: Layer, graph: Builder) -> Slot:
    return flip(graph, layer.input(), integers(layer, graph, "dims"))


@lowers("roll")
@keeps_shape
def roll(layer: Layer, graph: Builder) -> Slot:
    return movement.roll(graph, layer.input(), sizes(layer, graph, "shifts"), integers(layer, graph, "dims", ()))


@lowers("pad")
def pad(layer: Layer, graph: Builder) -> Slot:
    usual = movement.PAD_MODES[_PAD_MODULES.get(layer.alias.partition("Pad")[0], "constant")]
    mode = layer.choice("mode", {None: usual, **movement.PAD_MODES}, usual)
    amounts = sizes(layer, graph, "padding" if layer.states("padding") else "pad", 1)
    return movement.pad(graph, layer.input(), amounts, mode, layer.real("value", 0))


def _parts(layer: Layer) -> list[Slot]:
    parts = layer.inputs()
    if parts[0].fact.items is not None:
        raise UnknownShapeError("it takes its inputs as one list")
    return parts


@lowers("concat")
def concat(layer: Layer, graph: Builder) -> Slot:
    return movement.cat(graph, _parts(layer), layer.integer("dim", 0))


@lowers("stack")
def stack_inputs(layer: Layer, graph: Builder) -> Slot:
    return stack(graph, movement.promoted(graph, _parts(layer)), layer.integer("dim", 0))


@lowers("split")
def split(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, dim, lengths = layer.input(), integer(layer, graph, "dim", 0), sizes(layer, graph, "split_size_or_sections", 1)
    if len(lengths) == 1:
        return movement.split(graph, x, lengths[0], dim, layer.output_count)
    return graph.add_all(Split(dim, lengths), x)


@lowers("chunk")
def chunk(layer: Layer, graph: Builder) -> Sequence[Slot]:
    chunks, dim = integer(layer, graph, "chunks"), integer(layer, graph, "dim", 0)
    return movement.chunk(graph, layer.input(), chunks, dim, layer.output_count)


@lowers("tensor_split")
def tensor_split(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, dim = layer.input(), integer(layer, graph, "dim", 0)
    if layer.states("indices") or layer.input_count > 1:
        return movement.tensor_split(graph, x, sizes(layer, graph, "indices"), dim)
    if (sections := layer.integer("sections", layer.output_count)) != layer.output_count:
        details: Details = {"value": layer.output_count, "expected": sections, "unit": "outputs"}
        message = f"cuts {sections} sections, but has {layer.output_count} outputs"
        raise ShapeError(message, "port-count", details=details)
    return movement.tensor_split_evenly(graph, x, sections, dim)
