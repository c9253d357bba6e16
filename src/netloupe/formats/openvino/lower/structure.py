"""A model's inputs and outputs, its variables, and the layers of files before IR 10."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.catalog import kinds
from netloupe.model import Dim, Fact
from netloupe.model.shape import conflicts
from netloupe.ops import Builder, Identity, Layer, ReadState, Slot, WriteState
from netloupe.ops.dims import product
from netloupe.rules import Lowerings

lowers = Lowerings()


@lowers("result")
def result(layer: Layer, graph: Builder) -> Sequence[Slot]:
    layer.input()
    return []


@lowers("identity")
def identity(layer: Layer, graph: Builder) -> Slot:
    return graph.add(Identity(), layer.input())


@lowers("read_variable")
def read_variable(layer: Layer, graph: Builder) -> Slot:
    """Read a variable. A state with free sizes, such as a cache, is shown as it is in the first inference."""
    layer.ignore("variable_shape", "variable_type")
    first, stored = layer.optional_input(0), layer.stored_output()
    shape = stored.shape if first is None else first.shape
    if shape is not None and stored.shape is not None and not conflicts(shape, stored.shape):
        # Only an empty axis is sure to grow. A free batch stays as the inputs have it.
        pairs = zip(shape, stored.shape, strict=True)
        shape = tuple(layer.at_most(size) if size == 0 and own is None else size for size, own in pairs)
    graph.explain("the size of a state depends on the earlier inferences")
    dtype = stored.dtype or (first.dtype if first else None)
    return graph.add(ReadState(layer.text("variable_id"), Fact(shape, dtype)), first)


@lowers("assign_variable")
def assign_variable(layer: Layer, graph: Builder) -> Sequence[Slot]:
    graph.add_all(WriteState(layer.text("variable_id")), layer.input())
    return [layer.input()] * layer.output_count


@lowers("early")
def early(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """A layer from before IR 10, with its stored shapes. Its MACs are its weights times its positions."""
    facts = [layer.stored_output(index) for index in range(layer.output_count)]
    inputs, kind = list(map(layer.optional_input, range(layer.input_count))), layer.kind
    macs: Dim = None if kind in kinds.PRODUCTS or kind == "loop" else 0
    if kind in ("convolution", "deconvolution", "dense") and layer.has_weight("weights") and facts:
        image = layer.input().shape if kind == "deconvolution" else facts[0].shape
        weights = layer.weight("weights").known_shape
        macs = None if image is None else product((*weights, *image[:1], *image[2:]))
    graph.explain("a file before IR 10 has shapes only for its own input size")
    return graph.opaque("it is a layer of a file before IR 10", inputs, *facts, macs=macs)
