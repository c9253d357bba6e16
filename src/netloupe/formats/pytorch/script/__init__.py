"""TorchScript.

Its files hold code instead of a graph. We parse that code and follow it symbolically, never running it.
"""

from netloupe.formats.pytorch.script.reader import read

__all__ = ["read"]
