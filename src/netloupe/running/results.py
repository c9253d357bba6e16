"""Running a model on all its samples, and gathering the values that the user asks for by name."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from netloupe import advice
from netloupe.convert.faults import missing_weights
from netloupe.convert.part import ValueNames, select_part
from netloupe.convert.sizes import NOT_TENSORS
from netloupe.errors import InputError, RunError
from netloupe.limits import DEFAULT_TIMEOUT
from netloupe.model import Model, Value
from netloupe.progress import Progress, no_progress
from netloupe.running.data import Data
from netloupe.running.samples import Sample, Samples, samples_for
from netloupe.running.session import Runtime, Session
from netloupe.running.values import named_values

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

_MAX_NOTES = 5
_WIRED_BY_SIZES = ("bigdl",)
"""Formats whose reader needs the input sizes to join some layers, such as one that splits a tensor into a table."""


class Results(NamedTuple):
    runtime: Runtime
    samples: Samples
    arrays: dict[str, Array]
    """The arrays by value name. With several samples, each has an extra leading axis."""
    skipped: dict[str, str]
    """The values that could not be computed, each with the reason."""


def run(
    model: Model,
    data: Data | None = None,
    *,
    values: Sequence[str] = (),
    all_values: bool = False,
    dequantize: bool = False,
    seed: int = 0,
    timeout: float = DEFAULT_TIMEOUT,
) -> dict[str, Array]:
    """Run a model in a child process, and give its outputs by name. This needs the extra `netloupe[run]`.

    With several samples, each array has one more leading axis.

    Args:
        data: An .npy or .npz file, an array, or arrays by input name. Without it, inputs are seeded random numbers.
        values: The names of the values or layers to give, in place of the outputs.
        all_values: Give the inputs, and every value that can be computed.
        dequantize: Give quantised values as the real numbers that their codes stand for.
        seed: Picks other random inputs.
        timeout: Seconds for loading the model, and again for each sample.

    Raises:
        ModelError: The data does not fit, or the runtime is missing, refuses the model, crashes or takes too long.
    """
    if not isinstance(model, Model):
        raise TypeError(f"expected a model from netloupe.load, not {type(model).__name__}")
    names = [values] if isinstance(values, str) else values
    return compute(model, data, names, all_values=all_values, dequantize=dequantize, seed=seed, timeout=timeout).arrays


def compute(
    model: Model,
    data: Data | None,
    names: Sequence[str],
    *,
    all_values: bool,
    dequantize: bool,
    seed: int,
    timeout: float,
    progress: Progress = no_progress,
) -> Results:
    """Like `run`, but also returns the runtime, the samples and the skipped values, for a report."""
    model = for_data(model, data)
    with Session(model, timeout) as session:
        name_of = {value: name for name, value in named_values(model.graph).items()}
        asked = _named(model, names)
        if not (asked or all_values):
            require_weights(model)
        samples = samples_for(model, data, seed=seed)
        wanted = list(name_of) if all_values else asked or list(select_part(model.graph, (), ()).outputs)
        skipped = session.unavailable(wanted, samples.items[0])
        skipped |= {v: "it is not given" for v in model.graph.inputs if v in wanted and v not in samples.items[0]}
        if not wanted:
            raise RunError(f"{model.name}: has no outputs, so there is nothing to run.")
        for value in (*asked, *_needed(model, wanted, skipped, all_values)):
            if value in skipped:
                raise _refusal(session, samples.items[0], value, skipped[value])
        wanted = [value for value in wanted if value not in skipped]
        runtime, steps = session.runtime, progress(samples.items, len(samples.items), "Running samples")
        try:
            runs = [session.run(sample, wanted, real=dequantize) for sample in steps]
        except RunError as error:
            if not (samples.is_seeded and samples.notes):
                raise
            # The sizes that were assumed are a likely cause.
            raise RunError(" ".join([f"{str(error).rstrip('.')}.", *samples.notes[-_MAX_NOTES:]])) from None
    arrays: dict[str, Array] = {}
    for value in dict.fromkeys(wanted):
        arrays |= _joined(name_of[value], [each.pop(value) for each in runs])
    return Results(runtime, samples, arrays, {name_of[value]: reason for value, reason in skipped.items()})


def for_data(model: Model, data: Data | None) -> Model:
    """The model, read again if its wiring depends on the sizes of the data."""
    if data is not None and model.format in _WIRED_BY_SIZES and model.loader:
        return model.reread(inputs=samples_for(model, data).sizes)
    return model


def require_weights(model: Model) -> None:
    lack = missing_weights(model, (node for graph in model.graph.with_bodies() for node in graph.nodes))
    if lack and lack.node is None:
        raise RunError(f"{model.name}: can't be run without its weights: {lack.message}")


def _named(model: Model, names: Sequence[str]) -> list[Value]:
    try:
        return ValueNames(model.graph).ends(names) if names else []
    except InputError as error:
        raise InputError(f"{model.name}: {error}") from None


def _needed(model: Model, wanted: list[Value], skipped: dict[Value, str], all_values: bool) -> list[Value]:
    """The values whose absence is an error. Outputs that are not tensors may be skipped, unless all would be."""
    computed = [value for value in wanted if value not in model.graph.inputs]
    if all(value in skipped for value in computed):
        return computed
    return [] if all_values else [value for value in wanted if value.dtype not in NOT_TENSORS]


def _refusal(session: Session, sample: Sample, value: Value, reason: str) -> RunError:
    graph = session.model.graph
    inner = [each for node in graph.nodes for each in node.outputs if each not in graph.inputs]
    remedy = f" {advice.CHOOSE_VALUES}" if len(session.unavailable(inner, sample)) < len(inner) else ""
    return RunError(
        f"{session.model.name}: can't give {value.name}: {reason}{'' if reason[-1] == '?' else '.'}{remedy}"
    )


def _joined(name: str, arrays: list[Array]) -> dict[str, Array]:
    """Stacks the samples' results. If their shapes differ, as with detections, they stay apart: NAME[0], NAME[1]…"""
    if len({array.shape for array in arrays}) > 1:
        return {f"{name}[{index}]": array for index, array in enumerate(arrays)}
    return {name: np.stack(arrays) if len(arrays) > 1 else arrays[0]}
