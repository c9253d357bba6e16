"""Whole pickled modules: a tree of classes with settings and tensors, and no forward code.

`module_of` tells whether an unpickled value is one, and `read_modules` makes a model of those that a file holds.
"""

from netloupe.formats.pytorch.modules.module import Module, module_of
from netloupe.formats.pytorch.modules.reader import read_modules

__all__ = ["Module", "module_of", "read_modules"]
