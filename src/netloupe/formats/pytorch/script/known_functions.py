"""Shortcuts for torch.nn's own code, so that its modules give simple graphs even if the input size is unknown."""

from __future__ import annotations

import re

from netloupe.formats.pytorch.script.code import Function
from netloupe.formats.pytorch.script.frame import Frame
from netloupe.formats.pytorch.script.tracer import Tracer
from netloupe.model import Value

_BATCHED_RANKS = {
    **dict.fromkeys(("RNNCell", "LSTMCell", "GRUCell"), 2),
    **dict.fromkeys(("RNN", "LSTM", "GRU", "MultiheadAttention", "InstanceNorm1d", "Dropout1d"), 3),
    **{f"Transformer{part}": 3 for part in ("", "Encoder", "Decoder", "EncoderLayer", "DecoderLayer")},
    **dict.fromkeys(("BatchNorm2d", "InstanceNorm2d"), 4),
    **dict.fromkeys(("BatchNorm3d", "InstanceNorm3d", "Dropout3d"), 5),
}
"""Modules that also take a single sample, and branch on that. Without sizes, we assume that their input is a batch."""
_DATA = ("input", "query", "key", "value", "src", "tgt", "memory")
_INTERPOLATED_RANKS = {"linear": 3, "bilinear": 4, "bicubic": 4, "lanczos": 4, "trilinear": 5}
_CHECK = re.compile("check|verify")


def enter(tracer: Tracer, frame: Frame) -> bool | None:
    """A hook that runs before one of PyTorch's functions is followed.

    Anything but `None` replaces that function's result.
    """
    function, variables = frame.function, frame.variables
    if function.name == "get_fastpath_enabled":
        return False  # attention computes the same without its fused kernels, which would hide its layers
    if function.name == "_detect_is_causal_mask" and variables.get("is_causal") is None:
        return False  # it only finds out whether a faster kernel can stand in for the mask
    rank = None
    if function.name == "interpolate":
        sizes, mode = variables.get("size") or variables.get("scale_factor"), variables.get("mode")
        rank = 2 + len(sizes) if isinstance(sizes, list) else _INTERPOLATED_RANKS.get(mode if type(mode) is str else "")
    elif function.name == "stft":
        rank = 2
    elif function.name.startswith("forward"):
        rank = _BATCHED_RANKS.get(function.owner.rpartition(".")[2])
    for name in _DATA if rank else ():
        if rank and isinstance(tensor := variables.get(name), Value):
            tracer.suppose_rank(tensor, rank)
    return None


def only_checks(function: Function) -> bool:
    """Whether a function without a result is one of PyTorch's argument checks."""
    return function.is_from_torch and _CHECK.search(function.name) is not None
