"""What the classical models compute, where that is plain arithmetic on vectors. Core ML does it in float64."""

from __future__ import annotations

import math
from collections.abc import Sequence

from netloupe.formats.coreml.classes import classify
from netloupe.model import Dim, Fact
from netloupe.model.shape import element_count
from netloupe.ops import (
    Activation,
    Builder,
    Concat,
    Dense,
    Gather,
    Identity,
    Layer,
    LpNorm,
    Reduce,
    ShapeError,
    Slot,
    Softmax,
    Unary,
    Where,
)
from netloupe.ops.compose import cast, divide_unless_zero, reshape, scaled
from netloupe.ops.dims import product
from netloupe.rules import Lowerings

lowers = Lowerings()

_REAL = "float32"


def _stated(layer: Layer, graph: Builder, why: str, macs: Dim = 0) -> Sequence[Slot]:
    inputs = map(layer.optional_input, range(layer.input_count))
    return graph.opaque(why, inputs, *map(layer.stored_output, range(layer.output_count)), macs=macs)


@lowers("StatedOutputs")
def stated_outputs(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """A model of which only the output shapes are known. Trees and look-ups cost no MACs; other costs are unknown."""
    is_free = layer.kind not in ("custom", "svm_classifier", "svm_regressor")
    graph.explain("the file states no shape for it")
    return _stated(
        layer, graph, "only the shapes that the file states are known, not what it computes", 0 if is_free else None
    )


def _takes_arrays(layer: Layer) -> bool:
    return all(x.dtype not in ("map", "string") and x.shape is not None for x in layer.inputs())


def _not_arrays(layer: Layer, graph: Builder, macs: Dim = 0) -> Sequence[Slot]:
    return _stated(layer, graph, "it takes a dictionary, a string or a value of unknown shape", macs)


def _features(layer: Layer, graph: Builder) -> Slot:
    """All inputs as one vector."""
    parts = [reshape(graph, cast(graph, x, _REAL), (product(x.known_shape),)) for x in layer.inputs()]
    return graph.add(Concat(0), *parts) if len(parts) > 1 else parts[0]


def _as_stated(layer: Layer, graph: Builder, x: Slot) -> Sequence[Slot]:
    """A result in the shape and type that the file states, which for a single element may be a plain number."""
    stated = layer.stored_output()
    if stated.dtype in ("map", "string"):
        return _stated(layer, graph, "it gives a dictionary or a string", graph.macs)
    if stated.shape is not None and element_count(stated.shape) == element_count(x.shape) is not None:
        x = reshape(graph, x, stated.shape)
    return [graph.add(Identity(), cast(graph, x, stated.dtype))]


def _weight(layer: Layer, label: str) -> Slot:
    if not layer.has_weight(label):
        raise ShapeError(f"the file has no values for its {label}", "weights-missing", details={"tensor": label})
    return layer.weight(label, dtype=_REAL)


def _weighted_sums(layer: Layer, graph: Builder) -> Slot:
    offset = _weight(layer, "offset") if layer.has_weight("offset") else None
    return graph.add(Dense(), _features(layer, graph), _weight(layer, "weight"), offset)


def _squashed(graph: Builder, x: Slot, curve: str) -> Slot:
    if curve == "Probit":
        return scaled(graph, graph.add(Unary("erf"), scaled(graph, x, math.sqrt(0.5))), 0.5, 0.5)
    return graph.add(Activation("sigmoid"), x) if curve == "Logit" else x


def _curve(layer: Layer) -> str:
    return layer.choice("postEvaluationTransform", {name: name for name in ("NoTransform", "Logit", "Probit")}, "Logit")


@lowers("GLMRegressor")
def linear_regressor(layer: Layer, graph: Builder) -> Sequence[Slot]:
    if not _takes_arrays(layer):
        return _not_arrays(layer, graph, element_count(_weight(layer, "weight").shape))
    return _as_stated(layer, graph, _squashed(graph, _weighted_sums(layer, graph), _curve(layer)))


@lowers("GLMClassifier")
def linear_classifier(layer: Layer, graph: Builder) -> Sequence[Slot]:
    if not _takes_arrays(layer):
        return _not_arrays(layer, graph, element_count(_weight(layer, "weight").shape))
    sums, curve = _weighted_sums(layer, graph), _curve(layer)
    has_reference = layer.choice("classEncoding", {"ReferenceClass": True, "OneVsRest": False}, False)
    if sums.shape == (1,):  # the one row is for the second of two classes
        second = _squashed(graph, sums, curve)
        scores = graph.add(Concat(0), graph.binary("sub", 1, second), second)
    elif has_reference:
        if curve != "Logit":
            graph.inexact("Core ML defines its probit only for two classes")
        scores = graph.add(Softmax(0), graph.add(Concat(0), graph.constant([0], _REAL), sums))
    else:
        scores = graph.add(LpNorm((0,), p=1), _squashed(graph, sums, curve))
    return classify(graph, scores, layer.raw("classLabels") or ())


@lowers("SupportVectorRegressor")
def support_vector_regressor(layer: Layer, graph: Builder) -> Sequence[Slot]:
    if not layer.has_weight("supportVectors"):
        return _stated(layer, graph, "its support vectors are sparse", None)
    vectors = _weight(layer, "supportVectors")
    if not _takes_arrays(layer):
        return _not_arrays(layer, graph, element_count(vectors.shape))
    x, kernel = _features(layer, graph), layer.choice("kernel", {1: "linear", 2: "rbf", 3: "poly", 4: "sigmoid"})
    if kernel == "rbf":
        distances = graph.add(Reduce("sum", (1,)), graph.binary("squared_difference", vectors, x))
        similarity = graph.add(Unary("exp"), scaled(graph, distances, -layer.real("rbfGamma")))
        graph.macs = element_count(vectors.shape)
    else:
        similarity = scaled(
            graph, graph.add(Dense(), x, vectors), layer.real(f"{kernel}Gamma", 1), layer.real(f"{kernel}C", 0)
        )
    if kernel == "poly":
        similarity = graph.binary("pow", similarity, layer.integer("polyDegree"))
    elif kernel == "sigmoid":
        similarity = graph.add(Activation("tanh"), similarity)
    total = graph.add(Dense(), similarity, _weight(layer, "coefficients"))
    return _as_stated(layer, graph, graph.binary("sub", total, layer.real("rho")))


@lowers("Scaler")
def scaler(layer: Layer, graph: Builder) -> Sequence[Slot]:
    if not _takes_arrays(layer):
        return _not_arrays(layer, graph)
    x = _features(layer, graph)
    x = graph.binary("add", x, _weight(layer, "shift")) if layer.has_weight("shift") else x
    return _as_stated(layer, graph, graph.binary("mul", x, _weight(layer, "scale")) if layer.has_weight("scale") else x)


@lowers("Normalizer")
def normalizer(layer: Layer, graph: Builder) -> Sequence[Slot]:
    if not _takes_arrays(layer):
        return _not_arrays(layer, graph)
    x = _features(layer, graph)
    norm = layer.choice("normType", {0: Reduce("max", (0,)), 1: Reduce("l1", (0,)), 2: Reduce("l2", (0,))})
    return _as_stated(layer, graph, divide_unless_zero(graph, x, graph.add(norm, x)))


@lowers("Imputer")
def imputer(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """Replace missing values. Unless the file names a value to replace, that value is NaN."""
    stated = [layer.raw(f"imputed{kind}{form}") for kind in ("Double", "Int64") for form in ("Value", "Array")]
    fills = next((each if isinstance(each, list) else [each] for each in stated if each is not None), None)
    if not fills or not _takes_arrays(layer):
        return _not_arrays(layer, graph)
    x, marks = _features(layer, graph), (layer.raw(f"replace{kind}Value") for kind in ("Double", "Int64"))
    mark = next((each for each in marks if each is not None), math.nan)
    is_missing = graph.add(Unary("is_nan"), x) if math.isnan(mark) else graph.binary("equal", x, mark)
    return _as_stated(layer, graph, graph.add(Where(), is_missing, graph.constant(fills, _REAL), x))


@lowers("FeatureVectorizer")
def feature_vectorizer(layer: Layer, graph: Builder) -> Sequence[Slot]:
    length = sum(size for _, size in layer.raw("inputList") or ())
    if not _takes_arrays(layer):
        return graph.opaque(
            "it takes a dictionary, or a value of unknown shape", layer.inputs(), Fact((length,), _REAL)
        )
    return _as_stated(layer, graph, reshape(graph, _features(layer, graph), (length,)))


@lowers("ArrayFeatureExtractor")
def feature_extractor(layer: Layer, graph: Builder) -> Sequence[Slot]:
    if not _takes_arrays(layer):
        return _not_arrays(layer, graph)
    places = graph.constant(layer.integers("extractIndex"), "int64")
    return _as_stated(layer, graph, graph.add(Gather(), _features(layer, graph), places))


@lowers("OneHotEncoder")
def one_hot_encoder(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """One-hot encoding. An unknown category gives zeros, although Core ML may be set to fail instead."""
    categories = layer.raw("categories") or []
    if not _takes_arrays(layer) or layer.flag("outputSparse") or not all(isinstance(each, int) for each in categories):
        return _stated(layer, graph, "it takes a string, or gives a dictionary")
    layer.ignore("handleUnknown")
    category = reshape(graph, cast(graph, layer.input(), "int64"), (1,))
    return _as_stated(
        layer, graph, cast(graph, graph.binary("equal", category, graph.constant(categories, "int64")), _REAL)
    )


@lowers("IdentityModel")
def identity(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return [graph.add(Identity(), x) for x in layer.inputs()]
