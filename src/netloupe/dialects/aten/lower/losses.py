"""Losses."""

from __future__ import annotations

from collections.abc import Sequence

from netloupe.dialects.aten import arithmetic
from netloupe.dialects.aten.lower.arguments import integer, named_input
from netloupe.dialects.aten.lower.settings import real
from netloupe.model import Fact
from netloupe.model.dtypes import is_float
from netloupe.ops import (
    Activation,
    Builder,
    Clip,
    Gather,
    GatherElements,
    Layer,
    Reduce,
    Slot,
    Softmax,
    Squeeze,
    Unary,
    UnknownShapeError,
    Unsqueeze,
    Where,
)
from netloupe.ops.compose import align, cast, reshape, scaled
from netloupe.rules import Lowerings

lowers = Lowerings()

_REDUCTIONS = {name: name for name in ("none", "mean", "sum")}
_MIN_LOGARITHM = -100
"""`binary_cross_entropy` clamps its logarithms to this, so that its result stays finite."""


@lowers("elementwise_loss")
def elementwise_loss(layer: Layer, graph: Builder) -> Slot:
    x, target = layer.input(), layer.input(1)
    dtype = arithmetic.result_type(x, target)
    losses = _of_each_element(layer, graph, cast(graph, x, dtype), cast(graph, target, dtype))
    if weight := named_input(layer, "weight"):
        losses = graph.binary("mul", losses, weight)
    return _reduced(graph, losses, layer.choice("reduction", _REDUCTIONS))


def _reduced(graph: Builder, losses: Slot, reduction: str) -> Slot:
    return losses if reduction == "none" else graph.add(Reduce("sum" if reduction == "sum" else "mean", None), losses)


def _of_each_element(layer: Layer, graph: Builder, x: Slot, target: Slot) -> Slot:
    match layer.op:
        case "mse_loss":
            return graph.binary("squared_difference", x, target)
        case "l1_loss" | "smooth_l1_loss" | "huber_loss":
            distance = graph.add(Unary("abs"), graph.binary("sub", x, target))
            is_huber = layer.op == "huber_loss"
            if not (bend := real(layer, graph, "delta" if is_huber else "beta", 0)):
                return distance
            near, far = (
                scaled(graph, graph.add(Unary("square"), distance), 0.5 / bend),
                scaled(graph, distance, 1, -bend / 2),
            )
            return scaled(
                graph, graph.add(Where(), graph.binary("less", distance, bend), near, far), bend if is_huber else 1
            )
        case "binary_cross_entropy":
            chances = x, graph.binary("sub", 1, x)
            yes, no = (graph.add(Clip(_MIN_LOGARITHM), graph.add(Unary("log"), each)) for each in chances)
            return _binary_entropy(graph, yes, no, target)
        case "binary_cross_entropy_with_logits":
            yes, no = (graph.add(Activation("log_sigmoid"), each) for each in (x, graph.add(Unary("neg"), x)))
            weight = named_input(layer, "pos_weight")
            return _binary_entropy(graph, graph.binary("mul", yes, weight) if weight else yes, no, target)
        case "kl_div" if layer.flag("log_target"):
            return graph.binary("mul", graph.add(Unary("exp"), target), graph.binary("sub", target, x))
        case "kl_div":
            nonzero = graph.add(Where(), graph.binary("equal", target, 0), graph.scalar(1, target.dtype), target)
            return graph.binary("mul", target, graph.binary("sub", graph.add(Unary("log"), nonzero), x))
    raise UnknownShapeError("its function is not known")


def _binary_entropy(graph: Builder, log_yes: Slot, log_no: Slot, target: Slot) -> Slot:
    of_no = graph.binary("mul", graph.binary("sub", target, 1), log_no)
    return graph.binary("sub", of_no, graph.binary("mul", target, log_yes))


@lowers("class_loss")
def class_loss(layer: Layer, graph: Builder) -> Sequence[Slot]:
    """A classification loss, and the total weight of the targets. A target is a class, or a probability for each."""
    x, target, reduction = layer.input(), layer.input(1), layer.choice("reduction", _REDUCTIONS)
    axis, smoothing = int(x.rank > 1), real(layer, graph, "label_smoothing", 0)
    x = graph.add(Softmax(axis, log=True), x) if layer.op == "cross_entropy_loss" else x
    by_class, zero = named_input(layer, "weight"), graph.scalar(0, x.dtype)
    costs = graph.add(Unary("neg"), graph.binary("mul", x, align(graph, by_class, x.rank, axis)) if by_class else x)
    if is_float(target.dtype):
        losses, counts, weights = graph.add(Reduce("sum", (axis,)), graph.binary("mul", costs, target)), None, None
    else:
        target = cast(graph, reshape(graph, target, ()) if x.rank == 1 else target, "int64")
        counts = graph.binary("not_equal", target, integer(layer, graph, "ignore_index"))
        classes = graph.add(Where(), counts, target, graph.scalar(0, "int64"))
        picked = graph.add(GatherElements(axis), costs, graph.add(Unsqueeze((axis,)), classes))
        losses = graph.add(Squeeze((axis,)), picked)
        weights = graph.add(Gather(), by_class, classes) if by_class else graph.scalar(1, x.dtype)
    if smoothing:
        of_any_class = scaled(graph, graph.add(Reduce("mean", (axis,)), costs), smoothing)
        losses = graph.binary("add", scaled(graph, losses, 1 - smoothing), of_any_class)
    if not counts:
        return [_reduced(graph, losses, reduction)]
    losses = graph.add(Where(), counts, losses, zero)
    if reduction == "none" and axis:
        return [losses, zero]
    loss, weight = (_reduced(graph, each, "sum") for each in (losses, graph.add(Where(), counts, weights, zero)))
    return [graph.binary("div", loss, weight) if reduction == "mean" else loss, weight]


@lowers("ctc_loss")
def ctc_loss(layer: Layer, graph: Builder) -> Slot:
    x = layer.input()
    shape = x.known_shape[1:-1] if layer.choice("reduction", _REDUCTIONS) == "none" else ()
    return graph.opaque("ONNX has no such loss", layer.inputs(), Fact(shape, x.dtype))[0]
