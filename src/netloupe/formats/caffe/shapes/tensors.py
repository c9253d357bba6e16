"""Stock Caffe's layers without weights or windows."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from netloupe.formats.caffe.records import as_list
from netloupe.formats.caffe.shapes.settings import axis_name, flag, number, numbers, width
from netloupe.model import Node, format_shape
from netloupe.model.shape import conflicts, element_count
from netloupe.rules import Outcome, Rule, ShapeError, Traits, UnknownShapeError, movement, reshape
from netloupe.rules.dims import axis_index, input_shape, input_shapes, product, replace_dim, with_rank
from netloupe.rules.elementwise import equal_shapes


def _elementwise(node: Node) -> Outcome:
    return Outcome([input_shape(node)] * len(node.outputs))


def _softmax(node: Node) -> Outcome:
    if (shape := input_shape(node)) is not None:
        axis_index(number(node, "axis"), len(shape))
    return Outcome([shape])


def _lrn(node: Node) -> Outcome:
    is_even = number(node, "local_size") % 2 == 0
    problem = ShapeError("needs an odd local_size", "invalid-attribute") if is_even else None
    return Outcome([with_rank(input_shape(node), 4)], problem=problem)


def _mvn(node: Node) -> Outcome:
    shape = input_shape(node)
    return Outcome([None if shape is None else shape + (1,) * (4 - len(shape))])


def _eltwise(node: Node) -> Outcome:
    count, problem = len(as_list(node.get("coeff"))), None
    if count not in (0, len(node.inputs)):
        problem = ShapeError(f"has {count} coeff for {len(node.inputs)} bottoms", "invalid-attribute")
    elif len(node.inputs) == 1:
        problem = ShapeError(
            "stock Caffe needs two bottoms or more. Is it written for a fork?", "port-count", "warning"
        )
    return Outcome([equal_shapes(input_shapes(node))], problem=problem)


def _axis(node: Node) -> int:
    """Concat and Slice also have an older name for it."""
    return number(node, next((name for name in ("concat_dim", "slice_dim") if name in node.attributes), "axis"))


def _concat(node: Node) -> Outcome:
    return Outcome([movement.concat(input_shapes(node), _axis(node))])


def _slice(node: Node) -> Outcome:
    cuts = numbers(node, "slice_point")
    if not cuts:
        return Outcome(movement.split_evenly(input_shape(node), _axis(node), len(node.outputs)))
    if len(cuts) + 1 != len(node.outputs):
        raise ShapeError(f"{len(cuts)} slice_point make {len(cuts) + 1} tops, not {len(node.outputs)}", "port-count")
    return Outcome(movement.split_at(input_shape(node), _axis(node), cuts))


def _flatten(node: Node) -> Outcome:
    shape, first, last = input_shape(node), number(node, "axis"), number(node, "end_axis")
    if shape is None and (first, last) == (1, -1):
        return Outcome([(None, None)])
    return Outcome([reshape.flatten(shape, first, last)])


def _reshape(node: Node) -> Outcome:
    shape, target = input_shape(node), numbers(node, "shape")
    axis, count = number(node, "axis"), number(node, "num_axes")
    if shape is None:
        return Outcome([reshape.reshape_copying_zeros(None, target) if (axis, count) == (0, -1) else None])
    start = axis if axis >= 0 else len(shape) + axis + 1
    end = len(shape) if count == -1 else start + count
    if not 0 <= start <= end <= len(shape):
        raise ShapeError(f"axis {axis} and num_axes {count} do not fit {format_shape(shape)}")
    copied = [index for index, dim in enumerate(target) if dim == 0]
    if copied and start + copied[-1] >= len(shape):
        raise ShapeError(f"copies axis {start + copied[-1]}, which {format_shape(shape)} does not have")
    dims = [dim or shape[start + index] for index, dim in enumerate(target)]
    middle = reshape.reshape(shape[start:end], dims, [index for index in copied if start + index < end])
    return Outcome([(*shape[:start], *middle, *shape[end:])])


def _crop(node: Node) -> Outcome:
    shape, like = input_shape(node), input_shape(node, 1)
    if shape is None and like is None:
        return Outcome([None])
    rank = len(shape or like or ())
    shape, like, axis = with_rank(shape, rank), with_rank(like, rank), axis_index(number(node, "axis"), rank)
    offsets = numbers(node, "offset") or [0]
    if len(offsets) not in (1, rank - axis):
        raise ShapeError(f"has {len(offsets)} offsets for {rank - axis} axes", "invalid-attribute")
    for size, wanted, offset in zip(shape[axis:], like[axis:], offsets * rank, strict=False):
        if isinstance(size, int) and isinstance(wanted, int) and wanted + offset > size:
            raise ShapeError(f"can't take {wanted} from offset {offset} of an axis of {size}")
    return Outcome([(*shape[:axis], *like[axis:])])


def _tile(node: Node) -> Outcome:
    shape = input_shape(node)
    if shape is None:
        return Outcome([None])
    axis = axis_index(number(node, "axis"), len(shape))
    return Outcome([replace_dim(shape, axis, product((shape[axis], width(node, "tiles"))))])


def _reduction(node: Node) -> Outcome:
    shape, axis = input_shape(node), number(node, "axis")
    if shape is None:
        return Outcome([() if axis == 0 else None])
    return Outcome([shape[: axis_index(axis, len(shape))]])


def _argmax(node: Node) -> Outcome:
    shape, top = input_shape(node), width(node, "top_k")
    if shape is None:
        return Outcome([None])
    if "axis" in node.attributes:
        return Outcome([replace_dim(shape, number(node, "axis"), top)])
    return Outcome([(shape[0], 2 if flag(node, "out_max_val") else 1, top) + (1,) * (len(shape) - 3)])


def _batch_reindex(node: Node) -> Outcome:
    shape = input_shape(node)
    return Outcome([shape and replace_dim(shape, 0, with_rank(input_shape(node, 1), 1)[0])])


def _filter(node: Node) -> Outcome:
    """Caffe sizes the tops for the case that every item passes."""
    return Outcome(input_shapes(node)[:-1])


def _label_problem(node: Node) -> ShapeError | None:
    """A size given for the data alone leaves the labels at the file's batch, which is no fault of the model."""
    scores, labels = input_shape(node), input_shape(node, 1)
    if scores is None or any(value.is_resized for value in node.inputs):
        return None
    needed = element_count(replace_dim(scores, number(node, "axis", 1), 1))
    if needed is None or element_count(labels) in (None, needed):
        return None
    return ShapeError(f"needs {needed:,} labels, one for each prediction")


