"""TorchScript. Its files hold no graph but code, which is parsed and followed here, and never run."""

from netloupe.formats.pytorch.script.reader import read

__all__ = ["read"]
