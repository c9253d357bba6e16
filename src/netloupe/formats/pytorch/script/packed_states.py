"""The pickled states of PyTorch's classes of packed weights, which are written in C++ and have no code in a file."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from netloupe import budget
from netloupe.formats.pytorch.pickles import Call, StoredTensor
from netloupe.formats.pytorch.tensors import Scales

Fields = dict[str, Any]
"""Stored tensors and plain settings, by the names that the operators' signatures give them."""

LINEAR = ("weight", "bias")
CONVOLUTION = (*LINEAR, "stride", "padding", "dilation", "groups")
TRANSPOSED = (*LINEAR, "stride", "padding", "output_padding", "dilation", "groups")
CLAMP = ("output_min", "output_max")
CELL = ("w_ih", "w_hh", "b_ih", "b_hh")

_MAX_SETTINGS = 16
_XNNPACK = {"LinearOpContext": LINEAR, "Conv2dOpContext": CONVOLUTION, "TransposeConv2dOpContext": TRANSPOSED}


def read_state(stored: object) -> Fields | None:
    """The fields of a packed object; `None` for another class, or for a state in an unknown form."""
    if not (isinstance(stored, Call) and stored.name.startswith("__torch__.torch.classes.")):
        return None
    name, state = stored.name.rpartition(".")[2], stored.state
    if not isinstance(state, tuple):
        return None
    budget.spend(budget.RECORD)
    if names := _XNNPACK.get(name):
        return dict(zip((*names, *CLAMP), state, strict=False)) if len(state) - len(names) in (0, 2) else None
    return _READERS[name](state) if name in _READERS else None


def _linear(state: tuple[Any, ...]) -> Fields | None:
    return dict(zip(LINEAR, state, strict=True)) if len(state) == 2 else None


def _numbers(stored: object) -> list[Any]:
    """The numbers in a small tensor, or in a list of numbers or one-element tensors."""
    items = stored if isinstance(stored, list) and len(stored) <= _MAX_SETTINGS else [stored]
    numbers: list[Any] = []
    for item in items:
        numbers += (item.numbers() or ()) if isinstance(item, StoredTensor) and item.size <= _MAX_SETTINGS else [item]
    return numbers


def _convolution(state: tuple[Any, ...]) -> Fields | None:
    match state:
        case (StoredTensor() as weight, bias, stride, padding, dilation, groups):
            listed = [_numbers(each) for each in (stride, padding, dilation)]
            count = len(listed[0])
            settings = [count, *listed[0], *listed[1], *listed[2], *[0] * count, *_numbers(groups), 0]
        case ("2", [packed, weight], [*optional]):
            settings, bias = _numbers(packed), optional[0] if optional else None
        case (3, packed, [_, weight, bias]):
            settings = _numbers(packed)
        case _:
            return None
    # The number of axes, four settings for each, the groups, and whether it is transposed.
    if not all(type(number) is int for number in settings) or not settings or len(settings) != 4 * settings[0] + 3:
        return None
    count, names = settings[0], ("stride", "padding", "dilation", "output_padding")
    by_axis = {name: settings[1 + index * count : 1 + (index + 1) * count] for index, name in enumerate(names)}
    return {"weight": weight, "bias": bias, **by_axis, "groups": settings[-2], "transpose": settings[-1] & 1}


def _embedding(state: tuple[Any, ...]) -> Fields | None:
    match state:
        case (1, [weight], _, _):
            return {"weight": weight}
    return None


def _cell(state: tuple[Any, ...]) -> Fields | None:
    match state:
        case ("quantized_dynamic" | "quantized_fp16", _, _, _, [Call() as first, Call() as second]):
            ih, hh = (_linear(each.state) if isinstance(each.state, tuple) else None for each in (first, second))
            return cell_of(ih, hh) if ih and hh else None
        case ("quantized", [ih, hh, b_ih, b_hh, _, _], [_, _] as scales, [_, _] as zeros, _):
            for weight, scale, zero in zip((ih, hh), scales, zeros, strict=True):
                if not (isinstance(weight, StoredTensor) and isinstance(scale, float) and zero in range(-128, 128)):
                    return None
                weight.scales = Scales(scale, zero, None)
            return dict(zip(CELL, (ih, hh, b_ih, b_hh), strict=True))
    return None


def cell_of(ih: Fields, hh: Fields) -> Fields:
    """A recurrent cell's fields, from its input and hidden dense layers. Their biases are the ones that are used."""
    return dict(zip(CELL, (ih.get("weight"), hh.get("weight"), ih.get("bias"), hh.get("bias")), strict=True))


_READERS: dict[str, Callable[[tuple[Any, ...]], Fields | None]] = {
    "LinearPackedParamsBase": _linear,
    "Conv2dPackedParamsBase": _convolution,
    "Conv3dPackedParamsBase": _convolution,
    "EmbeddingPackedParamsBase": _embedding,
    "CellParamsBase": _cell,
}
