"""Shapes and MACs of PyTorch's convolutions, poolings and products."""

from __future__ import annotations

from netloupe.formats.pnnx.arguments import number, numbers, spatial_axes, weight_shape
from netloupe.model import Dim, Node, Shape
from netloupe.model.shape import element_count
from netloupe.rules import Outcome, Rule, UnknownShapeError
from netloupe.rules.dense import einsum, matmul
from netloupe.rules.dims import input_shape, input_shapes, product, total, with_rank
from netloupe.rules.window import Window, transposed_output, window_macs, window_output, window_outputs


def windows_of(node: Node) -> list[Window]:
    count = len(spatial_axes(node))
    is_pool = "pool" in node.kind
    kernels = numbers(node, "kernel_size", count) if is_pool else with_rank(weight_shape(node), count + 2)[2:]
    strides = kernels if is_pool and not node.get("stride") else numbers(node, "stride", count, 1)
    padding = node.get("padding")
    pads = [0] * count if padding in ("same", "valid") else numbers(node, "padding", count, 0)
    windows = []
    for kernel, stride, dilation, pad in zip(kernels, strides, numbers(node, "dilation", count, 1), pads, strict=True):
        if not isinstance(kernel, int) or not isinstance(stride, int):
            raise UnknownShapeError("the size of its kernel is not known")
        same, rounds_up = padding == "same", node.get("ceil_mode")
        windows.append(
            Window(kernel, stride, dilation, pad, pad, "ceil" if rounds_up else "floor", "upper" if same else None)
        )
    return windows


def _parts(node: Node) -> tuple[Shape, Dim, Shape]:
    """The batch, which may be left out, the channels and the spatial sizes."""
    count, shape = len(spatial_axes(node)), input_shape(node)
    shape = shape if shape and len(shape) == count + 1 else with_rank(shape, count + 2)
    return shape[: -count - 1], shape[-count - 1], shape[-count:]


def _convolution(node: Node) -> Outcome:
    (batch, _, sizes), weight = _parts(node), weight_shape(node)
    outputs = window_outputs(sizes, windows_of(node))
    shape = (*batch, weight[0] if weight else None, *outputs)
    return Outcome([shape], window_macs(weight, (*batch, *outputs)), axes="nc" + spatial_axes(node))


def _deconvolution(node: Node) -> Outcome:
    (batch, _, sizes), weight = _parts(node), weight_shape(node)
    outputs = map(transposed_output, sizes, windows_of(node), numbers(node, "output_padding", len(sizes), 0))
    shape = (*batch, product((weight[1] if weight else None, number(node, "groups", 1))), *outputs)
    return Outcome([shape], window_macs(weight, (*batch, *sizes)), axes="nc" + spatial_axes(node))


def _pooling(node: Node) -> Outcome:
    batch, channels, sizes = _parts(node)
    shape = (*batch, channels, *map(_pooled, sizes, windows_of(node)))
    return Outcome([shape] * len(node.outputs), axes="nc" + spatial_axes(node))


def _pooled(size: Dim, window: Window) -> Dim:
    """A last window that would start in the padding is dropped."""
    output = window_output(size, window)
    if isinstance(output, int) and isinstance(size, int) and (output - 1) * window.stride >= size + window.pad_before:
        return output - 1
    return output


def _adaptive_pooling(node: Node) -> Outcome:
    batch, channels, sizes = _parts(node)
    wanted = numbers(node, "output_size", len(sizes))
    shape = (*batch, channels, *(out or size for out, size in zip(wanted, sizes, strict=True)))
    return Outcome([shape] * len(node.outputs), axes="nc" + spatial_axes(node))


def _product(result: tuple[Shape | None, int | None]) -> Outcome:
    return Outcome([result[0]], result[1])


def _embedding(node: Node) -> Outcome:
    shape = input_shape(node)
    return Outcome([None if shape is None else (*shape, number(node, "embedding_dim"))], dtypes=["float32"])


def _sequence(node: Node, index: int) -> tuple[Shape, Dim]:
    """The batch, which may be left out, and the number of steps."""
    shape = input_shape(node, index) or (None,) * 3
    return (shape[:-2], shape[-2]) if node.get("batch_first") else (shape[1:-1], shape[0])


def _recurrent(node: Node) -> Outcome:
    shape, (batch, steps) = input_shape(node), _sequence(node, 0)
    directions, hidden = 2 if node.get("bidirectional") else 1, number(node, "hidden_size")
    outputs, states = number(node, "proj_size", 0) or hidden, directions * number(node, "num_layers")
    each_step = total(tensor.size for tensor in node.stored_weights or () if tensor.role == "weight") or None
    shapes = [shape and (*shape[:-1], directions * outputs), (states, *batch, outputs), (states, *batch, hidden)]
    return Outcome(shapes, element_count((*batch, steps, each_step)))


def _multi_head_attention(node: Node) -> Outcome:
    width, query = number(node, "embed_dim"), input_shape(node)
    # A mask may follow the query directly; it is the one input that does not end in the keys' width.
    second = input_shape(node, 1) if len(node.inputs) > 1 else None
    is_mask = second and query and (len(second) != len(query) or second[-1] != number(node, "kdim", width))
    (batch, queries), (_, keys) = _sequence(node, 0), _sequence(node, 0 if is_mask or len(node.inputs) < 2 else 1)
    attended = total((keys, bool(node.get("add_bias_kv")) + bool(node.get("add_zero_attn"))))
    key_and_value = number(node, "kdim", width) + number(node, "vdim", width)
    terms = (queries, 2 * width), (keys, key_and_value), (2, queries, attended)
    return Outcome([query], element_count((*batch, width, total(map(product, terms)))))


def _scaled_dot_product(node: Node) -> Outcome:
    query, key, value = (input_shape(node, index) for index in range(3))
    if not query or not key or not value:
        return Outcome([None])
    return Outcome([(*query[:-1], value[-1])], element_count((*query[:-1], key[-2], total((key[-1], value[-1])))))


RULES: dict[str, Rule] = {
    "convolution": _convolution,
    "deconvolution": _deconvolution,
    "pooling": _pooling,
    "adaptive_pooling": _adaptive_pooling,
    "linear": lambda node: _product(matmul(input_shape(node), weight_shape(node), transpose_right=True)),
    "add_matmul": lambda node: _product(matmul(input_shape(node, 1), input_shape(node, 2))),
    "einsum": lambda node: _product(einsum(str(node.get("equation", "")), input_shapes(node))),
    "embedding": _embedding,
    "recurrent": _recurrent,
    "multi_head_attention": _multi_head_attention,
    "scaled_dot_product": _scaled_dot_product,
}
