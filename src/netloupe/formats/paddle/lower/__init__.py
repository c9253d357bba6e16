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

SEMANTICS = Semantics(
    lowerings={name: lowering for family in _FAMILIES for name, lowering in family.lowers.items()},
    fuses_quantizers=True,
)
