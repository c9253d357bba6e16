"""The programs of `torch.export`, in .pt2 files."""

from netloupe.formats.pytorch.exported.reader import read

__all__ = ["read"]
