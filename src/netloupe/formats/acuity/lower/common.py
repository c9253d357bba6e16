"""What several families of Acuity's layers share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from msgspec.structs import replace

from netloupe.formats.acuity.dialect import Setting
from netloupe.formats.acuity.inputs import known_dtype
from netloupe.model import Dim, Fact, Shape
from netloupe.model.dtypes import is_float
from netloupe.model.shape import element_count
from netloupe.ops import Builder, Layer, Slot
from netloupe.ops.compose import cast, reshape
from netloupe.ops.shapes import image_layout, image_shape, spatial_sizes, with_rank

SettingLowering = Callable[[Layer, Builder, Setting], Slot | Sequence[Slot | None]]
L = TypeVar("L", bound=SettingLowering)

NOT_KNOWN = "what it computes is not known"


class SettingLowerings(dict[str, SettingLowering]):
    """Like `rules.Lowerings`, for families that also need the file's `Setting`."""

    def __call__(self, *names: str) -> Callable[[L], L]:
        def register(lowering: L) -> L:
            self.update(dict.fromkeys(names, lowering))
            return lowering

        return register


def of_rank(x: Slot, rank: int) -> Slot:
    """An input that must have this rank, which is then known even if its sizes are not."""
    return replace(x, fact=replace(x.fact, shape=with_rank(x.shape, rank)))


class Image:
    """A layer's first input as an image, with its layout, channels and spatial sizes."""

    def __init__(self, layer: Layer, setting: Setting, spatial_axes: int = 2) -> None:
        self.layout = image_layout(spatial_axes, channels_last=not setting.dialect.is_channels_first)
        self.x = of_rank(layer.input(), len(self.layout))
        self.channels = self.x.known_shape[self.layout.index("c")]
        self.sizes = spatial_sizes(self.x.known_shape, self.layout)

    def resized(self, sizes: Sequence[Dim]) -> Fact:
        return Fact(image_shape(self.layout, self.x.known_shape, self.channels, sizes), self.x.dtype, self.layout)


def channel_axis(x: Slot, setting: Setting) -> int:
    return 1 if setting.dialect.is_channels_first and len(x.shape or ()) > 1 else -1


def reshaped_weight(layer: Layer, graph: Builder, label: str, shape: Shape) -> Slot:
    """A weight in `shape`. Files store it in several shapes, always with the elements in the same order."""
    if not layer.has_weight(label):
        return layer.weight(label, shape)
    stored = layer.weight(label)
    fits = element_count(stored.shape) == element_count(shape)
    return reshape(graph, stored, shape) if fits else layer.weight(label, shape)


def unknown_weights(layer: Layer) -> list[Slot]:
    """The weights that the layer's operator always has, for when their shapes are not known."""
    return [layer.weight(weight.name) for weight in layer.operator.weights if not weight.optional]


def as_indices(graph: Builder, x: Slot) -> Slot:
    """Cast indices to integers. Old files have no integer tensors, so their indices are floats."""
    return cast(graph, x, "int64") if is_float(x.dtype) else x


def as_stated_type(layer: Layer, graph: Builder, x: Slot, name: str, default: str = "") -> Slot:
    dtype = known_dtype(layer.text(name, default))
    if dtype is None:
        graph.inexact(f"its {name} is no known element type")
    return cast(graph, x, dtype)
