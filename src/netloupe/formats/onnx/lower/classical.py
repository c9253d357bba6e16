"""The ai.onnx.ml operators that store their model in attributes, and the optimisers. Only their shapes are known."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.formats.onnx.lower.kept import keep
from netloupe.model import Dim, Fact
from netloupe.ops import Builder, Layer, Slot
from netloupe.ops.op import like
from netloupe.rules import Lowerings

lowers = Lowerings()

_LABEL_TYPES = {"values_strings": "string", "values_int64s": "int64", "values_floats": "float32"}


def _samples(layer: Layer) -> Dim:
    """The number of samples in the input. An input with one axis is one sample."""
    shape = layer.input().shape
    return None if not shape else shape[0] if len(shape) > 1 else 1


@lowers("classifier")
def classifier(layer: Layer, graph: Builder) -> Sequence[Slot]:
    names = layer.texts("classlabels_strings")
    classes = len(names or layer.integers("classlabels_int64s") or layer.integers("classlabels_ints"))
    scores: Dim = classes or None
    if layer.raw("vectors_per_class") and not layer.raw("prob_a") and classes > 2:
        scores = classes * (classes - 1) // 2  # one for each pair of classes
    samples = _samples(layer)
    return keep(layer, graph, Fact((samples,), "string" if names else "int64"), Fact((samples, scores), "float32"))


@lowers("regressor")
def regressor(layer: Layer, graph: Builder) -> Sequence[Slot]:
    dtype = layer.input().dtype if layer.op.endswith("TreeEnsemble") else "float32"
    targets = layer.integer("n_targets", 0) or layer.integer("targets", 0) or 1
    return keep(layer, graph, Fact((_samples(layer), targets), dtype))


@lowers("label_encoder")
def label_encoder(layer: Layer, graph: Builder) -> Sequence[Slot]:
    held = layer.optional_weight("values_tensor")
    stated = (dtype for name, dtype in _LABEL_TYPES.items() if layer.states(name))
    return keep(layer, graph, Fact(layer.input().shape, next(stated, held.dtype if held else None)))


@lowers("feature_vector")
def feature_vector(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return keep(layer, graph, Fact((_samples(layer), sum(layer.integers("inputdimensions")) or None), "float32"))


@lowers("to_float")
def to_float(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return keep(layer, graph, like(layer.input().fact, "float32"))


@lowers("zip_map")
def zip_map(layer: Layer, graph: Builder) -> Sequence[Slot]:
    graph.explain("it is a sequence of maps, not a tensor")
    return keep(layer, graph, Fact(None, "sequence"))


@lowers("optimizer")
def optimizer(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """An optimiser. Inputs are the rate, the step, weights, gradients and states; outputs are weights and states."""
    tensors = layer.optional_inputs()[2:]
    count = len(tensors) - layer.output_count
    return keep(layer, graph, *(like(x.fact) if x else Fact() for x in tensors[:count] + tensors[2 * count :]))
