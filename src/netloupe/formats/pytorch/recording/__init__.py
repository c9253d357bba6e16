"""Building a graph from calls of PyTorch's operators, in execution order. Every reader of a program uses this."""

from netloupe.formats.pytorch.recording.recorder import Recorder

__all__ = ["Recorder"]
