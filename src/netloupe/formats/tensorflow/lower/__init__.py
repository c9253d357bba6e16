"""What TensorFlow's operators compute, under the rule names that the catalogue uses."""

from netloupe.dialects.tensorflow.lower import SHARED_LOWERINGS
from netloupe.formats.tensorflow.lower import (
    control,
    detection,
    lists,
    matrices,
    movement,
    norms,
    pointwise,
    products,
    quantization,
    shapes_only,
    windows,
)
from netloupe.rules import Semantics

_FAMILIES = (
    control,
    detection,
    lists,
    matrices,
    movement,
    norms,
    pointwise,
    products,
    quantization,
    shapes_only,
    windows,
)


class _Annotations:
    """The attributes that start with an underscore. They hold hints, such as devices, and change no result."""

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name.startswith("_")


SEMANTICS = Semantics(
    lowerings=SHARED_LOWERINGS | {name: lowering for family in _FAMILIES for name, lowering in family.lowers.items()},
    ignored_attributes=_Annotations(),
    dtype=None,
    has_channels_last=True,
    follows_switches=True,
    requires_inputs=True,
)
