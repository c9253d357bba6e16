"""The result types of `diff --run`. `netloupe.accuracy` takes the measurements."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from netloupe.analysis.diff.result import Match


class Closeness(NamedTuple):
    """How close the right model's numbers are to the left's, over all samples."""

    snr: float
    """The signal-to-noise ratio in decibels: the power of the left values over the power of the difference. It is
    infinite if the values are equal, and minus infinity if only one side has NaN or infinities.
    """
    cosine: float
    max_error: float


class Histograms(NamedTuple):
    """Histograms of both sides' finite values, with the same equal-width bins from `low` to `high`."""

    low: float
    high: float
    left: tuple[int, ...]
    right: tuple[int, ...]


@dataclass(frozen=True)
class LayerAccuracy:
    """The measurements of one match. For a match with several outputs, they describe the worst output."""

    left_value: str
    right_value: str
    """The names of the values compared, after any rounding that follows the layer."""
    accumulated: Closeness | None = None
    """The closeness when each model runs from its inputs, which includes the errors of all earlier layers."""
    alone: Closeness | None = None
    """The closeness when the layer gets the same inputs on both sides, which isolates its own error."""
    expected_snr: float | None = None
    """The signal-to-noise ratio that the layer's storage types predict for `alone`, in decibels."""
    is_suspect: bool = False
    """Whether `alone` is clearly worse than `expected_snr`."""
    cause: str = ""
    """Why the layer loses accuracy, if a cause was found."""
    histograms: Histograms | None = None
    unmeasured: str = ""
    """Why `accumulated` or `alone` is missing."""


@dataclass(frozen=True)
class OutputAccuracy:
    """The measurements of one output of the models."""

    left_value: str
    right_value: str
    closeness: Closeness | None = None
    min_snr: float | None = None
    """The lowest signal-to-noise ratio that passes: the user's, or else one derived from the storage types."""
    failure: str = ""
    """Why the output failed. Empty if it passed or was not measured."""
    unmeasured: str = ""
    """Why `closeness` is missing. An unmeasured output neither passes nor fails."""

    @property
    def has_passed(self) -> bool:
        return not self.failure and not self.unmeasured


@dataclass(frozen=True, eq=False)
class Run:
    """What running both models showed."""

    runtimes: tuple[str, str]
    """What computed each side's values, such as "ONNX Runtime 1.23", or the name of a dump."""
    data: str
    """Where the inputs came from, such as "seeded random numbers" or a file's name."""
    samples: int
    outputs: Sequence[OutputAccuracy]
    ranking: Sequence[Match]
    """The matches that lose any accuracy: first the suspects, then the others, each with the worst first."""
    notes: Sequence[str] = ()
    """What else the user should know, such as files of a dump that matched nothing, in sentences."""

    @property
    def has_failed(self) -> bool:
        return any(output.failure for output in self.outputs)

    @property
    def has_passed(self) -> bool:
        """Whether every output passed. A run with an unmeasured output has neither passed nor failed."""
        return bool(self.outputs) and all(output.has_passed for output in self.outputs)
