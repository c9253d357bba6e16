"""Fully connected layers and matrix products."""

from __future__ import annotations

from netloupe.formats.acuity.dialect import Dialect, Setting
from netloupe.formats.acuity.lower.common import SettingLowerings, of_rank
from netloupe.formats.acuity.lower.parameters import count
from netloupe.model import Fact, Shape
from netloupe.model.shape import conflicts
from netloupe.ops import Builder, Dense, Einsum, Flatten, Layer, MatMul, Slot
from netloupe.ops.shapes import axis_index

lowers = SettingLowerings()


def _features(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    """The input, with the axes from `axis` on flattened into one."""
    x, axis = layer.input(), layer.integer("axis")
    if x.shape is None:
        return of_rank(graph.unknown(x), 2) if axis == 1 else x
    axis = axis_index(axis, x.rank)
    if setting.dialect is not Dialect.TENSORFLOW and sum(size != 1 for size in x.shape[axis:]) > 1:
        graph.inexact("on the Caffe platform, the order in which it flattens an image is not known")
    return x if axis == x.rank - 1 else graph.add(Flatten(axis), x)


def _bias(layer: Layer, units: int) -> Slot | None:
    return layer.weight("bias", (units,)) if layer.flag("bias") else None


@lowers("dense")
def dense(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    units, x = count(layer, "weights"), _features(layer, graph, setting)
    kernel = layer.weight("weight", (x.shape[-1] if x.shape else None, units))
    return graph.add(Dense("io"), x, kernel, _bias(layer, units))


@lowers("dense_op")
def dense_op(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    """A dense layer whose matrix is its second input. Unlike a stored matrix, that has a row for each output."""
    units, x, kernel = count(layer, "weights"), _features(layer, graph, setting), layer.optional_input(1)
    shape: Shape = (units, x.shape[-1] if x.shape else None)
    if kernel is None or kernel.shape is None or conflicts(kernel.shape, shape):
        (kernel,) = graph.opaque("the layout of its matrix is not known", [kernel], Fact(shape, x.dtype))
    return graph.add(Dense("oi"), x, kernel, _bias(layer, units))


@lowers("matmul")
def matmul(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    return graph.add(MatMul(layer.flag("transpose_a"), layer.flag("transpose_b")), layer.input(0), layer.input(1))


@lowers("einsum")
def einsum(layer: Layer, graph: Builder, setting: Setting) -> Slot:
    return graph.add(Einsum(layer.text("equation")), *layer.inputs())
