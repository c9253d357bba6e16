"""From calls of PyTorch's operators, in the order in which they run, to a graph. Every reader of a program uses it."""

from netloupe.formats.pytorch.recording.recorder import Recorder

__all__ = ["Recorder"]
