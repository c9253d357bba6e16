"""Packed weights: objects that hold a layer's tensors and settings. The layer gets those as plain arguments."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from netloupe import budget
from netloupe.dialects.aten.signatures import Computed, signatures_of
from netloupe.formats.pytorch.script import packed_states
from netloupe.formats.pytorch.script.packed_states import CELL, CLAMP, CONVOLUTION, LINEAR, TRANSPOSED, Fields
from netloupe.formats.pytorch.script.tracer import Tracer
from netloupe.formats.pytorch.script.values import Instance
from netloupe.model import Value

_PREFIXES = ("quantized::", "_quantized::", "prepacked::", "quantize", "fake_quantize", "_make_per_", "PackedWeights.")
_CLASS = "__torch__.torch.classes.PackedWeights"
_PACKS = re.compile(r"(?:quantized|prepacked)::(?:(conv|linear)\w*|embedding_bag)_prepack(?:_fp16)?(?:_legacy)?")
_GETTER = re.compile(
    r"(?:quantized::\w+?_|PackedWeights\.)"
    r"(unpack|weight|bias|stride|output_padding|padding|dilation|groups|transpose)(?:_fp16)?"
)
_OLD_CONVOLUTION_ARGUMENTS = 8


def is_involved(op: str) -> bool:
    """Whether an operator may create, unpack or take packed weights, or take a scale."""
    return op.startswith(_PREFIXES)


def owner_path(path: tuple[str, ...]) -> tuple[str, ...]:
    """The path of the layer that owns packed weights, without the attributes that only wrap them."""
    return tuple(name for name in path if name not in ("_packed_params", "_packed_weight"))


def _fields(value: object) -> Fields | None:
    return (value.state or None) if isinstance(value, Instance) and value.name == _CLASS else None


def without_layer(tracer: Tracer, op: str, arguments: list[Any]) -> Any:
    """The result of a call that only packs or unpacks weights; `NotImplemented` for any other call."""
    op, parts = op.removeprefix("_"), [_fields(each) for each in arguments[:2]]
    if packs := _PACKS.fullmatch(op):
        names = TRANSPOSED if "transpose" in op else CONVOLUTION if packs[1] == "conv" else LINEAR
        fields = dict(zip((*names, *CLAMP), arguments, strict=False))
        _declare_tensors(tracer, fields)
        return packed_object({"bias": None, **fields} if packs[1] else fields)
    if op.startswith("quantized::make_quantized_cell_params_") and len(parts) == 2 and parts[0] and parts[1]:
        return packed_object(packed_states.cell_of(parts[0], parts[1]))
    if len(parts) != 1 or parts[0] is None or not (getter := _GETTER.fullmatch(op)):
        return NotImplemented
    fields = _for_operator(op, parts[0])
    if getter[1] != "unpack":
        return fields.get(getter[1], NotImplemented)
    return (fields.get("weight"), fields["bias"]) if "bias" in fields else fields.get("weight")


def packed_object(fields: Fields) -> Instance:
    instance = Instance(_CLASS, None)
    instance.state = fields
    return instance


def _declare_tensors(tracer: Tracer, fields: Fields) -> None:
    """Declare packed tensors as parameters, and name those of a convolution, whose state is an unnamed tuple."""
    for label in LINEAR:
        value = fields.get(label)
        if isinstance(value, Value) and value.constant:
            tracer.recorder.weight(value.constant, is_parameter=True)
            owner, _, number = value.constant.name.rpartition(".")
            if number.isdecimal() and owner == ".".join(tracer.scope):
                value.name = value.constant.name = ".".join((*owner_path(tracer.scope), label))


def _for_operator(op: str, fields: Fields) -> Fields:
    """Restore the fields of a 1-D convolution, which PyTorch packs as a 2-D one of height 1."""
    stride, weight = fields.get("stride"), fields.get("weight")
    if "1d" not in op or not isinstance(stride, list) or len(stride) != 2:
        return fields
    if isinstance(weight, Value) and (tensor := weight.constant) and tensor.shape and tensor.shape[2:-1] == (1,):
        tensor.shape = weight.stored_shape = (*tensor.shape[:2], tensor.shape[3])
    return {name: each[1:] if isinstance(each, list) else each for name, each in fields.items()}


def spread(tracer: Tracer, op: str, arguments: list[Any]) -> tuple[str, list[Any]]:
    """Expand packed weights into the catalogue's arguments. A scale that comes from a buffer becomes a constant."""
    op = op.removeprefix("_") if op.startswith("_quantized::") else op
    arguments = [_fixed(tracer, each) for each in arguments]
    signatures = signatures_of(tracer.recorder.catalog.get(op))
    if not signatures:
        return op, arguments
    if op in ("quantized_lstm", "quantized_gru"):
        return op, _with_cells(arguments)
    if op.endswith("_cell_dynamic") and len(arguments) == 6:
        ih, hh = map(_fields, arguments[2:4])
        return op, [*arguments[:2], *packed_states.cell_of(ih, hh).values()] if ih and hh else arguments
    names = list(signatures[0].parameters)
    index = names.index("weight") if "weight" in names else len(arguments)
    if index >= len(arguments) or (fields := _fields(arguments[index])) is None:
        return op, arguments
    fields, rest = _for_operator(op, fields), arguments[index + 1 :]
    if len(arguments) == _OLD_CONVOLUTION_ARGUMENTS and "groups" in names:
        rest = rest[-2:]  # the earlier settings repeat those in the packed weights
    taken = [name for name in names[index:] if name in (*TRANSPOSED, *CLAMP)]
    return op, [*arguments[:index], *map(fields.get, taken), *rest]


def _fixed(tracer: Tracer, argument: Any) -> Any:
    known = tracer.known(argument) if isinstance(argument, Computed) and argument.type != "dtype" else None
    return argument if known is None else known


def _with_cells(arguments: list[Any]) -> list[Any]:
    """Flatten a list of packed cells into a list of tensors, and set the next argument to whether it has biases."""
    for index, argument in enumerate(arguments[:4]):
        cells: Sequence[Any] = argument if isinstance(argument, list) else ()
        budget.spend(len(cells))
        if cells and all(fields := [_fields(cell) or {} for cell in cells]):
            has_biases = any(cell.get(name) for cell in fields for name in CELL[2:])
            tensors = [cell.get(name) for cell in fields for name in (CELL if has_biases else CELL[:2])]
            return [*arguments[:index], tensors, has_biases, *arguments[index + 2 :]]
    return arguments
