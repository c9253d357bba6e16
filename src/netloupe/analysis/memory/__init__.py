"""Activation memory: the bytes of values that are alive together in execution order. docs/memory.md defines it."""

from netloupe.analysis.memory.bodies import bodies_memory_bound
from netloupe.analysis.memory.lifetimes import Buffer, buffers
from netloupe.analysis.memory.usage import BytesOf, PeakMemory, Timeline, peak_memory, timeline

__all__ = ["Buffer", "BytesOf", "PeakMemory", "Timeline", "bodies_memory_bound", "buffers", "peak_memory", "timeline"]
