"""Losses and Accuracy. Each gives a single number, whatever its bottoms are, and `loss_weight` does not change it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from netloupe.formats.caffe.lower.settings import real
from netloupe.model import Details, Fact
from netloupe.model.shape import conflicts, element_count
from netloupe.ops import (
    Activation,
    Builder,
    Clip,
    Layer,
    Reduce,
    ShapeError,
    Slot,
    Softmax,
    Unary,
    UnknownShapeError,
    Where,
)
from netloupe.ops.compose import cast, positions, real_size, reshape
from netloupe.ops.dims import product
from netloupe.ops.shapes import axis_index, replace_dim, size_along
from netloupe.rules import Lowerings

lowers = Lowerings()

ALWAYS_SCALAR = ("loss", "logistic_loss", "hinge_loss", "contrastive_loss")
"""The rules that do not check their bottoms."""
_SMALLEST_FLOAT = 2.0**-126
_SMALLEST_PROBABILITY = 1e-20

_Formula = Callable[[Layer, Builder], Sequence[Slot]]


def _by_formula(layer: Layer, graph: Builder, formula: _Formula | None, *facts: Fact) -> Sequence[Slot]:
    """Lower a loss by its formula. If that does not fit the bottoms, the tops are opaque, with these facts."""
    why = "it serves only training"
    try:
        if formula:
            return formula(layer, graph)
    except (ShapeError, UnknownShapeError) as error:
        why = str(error) or "the shape of its input is not known"
    return graph.opaque(why, map(layer.input, range(layer.input_count)), *facts)


def _check_labels(layer: Layer, graph: Builder) -> None:
    """Check the number of labels, unless the user resized the data alone, which leaves them at the file's batch."""
    scores, labels = layer.input(0).shape, element_count(layer.input(1).shape)
    needed = None if scores is None else element_count(replace_dim(scores, layer.integer("axis", 1), 1))
    if needed is not None and labels not in (None, needed) and not layer.is_resized:
        details: Details = {"expected": needed, "unit": "values"}
        graph.report(ShapeError(f"needs {needed:,} labels, one for each prediction", details=details))


def _sum(graph: Builder, x: Slot, axes: tuple[int, ...] | None = None) -> Slot:
    return graph.add(Reduce("sum", axes, keeps_axes=axes == (1,)), x)


def _where(graph: Builder, condition: Slot, x: Slot) -> Slot:
    """`x` where the condition holds, else 0."""
    return graph.add(Where(), condition, x, graph.scalar(0, x.dtype))


def _by_class(layer: Layer, graph: Builder, x: Slot, axis: int, last: int | None = None) -> tuple[Slot, Slot, Slot]:
    """`x` as samples × classes × positions, the labels in a matching shape, and a mask of the labelled classes."""
    shape, axis = x.known_shape, axis_index(axis, x.rank)
    end = axis + 1 if last is None else last
    samples, classes, places = product(shape[:axis]), product(shape[axis:end]), product(shape[end:])
    labels = cast(graph, reshape(graph, layer.input(1), (samples, 1, places)), "int64")
    is_labelled = graph.binary("equal", labels, reshape(graph, positions(graph, classes), (classes, 1)))
    return reshape(graph, x, (samples, classes, places)), labels, is_labelled


def _valid(layer: Layer, graph: Builder, labels: Slot) -> Slot | None:
    ignored = layer.optional_integer("ignore_label")
    return None if ignored is None else graph.binary("not_equal", cast(graph, labels, "int64"), ignored)


def _normalized(layer: Layer, graph: Builder, losses: Slot, valid: Slot | None, usual: str) -> Slot:
    """The sum of the valid losses, divided as `normalization` or the older `normalize` says."""
    if layer.states("normalization"):
        layer.ignore("normalize")
        usual = layer.choice("normalization", {mode: mode for mode in ("FULL", "VALID", "BATCH_SIZE", "NONE")}, usual)
    elif layer.states("normalize"):
        usual = "VALID" if layer.flag("normalize") else "BATCH_SIZE"
    whole = _sum(graph, _where(graph, valid, losses) if valid else losses)
    if usual == "NONE":
        return whole
    if usual == "VALID" and valid:
        return _mean(graph, whole, _sum(graph, cast(graph, valid, "float32")))
    return _mean(graph, whole, real_size(graph, product(losses.known_shape[: 1 if usual == "BATCH_SIZE" else None])))


def _mean(graph: Builder, whole: Slot, count: Slot) -> Slot:
    return graph.binary("div", whole, graph.add(Clip(1.0), count))


def _per_sample(layer: Layer, graph: Builder, losses: Slot, factor: int = 1) -> list[Slot]:
    """The sum of the losses divided by the batch size, as the older losses do whatever their `loss_param` says."""
    layer.ignore("normalize", "normalization")
    samples = size_along(layer.input().known_shape, 0)
    return [graph.binary("div", _sum(graph, losses), real_size(graph, product((samples, factor))))]


def _negative_log_likelihood(graph: Builder, probabilities: Slot, is_labelled: Slot, least: float) -> Slot:
    """-log of the labelled class's probability."""
    own = _sum(graph, _where(graph, is_labelled, probabilities), (1,))
    return graph.add(Unary("neg"), graph.add(Unary("log"), graph.add(Clip(least), own)))


