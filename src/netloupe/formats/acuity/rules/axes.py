"""Layers that reshape, join, cut, pick or reduce along axes."""

from __future__ import annotations

from netloupe.formats.acuity.dialect import Dialect
from netloupe.formats.acuity.inputs import known_dtype
from netloupe.formats.acuity.loose import as_integers, as_list
from netloupe.formats.acuity.rules.layer import Layer, Rules, TraitRules
from netloupe.model import Shape
from netloupe.rules import Outcome, ShapeError, Traits, UnknownShapeError, movement, reshape
from netloupe.rules.dims import axis_index, input_shapes, replace_dim
from netloupe.rules.elementwise import broadcast

_SLICE_MASKS = {
    "begin_mask": "slice_begin_mask",
    "end_mask": "slice_end_mask",
    "ellipsis_mask": "slice_ellipsis_mask",
    "new_axis_mask": "slice_new_axis_mask",
    "shrink_mask": "slice_shrink_axis_mask",
}


def _ordered_shape(layer: Layer) -> Shape | None:
    """The input of a layer whose result depends on the order of all its axes."""
    if layer.dialect is Dialect.OLD_CAFFE:
        raise UnknownShapeError("this old dialect does not say in which order the layer takes its axes")
    return layer.shape()


def _reshape(layer: Layer) -> Outcome:
    return Outcome([reshape.reshape_copying_zeros(_ordered_shape(layer), layer.dims("shape"))])


def _flatten(layer: Layer) -> Outcome:
    return Outcome([reshape.flatten(_ordered_shape(layer), layer.integer("axis"))])


def _permute(layer: Layer) -> Outcome:
    order = layer.dims("perm")
    shape = reshape.permute(_ordered_shape(layer), order)
    return Outcome([shape], axes=reshape.permute_axes(layer.node.inputs[0].current_axes, order))


def _split(layer: Layer) -> Outcome:
    axis, cuts, count = layer.integer("dim"), layer.integers("slices"), len(layer.node.outputs)
    if layer.flag("unstack"):
        return _unstack(layer, axis)
    if not cuts:
        return Outcome(movement.split_evenly(layer.shape(), axis, count))
    return Outcome(movement.split_at(layer.shape(), axis, cuts))


def _unstack(layer: Layer, axis: int) -> Outcome:
    return Outcome([movement.reduce(layer.shape(), [axis], keep_dims=False)] * len(layer.node.outputs))


def _slice(layer: Layer) -> Outcome:
    shape, starts, sizes = layer.shape(), layer.dims("begin"), layer.dims("size")
    shape = (None,) * len(sizes) if shape is None else shape
    if not len(starts) == len(sizes) == len(shape):
        raise ShapeError(f"its begin and size have {len(starts)} and {len(sizes)} numbers for {len(shape)} axes")
    dims = []
    for dim, start, size in zip(shape, starts, sizes, strict=True):
        if isinstance(dim, int) and start + size > dim:
            raise ShapeError(f"can't take {size} elements from position {start} of an axis of {dim}")
        dims.append(movement.slice_length(dim, start, None) if size == -1 else size)
    return Outcome([tuple(dims)])


def _strided_slice(layer: Layer) -> Outcome:
    starts, ends = layer.dims("slice_begin"), layer.dims("slice_end")
    steps = layer.integers("slice_strides") or [1] * len(starts)
    if not len(starts) == len(ends) == len(steps):
        raise ShapeError("its slice_begin, slice_end and slice_strides differ in length", "invalid-attribute")
    masks = {mask: layer.integer(parameter) for mask, parameter in _SLICE_MASKS.items()}
    return Outcome([movement.strided_slice(layer.shape(), list(zip(starts, ends, steps, strict=True)), **masks)])


def _pad(layer: Layer) -> Outcome:
    amounts = [as_integers(pair) for pair in as_list(layer.node.get("padding_value"))]
    if not amounts or any(len(pair) != 2 for pair in amounts):
        raise UnknownShapeError("its padding_value does not give a pair of numbers for each axis")
    return Outcome([movement.pad(layer.shape(), amounts)])


def _gather(layer: Layer) -> Outcome:
    return Outcome(
        [movement.gather(layer.shape(), layer.shape(1), layer.integer("axis"), layer.integer("batch_dims", 0))]
    )


