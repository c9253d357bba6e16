"""What `diff --run` measures. Only the types are here; `netloupe.accuracy` fills them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from netloupe.analysis.diff.result import Match


class Closeness(NamedTuple):
    """How close the right model's numbers are to the left's, over all samples."""

    snr: float
    """The left's power over the difference's, in decibels. Infinite if they are equal, and minus infinity if only
    one side has NaN or infinities."""
    cosine: float
    max_error: float


class Histograms(NamedTuple):
    """Both sides' finite numbers, counted in the same bins, which divide `low` to `high` equally."""

    low: float
    high: float
    left: tuple[int, ...]
    right: tuple[int, ...]


@dataclass(frozen=True)
class LayerAccuracy:
    """The measurements of one match. If it has several outputs, they are those of the worst."""

    left_value: str
    right_value: str
    """The names of the values compared, after any rounding that follows the layer."""
    accumulated: Closeness | None = None
    """With each model run from its inputs, so with the errors of all earlier layers."""
    alone: Closeness | None = None
    """With equal inputs given to the layer on both sides."""
    expected_snr: float | None = None
    """The ratio that the layer's storage types explain for `alone`, in decibels."""
    is_suspect: bool = False
    """Whether the layer alone is clearly worse than that."""
    cause: str = ""
    """Why it loses accuracy, where that can be told."""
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
    """The lowest ratio that passes: the user's, or else the one that the storage types explain."""
    failure: str = ""
    """Why it does not pass, although it was measured."""
    unmeasured: str = ""
    """Why `closeness` is missing. Such an output neither passes nor fails."""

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
    """The matches that lose anything: the suspects first, and then the others, each from the worst on."""
    notes: Sequence[str] = ()
    """What else the user should know, such as files of a dump that matched nothing, in sentences."""

    @property
    def has_failed(self) -> bool:
        return any(output.failure for output in self.outputs)

    @property
    def has_passed(self) -> bool:
        """A run with an output that could not be measured has neither passed nor failed."""
        return bool(self.outputs) and all(output.has_passed for output in self.outputs)