def _softmax_loss(layer: Layer, graph: Builder) -> Sequence[Slot]:
    axis = layer.integer("axis", 1)
    softmax = graph.add(Softmax(axis), layer.input())
    probabilities, labels, is_labelled = _by_class(layer, graph, softmax, axis)
    losses = _negative_log_likelihood(graph, probabilities, is_labelled, _SMALLEST_FLOAT)
    return _normalized(layer, graph, losses, _valid(layer, graph, labels), "VALID"), softmax


def _accuracy(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """Accuracy. A prediction is right if at most `top_k` classes, its own included, score as high as the label."""
    scores, labels, is_labelled = _by_class(layer, graph, layer.input(), layer.integer("axis", 1))
    rivals = graph.binary("greater_equal", scores, _sum(graph, _where(graph, is_labelled, scores), (1,)))
    is_right = graph.binary("less_equal", _sum(graph, cast(graph, rivals, "float32"), (1,)), layer.count("top_k", 1))
    valid = _valid(layer, graph, labels)
    counted = cast(graph, graph.binary("and", is_labelled, valid) if valid else is_labelled, "float32")
    right = _where(graph, is_right, counted)
    by_top = (None, (0, 2))[: layer.output_count]
    return [_mean(graph, _sum(graph, right, axes), _sum(graph, counted, axes)) for axes in by_top]


def _logistic_loss(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x = layer.input()
    probabilities, _, is_labelled = _by_class(layer, graph, x, 1, x.rank)
    return _per_sample(layer, graph, _negative_log_likelihood(graph, probabilities, is_labelled, _SMALLEST_PROBABILITY))


def _hinge_loss(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x = layer.input()
    scores, _, is_labelled = _by_class(layer, graph, x, 1, x.rank)
    signed = graph.add(Where(), is_labelled, graph.add(Unary("neg"), scores), scores)
    losses = graph.add(Activation("relu"), graph.binary("add", signed, 1))
    is_squared = layer.choice("norm", {"L1": False, "L2": True}, False)
    return _per_sample(layer, graph, graph.add(Unary("square"), losses) if is_squared else losses)


def _targets(layer: Layer, graph: Builder) -> Slot:
    return reshape(graph, layer.input(1), layer.input(0).known_shape)


def _euclidean_loss(layer: Layer, graph: Builder) -> Sequence[Slot]:
    return _per_sample(layer, graph, graph.binary("squared_difference", layer.input(), _targets(layer, graph)), 2)


def _cross_entropy_loss(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, targets = layer.input(), _targets(layer, graph)
    losses = graph.binary("sub", graph.add(Activation("softplus"), x), graph.binary("mul", x, targets))
    return [_normalized(layer, graph, losses, _valid(layer, graph, targets), "BATCH_SIZE")]


def _contrastive_loss(layer: Layer, graph: Builder) -> Sequence[Slot]:
    x, margin = layer.input(), real(layer, graph, "margin", 1)
    squares = graph.binary("squared_difference", x, _targets(layer, graph))
    squared = graph.add(Reduce("sum", tuple(range(1, x.rank))), squares)
    is_legacy = layer.flag("legacy_version")
    distance = squared if is_legacy else graph.add(Unary("sqrt"), squared)
    short = graph.add(Activation("relu"), graph.binary("sub", margin, distance))
    labels = cast(graph, reshape(graph, layer.input(2), squared.known_shape), "int64")
    apart = short if is_legacy else graph.add(Unary("square"), short)
    return _per_sample(layer, graph, graph.add(Where(), graph.binary("equal", labels, 0), apart, squared), 2)


def _scalar_loss(formula: _Formula | None, layer: Layer, graph: Builder) -> Sequence[Slot]:
    return _by_formula(layer, graph, formula, Fact(()))


def _class_loss(formula: _Formula | None, layer: Layer, graph: Builder) -> Sequence[Slot]:
    _check_labels(layer, graph)
    return _by_formula(layer, graph, formula, Fact(()), Fact(layer.input().shape))


def _pair_loss(formula: _Formula, layer: Layer, graph: Builder) -> Sequence[Slot]:
    if conflicts(*((element_count(layer.input(index).shape),) for index in (0, 1))) and not layer.is_resized:
        graph.report(ShapeError("needs as many targets as predictions"))
    return _by_formula(layer, graph, formula, Fact(()))


@lowers("accuracy")
def accuracy(layer: Layer, graph: Builder) -> Sequence[Slot]:
    classes = size_along(layer.input().shape, layer.integer("axis", 1))
    _check_labels(layer, graph)
    return _by_formula(layer, graph, _accuracy, Fact(()), Fact((classes,)))


lowers.update(
    loss=functools.partial(_scalar_loss, None),
    logistic_loss=functools.partial(_scalar_loss, _logistic_loss),
    hinge_loss=functools.partial(_scalar_loss, _hinge_loss),
    contrastive_loss=functools.partial(_scalar_loss, _contrastive_loss),
    class_loss=functools.partial(_class_loss, None),
    softmax_loss=functools.partial(_class_loss, _softmax_loss),
    pair_loss=functools.partial(_pair_loss, _euclidean_loss),
    cross_entropy_loss=functools.partial(_pair_loss, _cross_entropy_loss),
)
