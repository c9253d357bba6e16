"""The steps of `diff --run`: prepare inputs, run both models, judge the measurements, and add them to the diff."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from netloupe import advice
from netloupe.accuracy.dump import Dump, MisfitError
from netloupe.accuracy.inputs import Inputs, dumped_inputs, given_inputs, seeded_inputs
from netloupe.accuracy.judging import Judge
from netloupe.accuracy.measuring import Measurer
from netloupe.accuracy.points import Point, divide_into_parts, find_points
from netloupe.accuracy.seeding import fitted_inputs
from netloupe.analysis.diff import Diff, Match
from netloupe.analysis.diff.measurements import LayerAccuracy, OutputAccuracy, Run
from netloupe.errors import InputError, ModelError
from netloupe.model import Model
from netloupe.model.text import plural
from netloupe.progress import Progress
from netloupe.running import DEFAULT_TIMEOUT, Data, RunError, Session


def diff_with_run(
    left: Model,
    right: Model,
    data: Data | None,
    min_snr: float | None,
    right_values: str | os.PathLike[str] | None,
    timeout: float | None,
    progress: Progress,
) -> Diff:
    if min_snr is not None and math.isnan(min_snr):
        raise InputError("the lowest signal-to-noise ratio must be a number.")
    for model in (left, right):
        if model.semantics is None:
            raise ModelError(f"{model.name}: holds weights but no graph, so it has no values to compare.")
    timeout = DEFAULT_TIMEOUT if timeout is None else timeout
    dump = None if right_values is None else Dump(right_values, right)
    if data is not None:
        inputs = given_inputs(left, right, data, progress)
    else:
        inputs = dumped_inputs(left, right, dump, progress) if dump else seeded_inputs(left, right, progress)
    with ExitStack() as stack, np.errstate(all="ignore"):
        ours = stack.enter_context(Session(left, timeout))
        theirs = dump or stack.enter_context(Session(right, timeout))
        runtimes = (
            str(ours.runtime),
            f"the values in {theirs.name}" if isinstance(theirs, Dump) else str(theirs.runtime),
        )
        try:
            return _compare(inputs, ours, theirs, runtimes, min_snr, progress)
        except (RunError, InputError) as error:
            # A difference that was found may be the reason why a model can't run, so still report it.
            if dump or inputs.result.verdict != "different":
                raise
            outputs = [OutputAccuracy(p.left.name, p.right.name, unmeasured=str(error)) for p in inputs.result.outputs]
            return replace(inputs.result, run=Run(runtimes, inputs.origin, inputs.count, outputs, ()))


def _compare(
    inputs: Inputs,
    left: Session,
    right: Session | Dump,
    runtimes: tuple[str, str],
    min_snr: float | None,
    progress: Progress,
) -> Diff:
    result = inputs.result
    points = find_points(*inputs.models, result)
    first = inputs.pair(0)
    missing = left.unavailable([point.left.value for point in points], first.left)
    if isinstance(right, Session):
        missing |= right.unavailable([point.right.value for point in points], first.right)
    for point in points:
        point.unavailable = point.unavailable or missing.get(point.left.value) or missing.get(point.right.value, "")
    if isinstance(right, Dump):
        _look_up_in_dump(right, points, inputs, left)
    available = [point for point in points if not point.unavailable]
    divide_into_parts(available)
    if inputs.is_seeded and isinstance(right, Session):
        inputs = fitted_inputs(inputs, available, {"left": left, "right": right})
    measurer = Measurer(available, left, right, progress)
    if available:
        measurer.measure(inputs)
    judge = Judge(measurer.measurements, result)
    measuring = {point.output: point for point in points}
    outputs = [judge.output(measuring[pair], pair, min_snr) for pair in result.outputs if pair in measuring]
    outputs += _unpaired_outputs(inputs.models[0], result)
    notes = [*inputs.notes, *(right.notes if isinstance(right, Dump) else ())]
    has_ranges = any(measured.expectation.ranges for measured in measurer.measurements.values())
    if inputs.is_seeded and any(output.failure for output in outputs) and has_ranges and not result.changed:
        notes.append(f"Ranges suit the data that they were calibrated on. To be sure, {advice.GIVE_DATA}.")
    run = Run(runtimes, inputs.origin, inputs.count, outputs, (), notes)
    return _with_results(result, {point: judge.layer(point) for point in points}, run)


def _look_up_in_dump(dump: Dump, points: Sequence[Point], inputs: Inputs, left: Session) -> None:
    """Marks as unavailable the points whose values are missing from the dump, or have the wrong size."""
    if dump.count > 1 and dump.count != inputs.count:
        raise InputError(f"{dump.name}: has {plural(dump.count, 'sample')}, but {inputs.origin} has {inputs.count:,}.")
    dump.count = inputs.count
    points = [point for point in points if not point.unavailable]
    values = left.run(inputs.pair(0).left, list(dict.fromkeys(point.left.value for point in points)))
    for point in points:
        try:
            if dump.holds(point.right):
                dump.read(point.right, 0, values[point.left.value].size)
            elif not point.is_input:
                point.unavailable = "it is not in the dump"
        except MisfitError as error:
            if point.is_input:
                raise InputError(f"{dump.name}: the input {error}.") from None
            point.unavailable = f"in the dump, {error}"


def _unpaired_outputs(left: Model, result: Diff) -> list[OutputAccuracy]:
    paired = {pair.left for pair in result.outputs}
    unpaired = [value.name for value in left.graph.outputs if value not in paired]
    return [OutputAccuracy(name, "", unmeasured="it has no counterpart") for name in unpaired]


def _with_results(result: Diff, layers: Mapping[Point, LayerAccuracy], run: Run) -> Diff:
    worst: dict[Match, LayerAccuracy] = {}
    before: list[Match] = []
    after: list[Match] = []
    for point, layer in sorted(layers.items(), key=lambda item: _severity(item[1], item[0].match)):
        if point.match:
            worst.setdefault(point.match, layer)
        elif layer.is_suspect or (layer.alone and layer.alone.max_error):
            # The rounding of an input or an output belongs to no layer of both models, so it gets a match of its own.
            nodes = [[v.producer for v in side.values[1:] if v.producer] for side in (point.left, point.right)]
            own = nodes if point.is_input else (point.left_part.nodes, point.right_part.nodes)
            (before if point.is_input else after).append(Match(own[0], own[1], outputs=[point.pair], accuracy=layer))
    renewed = {}
    for match in result.matches:
        is_measured = match in worst and worst[match].accumulated is not None
        is_cleared = match.uncompared_part == "ranges" and (run.has_passed or (run.has_failed and is_measured))
        renewed[match] = replace(match, accuracy=worst.get(match), uncompared="" if is_cleared else match.uncompared)
    matches = [*before, *renewed.values(), *after]
    losing = {m: a for m in matches if (a := m.accuracy) and (a.is_suspect or (a.alone and a.alone.max_error))}
    ranking = sorted(losing, key=lambda match: _severity(losing[match], match))
    first = result.first and renewed.get(result.first, result.first)
    return replace(result, matches=matches, first=first, run=replace(run, ranking=ranking))


def _severity(layer: LayerAccuracy, match: Match | None) -> tuple[bool, bool, float]:
    """A sort key: suspects first, then changed layers, then the others, each with the worst first."""
    snr = layer.alone.snr if layer.alone else -math.inf if layer.is_suspect else math.inf
    return not layer.is_suspect, not layer.is_suspect and not (match and match.changes), snr
