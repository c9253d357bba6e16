"""All swept models, by name."""

from tests.mnn.layers import images, tensors, windows
from tests.mnn.sweeping import CASES

__all__ = ["CASES", "images", "tensors", "windows"]
