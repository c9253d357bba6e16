"""A module's attributes, also for PyTorch's classes that pickle something other than their `__dict__`."""

from __future__ import annotations

import struct
from collections.abc import Mapping
from typing import Any

from netloupe import budget
from netloupe.formats.pytorch.pickles import Call, StoredTensor
from netloupe.formats.pytorch.tensors import raw_tensor
from netloupe.storage import BytesSource

_QUANTIZED = ("torch.ao.nn.quantized.", "torch.ao.nn.intrinsic.quantized.", "torch.nn.quantized.")
_CONVOLUTION_SETTINGS = (
    "in_channels out_channels kernel_size stride padding dilation transposed output_padding groups padding_mode"
)


def attributes_of(source: Call) -> Mapping[Any, Any]:
    """A pickled module's attributes; empty if its state has an unknown form."""
    # The wrapper that torch.compile adds.
    if source.name == "torch._dynamo.eval_frame.OptimizedModule" and source.arguments:
        return {"_parameters": {}, "_modules": {"_orig_mod": source.arguments[0]}}
    match source.state:
        case dict(state) | (dict(state), dict() | None):  # the second form is for a class with `__slots__`
            return _as_in_state_dict(state) if source.name.startswith(_QUANTIZED) else state
        case (*settings, StoredTensor() as weight, bias, scale, zero_point, _) if source.name.startswith(_QUANTIZED):
            state = {"_modules": {}, "_parameters": {"weight": weight, "bias": bias}}
            named = dict(zip(_CONVOLUTION_SETTINGS.split(), settings, strict=False))
            return _as_in_state_dict(state | named | {"scale": scale, "zero_point": zero_point})
    return {}


def _as_in_state_dict(state: Mapping[Any, Any]) -> Mapping[Any, Any]:
    """A quantised layer's state as in its `state_dict`: scale and zero point as tensors, weight and bias unpacked."""
    budget.spend(len(state))
    state = dict(state)
    match state:
        case {"scale": float(scale), "zero_point": int(zero)} if abs(scale) < 1e38 and zero.bit_length() < 64:
            del state["scale"], state["zero_point"]
            state["_buffers"] = {"scale": _scalar("<f", scale, "float32"), "zero_point": _scalar("<q", zero, "int64")}
    match state:
        case {"_modules": {"_packed_params": Call(state={"_packed_params": Call(state=((weight, bias), str()))})}}:
            state["_modules"], state["_parameters"] = {}, {"weight": weight, "bias": bias}
    return state


def _scalar(code: str, number: float, dtype: str) -> StoredTensor:
    return raw_tensor(BytesSource("a number", struct.pack(code, number)), dtype, ())
