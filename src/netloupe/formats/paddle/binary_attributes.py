"""The attributes of a binary program, under the names and in the types that the JSON program has for them."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping
from typing import Any

from netloupe.catalog import Operator
from netloupe.formats.paddle.catalog import OperatorExtra
from netloupe.formats.paddle.program import DTYPES
from netloupe.wire.floats import shortest_float32
from netloupe.wire.protobuf import Message

_CALL_STACK = b"\x0a\x0cop_callstack"
_MAX_CACHED_BYTES = 200
# Bookkeeping, and hints for training or for a library of kernels. Nearly every operation has a dozen.
_HINT_NAMES = """
    op_role op_role_var op_device use_cudnn use_mkldnn use_onednn use_addto use_quantizer force_cpu exhaustive_search
    workspace_size_MB mkldnn_data_type onednn_data_type force_fp32_output deterministic place_type in_dtype inplace
    Scale_in Scale_in_eltwise Scale_out Scale_weights Scale_x Scale_y scale_x scale_y scale_out x_data_format
    y_data_format fuse_alpha fuse_beta fuse_brelu_threshold skip_eager_deletion_vars rng_name is_sparse is_distributed
    remote_prefetch grad_inplace trainer_id slot table_names epmap height_sections entry entry_config table_class
    with_quant_attr quantization_type skip_quant activation_bits weight_bits support_int8
"""
_HINTS = frozenset(_HINT_NAMES.split())
_WITHOUT_MEANING = ("is_test", "data_format", "seed", "fix_seed", "moving_rate", "bit_length")
"""Attributes that old versions put on operators that ignore them."""
_LISTED_VALUES = ("fp32_values", "fp64_values", "int32_values", "int64_values", "bool_values", "fp16_values")


def _scalar(message: Message | None) -> Any:
    if message is None:
        return None
    kind = message.integer(1)
    return bool(message.integer(2)) if kind == 1 else message.integer(3) if kind == 2 else _last(message.doubles(4))


def _last(values: list[float]) -> float:
    return values[-1] if values else 0.0


_READERS: Mapping[int, Callable[[Message], Any]] = {
    0: lambda message: message.integer(3),
    1: lambda message: shortest_float32(_last(message.floats(4))),
    2: lambda message: message.string(5),
    3: lambda message: message.integers(6),
    4: lambda message: list(map(shortest_float32, message.floats(7))),
    5: lambda message: message.strings(8),
    6: lambda message: bool(message.integer(10)),
    7: lambda message: list(map(bool, message.integers(11))),
    8: lambda message: message.integer(12),
    9: lambda message: message.integer(13),
    10: lambda message: message.integers(14),
    11: lambda message: message.integers(15),
    12: lambda message: message.doubles(16),
    15: lambda message: _last(message.doubles(19)),
    16: lambda message: _scalar(message.message(20)),
    17: lambda message: list(map(_scalar, message.messages(21))),
}
_VARIABLE_FIELDS = {13: 17, 14: 18}


class Variables(list[str]):
    """The value of an attribute that names the variables which hold it."""


class AttributeReader:
    """Decodes attributes. Most recur byte for byte, so each is decoded only once."""

    def __init__(self) -> None:
        self._known: dict[bytes, tuple[str, Any]] = {}

    def read(self, operation: Message, operator: Operator | None) -> dict[str, Any]:
        renamed, attributes = OperatorExtra.of(operator).renamed, {}
        defined = operator.attribute_by_name if operator else {}
        for start, end in operation.ranges(4):
            head = operation.read(start, min(end, start + _MAX_CACHED_BYTES))
            if (found := self._known.get(head)) is None:
                if head.startswith(_CALL_STACK):
                    continue
                found = _decode(Message(operation.source, start, end, operation))
                if end - start < _MAX_CACHED_BYTES:
                    self._known[head] = found
            name, value = renamed.get(found[0], found[0]), found[1]
            if name in defined or not (operator and _is_hint(name, value)):
                attributes[name] = value
        return _normalized(attributes, operator) if operator else attributes


def _decode(message: Message) -> tuple[str, Any]:
    name, kind = message.string(1), message.integer(2)
    if kind in _VARIABLE_FIELDS:
        return name, Variables(message.strings(_VARIABLE_FIELDS[kind]))
    return name, _READERS[kind](message) if kind in _READERS else f"a value of type {kind}"


def _is_hint(name: str, value: Any) -> bool:
    """Whether an attribute has no effect: a hint, a disabled fusion, or PaddleSlim's copy of `out_threshold`."""
    if name.endswith("_threshold") and name.removesuffix("_threshold")[-1:].isdigit():
        return True
    is_off = not value and name.startswith(("fuse_", "fused_"))
    return name in _HINTS or name in _WITHOUT_MEANING or is_off or (name == "out_dtype" and value == -1)


def _normalized(attributes: dict[str, Any], operator: Operator) -> dict[str, Any]:
    if isinstance(code := attributes.get("dtype"), int):
        attributes["dtype"] = DTYPES.get(code, code)
        if code == -1:
            del attributes["dtype"]
    if attributes.get("data_format") == "AnyLayout":
        del attributes["data_format"]
    if (text := attributes.pop("str_value", "")) and isinstance(text, str):  # the same number, with all its digits
        attributes["value"] = text
        with contextlib.suppress(ValueError):
            attributes["value"] = int(text) if text.lstrip("-").isdigit() else float(text)
    if "values" in operator.attribute_by_name:
        for name in _LISTED_VALUES:
            if listed := attributes.pop(name, None):
                attributes["values"] = listed
    return attributes
