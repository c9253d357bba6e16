"""Refusing a node whose operator does not support its element types in the target opset."""

from __future__ import annotations

import functools
from collections.abc import Mapping

import onnx_ir as ir
from onnx import defs

from netloupe.convert.errors import NotConvertibleError, OpsetTooOldError
from netloupe.convert.operands import onnx_type


@functools.cache
def _takes(op_type: str, opset: int, side: str, index: int, dtype: str) -> bool:
    schema = defs.get_schema(op_type, opset)
    ports = getattr(schema, side)
    return bool(ports) and f"tensor({onnx_type(dtype).name.lower()})" in ports[min(index, len(ports) - 1)].types


def check_types(node: ir.Node, dtypes: Mapping[ir.Value | None, str | None], opset: int) -> None:
    for side in ("inputs", "outputs"):
        for index, value in enumerate(getattr(node, side)):
            dtype = None if value is None else dtypes.get(value)
            if dtype and dtype != "sequence" and not _takes(node.op_type, opset, side, index, dtype):
                later = range(opset + 1, defs.onnx_opset_version() + 1)
                if needed := next((n for n in later if _takes(node.op_type, n, side, index, dtype)), 0):
                    raise OpsetTooOldError(f"{node.op_type} of {dtype}", needed)
                raise NotConvertibleError(f"ONNX has no {node.op_type} of {dtype}")