def _class_loss(node: Node) -> Outcome:
    return Outcome([(), input_shape(node)], problem=_label_problem(node))


def _accuracy(node: Node) -> Outcome:
    shape = input_shape(node)
    classes = None if shape is None else shape[axis_index(number(node, "axis"), len(shape))]
    return Outcome([(), (classes,)], problem=_label_problem(node))


def _pair_loss(node: Node) -> Outcome:
    counts = [(element_count(input_shape(node, index)),) for index in (0, 1)]
    differs = conflicts(*counts) and not any(value.is_resized for value in node.inputs)
    return Outcome([()], problem=ShapeError("needs as many targets as predictions") if differs else None)


def _python(node: Node) -> Outcome:
    raise UnknownShapeError("a Python layer's own code decides the size")


def _axis_traits(node: Node) -> Traits:
    return Traits(settings={"axis": axis_name(node, _axis(node))})


RULES: Mapping[str, Rule] = {
    "elementwise": _elementwise,
    "relu": _elementwise,
    "clip": _elementwise,
    "softmax": _softmax,
    "lrn": _lrn,
    "mvn": _mvn,
    "eltwise": _eltwise,
    "concat": _concat,
    "slice": _slice,
    "flatten": _flatten,
    "reshape": _reshape,
    "crop": _crop,
    "tile": _tile,
    "reduction": _reduction,
    "argmax": _argmax,
    "batch_reindex": _batch_reindex,
    "filter": _filter,
    "accuracy": _accuracy,
    "class_loss": _class_loss,
    "pair_loss": _pair_loss,
    "loss": lambda node: Outcome([()]),
    "sink": lambda node: Outcome([]),
    "python": _python,
}
TRAITS: Mapping[str, Callable[[Node], Traits]] = {
    "relu": lambda node: Traits(settings={"slope": float(node.get("negative_slope"))}),
    "clip": lambda node: Traits(settings={name: float(node.get(name)) for name in ("min", "max")}),
    "lrn": lambda node: Traits(
        settings={"mode": "within" if node.get("norm_region") == "WITHIN_CHANNEL" else "across"}
    ),
    "softmax": _axis_traits,
    "concat": _axis_traits,
    "slice": _axis_traits,
}
