"""The strided regions of `Raster` and of a `While` of commands, which do all data movement in a static model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from netloupe import budget, limits
from netloupe.formats.mnn import schema
from netloupe.formats.mnn.parameters import listed
from netloupe.formats.mnn.tensors import Tensors
from netloupe.model import Node
from netloupe.wire.flatbuffers import Table

_COMMANDS = {7: "BinaryOp", 39: "MatMul", 101: "UnaryOp"}
_TYPES = {(0, 8): "int8", (0, 32): "int32", (1, 8): "uint8", (2, 32): "float32"}
"""The element types, by Halide's type code and number of bits."""


def describe_raster(node: Node, attributes: dict[str, Any], tensors: Tensors) -> None:
    """Turn the regions that a static model lists with a Raster's output into the attributes that other files have."""
    if dtype := _TYPES.get((_number(attributes, "code"), _number(attributes, "bits"))):
        attributes["dtype"] = dtype
    description = tensors.descriptions.get(tensors.numbers[node.outputs[0]]) if node.outputs else None
    if "region" in attributes or description is None or not (blob := description.table(0)):
        return
    regions = description.tables(3)
    if len(regions) != len(node.inputs):  # older files name the sources only here
        node.inputs = [tensors.read(region.scalar(3, "i"), description) for region in regions]
    views = ((*_view(region.table(0)), *_view(region.table(1)), *_three(region, 2)) for region in regions)
    attributes["region"] = [number for view in views for number in view]
    attributes["shape"], attributes["format"] = listed(blob, 0), blob.scalar(1, "b")
    attributes["dtype"] = schema.runtime_type(blob.scalar(2, "i", 1))


def state_shapes(nodes: Sequence[Node], tensors: Tensors) -> None:
    """Apply the shape that a static model stores for each value, since the runtime uses those."""
    for node in nodes:
        for value in node.outputs if node.inputs else ():
            description = tensors.descriptions.get(tensors.numbers[value])
            if blob := description and description.table(0):
                limits.RANK.check(blob.count(0), blob.place)
                value.stored_shape = tuple(size if size >= 0 else None for size in listed(blob, 0))
                if node.op in ("Interp", "Interp3D"):
                    node.attributes = {**node.attributes, "staticShape": listed(blob, 0)}


def _number(attributes: dict[str, Any], name: str) -> int:
    number = attributes.pop(name, -1)
    return number if isinstance(number, int) else -1


def _three(table: Table | None, slot: int) -> list[int]:
    return [*(listed(table, slot) if table else ()), 0, 0, 0][:3]


def _view(view: Table | None) -> list[int]:
    """An offset and three strides."""
    return [view.scalar(0, "i") if view else 0, *_three(view, 1)]


def describe_commands(node: Node, attributes: dict[str, Any], loop: Table, tensors: Tensors) -> None:
    """Turn a While's commands into attributes. Result shapes are in its table or, if static, with the tensors."""
    attributes["commands"] = list(map(_command, loop.tables(6)))
    if loop.count(7):
        attributes["initCommand"] = list(map(_command, loop.tables(7)))
    described = loop.tables(3) or (tensors.descriptions.get(tensors.numbers[value]) for value in node.outputs)
    blobs = [blob for table in described if table and (blob := table.table(0))]
    attributes["shapes"] = [listed(blob, 0) for blob in blobs]
    attributes["dtypes"] = [schema.runtime_type(blob.scalar(2, "i", 1)) or "float32" for blob in blobs]
    if blobs:
        attributes["format"] = blobs[0].scalar(1, "b")


def _command(table: Table) -> dict[str, Any]:
    budget.spend(budget.LAYER)
    op = table.table(0)
    name, main = _COMMANDS.get(op.scalar(5, "i") if op else -1, "other"), op and op.table(2)
    return {
        "op": "copy" if name == "UnaryOp" and main is None else name,
        **({"opType": main.scalar(0, "i")} if main and name != "MatMul" else {}),
        "size": _three(table, 2),
        "indexes": listed(table, 3),
        "steps": listed(table, 1),
        "iterIndexes": listed(table, 6),
        "views": list(map(_view, table.tables(4))),
        "fuse": table.scalar(5, "i", -1),
    }
