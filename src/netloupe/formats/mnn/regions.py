"""The strided regions of `Raster` and of a `While` of commands, which do all of a static model's moving."""

from __future__ import annotations

from typing import Any

from netloupe.formats.mnn.tensors import Tensors
from netloupe.model import Node
from netloupe.wire.flatbuffers import Table


def describe_regions(node: Node, attributes: dict[str, Any], loop: Table | None, tensors: Tensors) -> None:
    pass
