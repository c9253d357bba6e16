"""What `torch.save` writes: state dicts, training checkpoints and whole modules."""

from netloupe.formats.pytorch.saved.reader import read

__all__ = ["read"]
