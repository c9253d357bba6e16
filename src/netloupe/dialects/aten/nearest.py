"""PyTorch's nearest-neighbour resizing.

PyTorch multiplies a position by the inverse of the scale, whereas ONNX divides it by the scale. At the border between
two pixels they may round to different sides. In that case the pixels are gathered by index instead of resized.
"""

from __future__ import annotations

from netloupe.model import Dim, Shape
from netloupe.model.dtypes import as_float32
from netloupe.ops import Builder, Resize, Slot
from netloupe.ops.compose import nearest_pixels
from netloupe.ops.dims import exact_quotient

_MAX_COMPARED_POSITIONS = 4096
_SAFE_RATIOS = frozenset([0.125, 0.25, 0.5, 1, 2, 4, 8, 16, 32, 64])


def nearest(graph: Builder, x: Slot, is_centered: bool, sizes: Shape, scales: tuple[float, ...], fits: bool) -> Slot:
    """Resize to `sizes`. `scales`, if any, map the positions, and `fits` says whether ONNX gets `sizes` from them."""
    axes, offset = tuple(range(2, x.rank)), 0.5 if is_centered else 0.0
    changes = list(zip(x.known_shape[2:], sizes, scales or [0.0] * len(axes), strict=True))
    if not is_centered and any(_takes_shortcut(*change) for change in changes):
        graph.inexact("PyTorch's own implementations take different pixels for its scale")
    if any(old is None or new is None for old, new, _ in changes):
        graph.inexact("the size of its input is not known")
    elif not (fits and all(_rounds_alike(*change, offset) for change in changes)):
        for axis, (_, new, scale) in zip(axes, changes, strict=True):
            x = nearest_pixels(graph, x, axis, new, "half_pixel" if is_centered else "asymmetric", scale and 1 / scale)
        return x
    sizes, scales = ((), scales) if scales and fits else (sizes, ())
    if is_centered:
        return graph.add(Resize("nearest", axes, sizes, scales, "half_pixel", "round_prefer_ceil"), x)
    return graph.add(Resize("nearest", axes, sizes, scales, "asymmetric"), x)


def _takes_shortcut(old: Dim, new: Dim, scale: float) -> bool:
    """Whether an axis keeps or doubles its size despite another scale, which some implementations then ignore."""
    ratio = exact_quotient(new, old) if scale and old else None
    return ratio in (1, 2) and ratio != scale


def _rounds_alike(old: Dim, new: Dim, scale: float, offset: float) -> bool:
    if old == 0 or (scale or exact_quotient(new, old)) in _SAFE_RATIOS:
        return True
    if not (isinstance(old, int) and isinstance(new, int) and 0 < new <= _MAX_COMPARED_POSITIONS):
        return False
    step, ratio = as_float32(1 / scale if scale else old / new), as_float32(scale or new / old)
    if scale and int(old * ratio) != new:
        return False
    places = [index + offset for index in range(new)]
    in_pytorch = [int(as_float32(place * step)) for place in places]
    is_exact = bool(scale) or in_pytorch == [int(place * old / new) for place in places]
    return is_exact and in_pytorch == [int(as_float32(place / ratio)) for place in places]
