"""Regions."""

from netloupe.ops import Builder, Layer, Slot, UnknownShapeError
from netloupe.rules import Lowerings

lowers = Lowerings()


def commands(layer: Layer, graph: Builder) -> list[Slot]:
    raise UnknownShapeError("its commands are not followed")
