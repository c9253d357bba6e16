"""What Paddle's operators compute, under the rule names that the catalogue uses.

Most of Paddle's tensor functions mean what PyTorch's do, so they use the same compositions in `dialects.aten`.
"""

from netloupe.formats.paddle.lower import (
    activations,
    arithmetic,
    arrays,
    boxes,
    control,
    images,
    indexing,
    movement,
    norms,
    products,
    quantization,
    reductions,
    reshaping,
    slices,
    suppression,
    tensors,
    windows,
)
from netloupe.rules import Semantics

_FAMILIES = (
    activations,
    arithmetic,
    arrays,
    boxes,
    control,
    images,
    indexing,
    movement,
    norms,
    products,
    quantization,
    reductions,
    reshaping,
    slices,
    suppression,
    tensors,
    windows,
)
_CALIBRATION = ("quantization_type", "skip_quant", "bit_length", "activation_bits", "weight_bits", "support_int8")


class _Calibration:
    """The ranges that PaddleSlim notes on ordinary layers, for a runtime that quantises them."""

    def __contains__(self, name: object) -> bool:
        return name in _CALIBRATION or (isinstance(name, str) and name.endswith("_threshold") and _is_of_port(name))


def _is_of_port(name: str) -> bool:
    return name == "out_threshold" or name.removesuffix("_threshold")[-1:].isdigit()


SEMANTICS = Semantics(
    lowerings={name: lowering for family in _FAMILIES for name, lowering in family.lowers.items()},
    ignored_attributes=_Calibration(),
    fuses_quantizers=True,
)
