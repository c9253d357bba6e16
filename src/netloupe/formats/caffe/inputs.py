"""What a file says about the sizes of a net's inputs."""

from __future__ import annotations

from typing import Any

from netloupe import budget, limits
from netloupe.formats.caffe.catalog import OperatorExtra
from netloupe.formats.caffe.net import Layer, Net
from netloupe.formats.caffe.records import Fields, as_list
from netloupe.formats.caffe.unreadable import unreadable_reason
from netloupe.model import Details, Dim, Finding, Graph, Shape, Unknown, Value

_IMAGE_RANKS = (4,)
_LABEL_RANKS = (1, 2, 3, 4)


def net_inputs(net: Net) -> list[Value]:
    names = net.fields.get("input", [])
    shapes = _net_shapes(net.fields)
    if len(shapes) != len(names):
        return [_input(name, None) for name in names]
    return [_input(name, _shape(dims, net.file_name)) for name, dims in zip(names, shapes, strict=True)]


def check_net_inputs(net: Net) -> list[Finding]:
    names, dims = net.fields.get("input", []), net.fields.get("input_dim", [])
    shapes = _net_shapes(net.fields)
    if len(shapes) == len(names) or not (dims or shapes):
        return []
    stated = f"{len(net.fields.get('input_shape', ()))} input_shape and {len(dims)} input_dim"
    hint = "Give each input one input_shape, or four input_dim."
    details: Details = {"value": (len(net.fields.get("input_shape", ())), len(dims)), "expected": len(names)}
    return [
        Finding(
            "error", "invalid-attribute", f"the net has {len(names)} input(s), but {stated}. {hint}", details=details
        )
    ]


def _net_shapes(fields: Fields) -> list[list[Any]]:
    dims = fields.get("input_dim", [])
    return fields.get("input_shape") or [dims[start : start + 4] for start in range(0, len(dims) - 3, 4)]


def is_source(layer: Layer) -> bool:
    """Whether a layer's tops are inputs of the net. A custom layer without bottoms can only be loading data."""
    kind = layer.operator.kind if layer.operator else "custom"
    return kind == "input" or (kind == "custom" and not layer.bottoms)


def source_tops(layer: Layer, file_name: str) -> list[Value]:
    form = OperatorExtra.of(layer.operator).tops
    values = []
    for index, name in enumerate(layer.tops):
        if form == "shapes":
            values.append(_input(name, _stated_shape(layer.attributes, index, len(layer.tops), file_name)))
        elif form in ("images", "images only") and (index == 0 or (index == 1 and form == "images")):
            values.append(_input(name, _batch_shape(layer, index)))
            values[-1].accepted_ranks = _LABEL_RANKS if index else _IMAGE_RANKS
        else:
            values.append(_input(name, None))
            if layer.unreadable_lines:
                values[-1].unreadable = Unknown(unreadable_reason(layer.unreadable_lines), layer.name)
    return values


def _stated_shape(attributes: Fields, index: int, count: int, file_name: str) -> Shape | None:
    def for_this_top(name: str) -> Any:
        values = as_list(attributes.get(name))
        return values[0] if len(values) == 1 else values[index] if len(values) == count else None

    if "num" in attributes:
        return _shape([for_this_top(name) for name in ("num", "channels", "height", "width")], file_name)
    dims = for_this_top("shape")
    return _shape(dims, file_name) if isinstance(dims, list) else None


def _batch_shape(layer: Layer, index: int) -> Shape:
    def setting(name: str) -> Any:
        known = layer.operator.attribute_by_name.get(name) if layer.operator else None
        return layer.attributes.get(name, known and known.default)

    def size(*names: str) -> Dim:
        return _dim(next(filter(None, map(setting, names)), None))

    if index:
        return (size("batch_size"),)
    resize = setting("resize_param")
    warped = resize if isinstance(resize, dict) and resize.get("resize_mode", "WARP") == "WARP" else {}
    is_color = setting("is_color")
    channels = (3 if is_color else 1) if isinstance(is_color, bool) else size("channels")
    height = size("crop_size", "crop_h", "crop_height", "height") or _dim(warped.get("height")) or size("new_height")
    width = size("crop_size", "crop_w", "crop_width", "width") or _dim(warped.get("width")) or size("new_width")
    return size("batch_size"), channels, height, width


def suggest_sizes(graph: Graph) -> None:
    """Suggest each input's number of channels, from the first stored kernel or the mean values."""
    for value in graph.inputs:
        stored = value.stored_shape
        if stored is not None and (len(stored) != 4 or stored[1] is not None):
            continue
        source = value.producer.attributes if value.producer else {}
        kernels = [
            (tensor.shape, node.get("group", 1))
            for node in value.consumers
            for tensor in node.stored_weights or ()
            if tensor.shape and tensor.axes == "oihw"
        ]
        channels: Dim = None
        if kernels and isinstance(kernels[0][0][1], int) and isinstance(kernels[0][1], int):
            channels = kernels[0][0][1] * kernels[0][1]
        elif stored and len(as_list(source.get("mean_value"))) > 1:
            channels = len(source["mean_value"])
        if channels:
            batch, _, height, width = stored or (_dim(source.get("batch_size")) or 1, None, None, None)
            value.suggested_shape = (batch, channels, height, width)


def _input(name: str, shape: Shape | None) -> Value:
    budget.spend_on_named(budget.VALUE, name)
    return Value(name, shape, axes="nchw" if shape is None or len(shape) == 4 else "")


def _shape(dims: list[Any], file_name: str) -> Shape:
    limits.RANK.check(len(dims), f"{file_name}: an input")
    return tuple(map(_dim, dims))


def _dim(value: Any) -> Dim:
    """A stated dimension, or `None` for a placeholder or the -1 that some converters write for an unknown size."""
    return value if type(value) is int and 0 <= value <= limits.DIMENSION.most else None
