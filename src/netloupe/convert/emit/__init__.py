"""How each operation is written in ONNX: one function a class, and one file for each family in `netloupe.ops`."""

from netloupe.convert.emit import (
    attention,
    control,
    images,
    movement,
    norms,
    pointwise,
    products,
    reductions,
    reshaping,
    windows,
)

_FAMILIES = (attention, control, images, movement, norms, pointwise, products, reductions, reshaping, windows)
EMITS = {op: function for family in _FAMILIES for op, function in family.emits.items()}