def _gather_nd(layer: Layer) -> Outcome:
    shape, indices = layer.shape(), layer.shape(1)
    if shape is None or not indices or not isinstance(indices[-1], int):
        return Outcome([None])
    return Outcome([(*indices[:-1], *shape[layer.integer("batch_dims") + indices[-1] :])])


def _one_hot(layer: Layer) -> Outcome:
    axis = layer.integer("axis")
    shape = reshape.unsqueeze(layer.shape(), [axis])
    dtype = known_dtype(layer.node.get("dtype"))
    return Outcome([shape and replace_dim(shape, axis, layer.count("depth"))], dtypes=[dtype])


def _reduce(layer: Layer) -> Outcome:
    shape = movement.reduce(layer.shape(), layer.dims("axis_list") or None, layer.flag("keep_dims"))
    return Outcome([shape] * len(layer.node.outputs))


def _arg(layer: Layer) -> Outcome:
    shape = movement.reduce(layer.shape(), [layer.integer("axis")], layer.flag("keepdims"))
    return Outcome([shape], dtypes=[known_dtype(layer.node.get("output_type"))])


def _top_k(layer: Layer) -> Outcome:
    shape = layer.shape()
    count = layer.count("k") if len(layer.node.inputs) == 1 or "k" in layer.node.attributes else None
    shape = shape and replace_dim(shape, layer.integer("axis"), count)
    return Outcome([shape, shape], dtypes=[layer.node.inputs[0].current_dtype, None])


def _frames(layer: Layer) -> Outcome:
    shape, length, step = layer.shape(), layer.count("frame_length"), layer.count("frame_step")
    if shape is None:
        return Outcome([None])
    axis = axis_index(layer.integer("axis"), len(shape))
    size, reach = shape[axis], 1 if layer.flag("pad_end") else length
    frames = max((size - reach) // step + 1, 0) if isinstance(size, int) else None
    return Outcome([(*shape[:axis], frames, length, *shape[axis + 1 :])])


def _shape(layer: Layer) -> Outcome:
    shape = layer.shape()
    return Outcome([(None if shape is None else len(shape),)], dtypes=[known_dtype(layer.node.get("out_type"))])


RULES: Rules = {
    "reshape": _reshape,
    "flatten": _flatten,
    "permute": _permute,
    "squeeze": lambda layer: Outcome([reshape.squeeze(layer.shape(), layer.dims("axis_list") or None)]),
    "unsqueeze": lambda layer: Outcome([reshape.unsqueeze(layer.shape(), layer.dims("dim"))]),
    "concat": lambda layer: Outcome([movement.concat(input_shapes(layer.node), layer.integer("dim"))]),
    "stack": lambda layer: Outcome([movement.stack(input_shapes(layer.node), layer.integer("axis"))]),
    "split": _split,
    "unstack": lambda layer: _unstack(layer, layer.integer("axis")),
    "slice": _slice,
    "strided_slice": _strided_slice,
    "pad": _pad,
    "tile": lambda layer: Outcome([movement.tile(layer.shape(), layer.dims("multiples"))]),
    "expand": lambda layer: Outcome([broadcast([layer.shape(), tuple(max(dim, 1) for dim in layer.dims("shape"))])]),
    "gather": _gather,
    "gather_nd": _gather_nd,
    "gather_elements": lambda layer: Outcome([layer.shape(1)]),
    "scatter_nd": lambda layer: Outcome([tuple(layer.dims("shape"))], dtypes=[layer.node.inputs[-1].current_dtype]),
    "one_hot": _one_hot,
    "reduce": _reduce,
    "arg": _arg,
    "top_k": _top_k,
    "frames": _frames,
    "shape": _shape,
    "count": lambda layer: Outcome([()], dtypes=[known_dtype(layer.node.get("out_type", "int32"))]),
}
TRAITS: TraitRules = {
    "permute": lambda layer: Traits(settings={"order": tuple(layer.dims("perm"))}),
    "concat": lambda layer: Traits(settings=layer.axis_setting(layer.integer("dim"))),
    "split": lambda layer: Traits(settings=layer.axis_setting(layer.integer("dim"))),
}
