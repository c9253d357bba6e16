"""The lowerings that TensorFlow and TFLite share, under the rule names that both catalogues use."""

from netloupe.dialects.tensorflow.lower import images, indexing, movement, pointwise, reductions, reshaping, slices

_FAMILIES = (images, indexing, movement, pointwise, reductions, reshaping, slices)
SHARED_LOWERINGS = {name: lowering for family in _FAMILIES for name, lowering in family.lowers.items()}
