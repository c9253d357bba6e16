"""What Caffe's layers mean, and what holds for all of them: ports, and the fields that forks have added."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from netloupe.formats.caffe.lower import (
    detection,
    foreign,
    images,
    losses,
    movement,
    norms,
    pointwise,
    pooling,
    products,
    recurrent,
    reductions,
    windows,
)
from netloupe.formats.caffe.lower.phase import Phase
from netloupe.formats.caffe.lower.settings import repair
from netloupe.formats.caffe.lower.weights import ImpliedWeights
from netloupe.formats.caffe.unreadable import UNREADABLE, unreadable_reason
from netloupe.model import Details
from netloupe.ops import Builder, Layer, Lowering, ShapeError, Slot, UnknownShapeError
from netloupe.rules import Semantics

_FAMILIES = (detection, images, losses, movement, norms, pointwise, pooling, products, recurrent, reductions, windows)
_KEEPS_SHAPE = frozenset(
    {*pointwise.lowers, *losses.ALWAYS_SCALAR, "batch_norm", "channel_weights", "dropout", "lstm_unit", "softmax"}
) - {"axpy", "eltwise"}
"""The rules whose output size is not affected by any field that a fork has added."""
_SIZED_WITHOUT_SETTINGS = _KEEPS_SHAPE | {
    *losses.lowers,
    *("detection_evaluate", "detection_output", "eltwise", "fork_batch_norm", "lrn", "mvn", "scale", "shuffle_channel"),
}
"""The rules whose output size is not affected by the layer's known settings."""
_IGNORED = frozenset(
    {
        *("include", "exclude", "phase", "param", "loss_weight", "propagate_down", "stable_prod_grad"),
        *("filler", "weight_filler", "bias_filler", "scale_filler", "shift_filler", "slope_filler"),
        *("moving_average_fraction", "momentum", "backward_type", "backward_math", "debug", "debug_info"),
        *("engine", "force_nd_im2col", "conv_algorithm", "conv_algos_override", "cudnn_convolution_algo_seeker"),
        *("forward_type", "forward_math", "cudnn_math_override"),
    }
)
"""The attributes that concern only training, or which implementation runs and how precisely."""


def semantics(phase: Phase) -> Semantics:
    """The semantics of one model. They are not shared, since they remember the implied weights that layers share."""
    lowerings: dict[str, Lowering] = {name: each for family in _FAMILIES for name, each in family.lowers.items()}
    for name, by_phase in (norms.BY_PHASE | pointwise.BY_PHASE).items():
        lowerings[name] = functools.partial(by_phase, phase)
    lowerings["pooling"] = functools.partial(pooling.pooling, is_binary=phase.is_snapshot)
    checked = {name: functools.partial(_checked, lowering) for name, lowering in lowerings.items()}
    return Semantics(
        lowerings={**checked, UNREADABLE.rule: _unreadable},
        ignored_attributes=_IGNORED,
        repair=repair,
        adopt_weights=ImpliedWeights().adopt,
    )


def _unreadable(layer: Layer, graph: Builder) -> Slot:
    raise UnknownShapeError(unreadable_reason(layer.text("place", "some lines")))


def _checked(lowering: Lowering, layer: Layer, graph: Builder) -> Slot | Sequence[Slot | None]:
    if foreign.unknown_names(layer):
        _check_unknown_fields(layer, graph)
    try:
        outputs = lowering(layer, graph)
    except ShapeError as error:
        if foreign.foreign_fields(layer) or layer.operator.fork:
            error.severity = "warning"  # another fork's layer of this name may accept it
        raise
    graph.report(_port_problem(layer))
    if graph.problem:
        graph.inexact(str(graph.problem))
    return outputs


def _check_unknown_fields(layer: Layer, graph: Builder) -> None:
    rule, unread = layer.operator.rule, foreign.unread_settings(layer)
    doubtful = None if rule in _KEEPS_SHAPE else foreign.named_like_a_size(layer)
    if rule not in _SIZED_WITHOUT_SETTINGS:
        doubtful = doubtful or unread or foreign.numbered_integer(layer)
    if doubtful:
        raise UnknownShapeError(f"its field {doubtful.removeprefix('field ')} is not known, and may change the size")
    unused = foreign.unused_blocks(layer)
    layer.ignore(*unused)
    effective = (name for name in foreign.unknown_names(layer) if name not in _IGNORED and name not in unused)
    if name := unread or next(effective, None):
        graph.inexact(f"the effect of its field {name.removeprefix('field '):.80} is not known")


def _port_problem(layer: Layer) -> ShapeError | None:
    operator = layer.operator
    sides = ("bottom", layer.input_count, operator.inputs), ("top", layer.output_count, operator.outputs)
    for side, count, ports in sides:
        least = sum(not port.optional for port in ports)
        if count < least:
            message = f"needs at least {least} {side}(s), but has {count}"
            details: Details = {"value": count, "minimum": least, "unit": f"{side}s"}
            return ShapeError(message, "port-count", "warning" if operator.fork else "error", details=details)
        if count > len(ports) and not any(port.variadic for port in ports):
            message = f"takes at most {len(ports)} {side}(s), but has {count}. Is it written for a fork?"
            details = {"value": count, "limit": len(ports), "unit": f"{side}s"}
            return ShapeError(message, "port-count", "warning", details=details)
    return None
