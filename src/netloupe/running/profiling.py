"""Measuring the time of each layer on this machine."""

from __future__ import annotations

import statistics
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from netloupe import ops
from netloupe.analysis.overlay.profiles.profile import Kernel, Profile
from netloupe.analysis.overlay.profiles.sizes import use_stated_sizes
from netloupe.convert.part import select_part
from netloupe.errors import RunError
from netloupe.inference import lowering_of
from netloupe.model import Model, Node, Value
from netloupe.model.text import list_some, plural
from netloupe.running.backend import Backend, Timed
from netloupe.running.data import Data
from netloupe.running.results import for_data, require_weights
from netloupe.running.samples import Sample, Samples, samples_for
from netloupe.running.session import Runtime, Session

WARM_UP = 2
_USUAL_RUNS = 20
_FEWEST_RUNS = 5
_USUAL_SECONDS = 10
"""Without an explicit number of runs, timing stops after this many seconds, once `_FEWEST_RUNS` are done."""
_MAX_TIMES = 250_000
"""Most timings (runs × layers) to collect. ONNX Runtime writes a kilobyte for each, and stops at a million."""


class Measurement(NamedTuple):
    model: Model
    runtime: Runtime
    samples: Samples
    profile: Profile
    runs: int


def measure(
    model: Model, data: Data | None, *, seed: int, timeout: float, runs: int | None, threads: int, optimize: bool
) -> Measurement:
    """The median time of each layer on the first sample. With `optimize`, the runtime may fuse layers."""
    model = for_data(model, data)
    with Session(model, timeout) as session:
        require_weights(model)
        samples = samples_for(model, data, seed=seed)
        sample = samples.items[0]
        wanted, notes = _measurable(session, sample)
        runtime, timing = session.runtime, session.start_timing(sample, wanted, threads, optimize)
        for _ in range(WARM_UP):
            timing.run()
        most = min(runs or _USUAL_RUNS, max(_FEWEST_RUNS, _MAX_TIMES // len(model.graph.nodes)))
        count, deadline = 0, time.monotonic() + _USUAL_SECONDS
        while count < most and (runs or count < _FEWEST_RUNS or time.monotonic() < deadline):
            timing.run()
            count += 1
        report = timing.report()
        if timing.timed.layers is None:
            kernels = _traced(timing.backend, timing.timed, report, notes)
        else:
            kernels = _stopwatch_kernels(timing.timed.layers, report)
    manner = f"{plural(threads, 'thread')}, {'optimised' if optimize else 'not optimised'}"
    source = f"{runtime} ({manner}), median of {plural(count, 'run')} after {WARM_UP} to warm up"
    profile = Profile(source=source, kernels=kernels, notes=notes)
    return Measurement(model, runtime, samples, profile, count)


def with_rates(measurement: Measurement) -> Profile:
    """A copy of the profile with the MACs at the measured sizes, from which rates can be computed."""
    model, own = measurement.model, measurement.profile
    profile = Profile(source=own.source, kernels=own.kernels, notes=list(own.notes))
    use_stated_sizes(profile, model.graph, model, measurement.samples.sizes)
    return profile


def _measurable(session: Session, sample: Sample) -> tuple[list[Value], list[str]]:
    """The values to compute for timing: the outputs, or else the last computable ones, with a note on the rest."""
    model, graph = session.model, session.model.graph
    outputs = [value for value in select_part(graph, (), ()).outputs if value.producer and value not in graph.inputs]
    inner = [value for node in graph.nodes for value in node.outputs if not value.absent and value not in graph.inputs]
    lacking = session.unavailable([*outputs, *inner], sample)
    if outputs and lacking.keys().isdisjoint(outputs):
        return outputs, []
    blocked = [node for node in graph.nodes if any(value in lacking for value in node.outputs)]
    last = [value for node in blocked for value in node.inputs if value.producer and value not in graph.inputs]
    wanted = [value for value in dict.fromkeys([*outputs, *last]) if value not in lacking and not value.constant]
    reason = next(iter(lacking.values()), "it has no outputs").rstrip(".")
    if not wanted:
        raise RunError(f"{model.name}: has no layer that can be timed: {reason}.")
    return wanted, [f"Not measured: {list_some([node.name for node in blocked])}, since {reason}."]


def _stopwatch_kernels(layers: Sequence[Node], runs: Sequence[Sequence[float]]) -> list[Kernel]:
    medians = (max(0.0, statistics.median(times)) for times in zip(*runs[WARM_UP:], strict=True))
    return [Kernel(node.name, round(1000 * s, 6), layers=[node]) for node, s in zip(layers, medians, strict=True)]


def _traced(backend: Backend, timed: Timed, name: Any, notes: list[str]) -> list[Kernel]:
    """Reads ONNX Runtime's profile, matches its kernels to the file that ran, and maps those nodes to our layers."""
    from netloupe.analysis.overlay.profiles.onnx_runtime import match_kernels
    from netloupe.analysis.overlay.profiles.trace import parse_trace
    from netloupe.loading import load

    model = backend.model
    try:
        trace = parse_trace((backend.folder / name).read_text("utf-8", "replace"), "median", WARM_UP)
    except (OSError, ValueError) as error:
        raise RunError(f"{model.name}: ONNX Runtime's profile can't be used: {error}") from None
    notes += trace.notes
    kernels = list(match_kernels(trace.kernels, load(backend.folder / timed.program.settings["path"]).graph).kernels)
    working = {timed.layer_of.get(node.name) for k in kernels for node in k.layers if node.op != "Transpose"}
    for kernel in kernels:
        layers = [layer for node in kernel.layers if (layer := _own_layer(node, timed.layer_of, working))]
        kernel.reason = "added" if kernel.layers else kernel.reason
        kernel.layers = list(dict.fromkeys(layers))
    return [kernel for kernel in kernels if kernel.layers or kernel.time]


def _own_layer(node: Node, layer_of: Mapping[str, Node], working: set[Node | None]) -> Node | None:
    """The layer that an ONNX node belongs to. `None` for a change of layout that only the conversion needs."""
    layer = layer_of.get(node.name)
    if layer and node.op == "Transpose" and layer in working and not any(lowering_of(layer).steps_of(ops.Transpose)):
        return None
    return layer
