"""Running a model, or a part of it, in a child process. docs/running.md describes what users see of it."""

from netloupe.errors import RunError
from netloupe.limits import DEFAULT_TIMEOUT
from netloupe.running.data import Data, read_arrays
from netloupe.running.results import run
from netloupe.running.samples import Sample, Samples, samples_for
from netloupe.running.session import Runtime, Session
from netloupe.running.values import named_values, to_real, to_stored

__all__ = [
    "DEFAULT_TIMEOUT",
    "Data",
    "RunError",
    "Runtime",
    "Sample",
    "Samples",
    "Session",
    "named_values",
    "read_arrays",
    "run",
    "samples_for",
    "to_real",
    "to_stored",
]
