"""The events of ONNX Runtime's profile, as the time of each kernel in one run."""

from __future__ import annotations

import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from netloupe import limits
from netloupe.analysis.overlay.profiles.profile import CUT_SHORT, Kernel, Sizes, as_time, json_records
from netloupe.model.text import plural

STATISTICS: Mapping[str, Callable[[Sequence[float]], float]] = {
    "median": statistics.median,
    "mean": statistics.fmean,
    "min": min,
    "max": max,
}

_RUN_SUBGRAPHS = ("If", "Loop", "Scan", "BeamSearch", "GreedySearch", "Sampling", "WhisperBeamSearch")
_FENCES = ("_fence_before", "_fence_after")
_QUEUEING_PROVIDERS = ("CUDA", "ROCM", "Dml", "WebGpu", "Js")
"""The providers whose kernels return as soon as the work is queued."""
_SIZED_BY_INPUTS = ("Conv", "MatMul", "Gemm", "Attention")


class Trace(NamedTuple):
    source: str
    kernels: list[Kernel]
    """The main graph's kernels, in the order in which they ran. A loop's or a branch's time includes its body's."""
    bodies: list[list[Kernel]]
    """For each kernel that runs subgraphs, the kernels directly inside it."""
    notes: list[str]


class _Event:
    def __init__(self, record: dict[str, Any], place: str) -> None:
        self.args = args = record["args"] if isinstance(record.get("args"), dict) else {}
        self.name = str(record.get("name", "")).removesuffix("_kernel_time")
        self.op = str(args.get("op_name", ""))
        self.start, self.time = as_time(record.get("ts", 0), place), as_time(record.get("dur"), place) / 1000
        self.thread = str(record.get("tid"))
        self.parent: _Event | None = None
        self.device_time: float | None = None

    @property
    def key(self) -> tuple[str, str]:
        return self.name, str(self.args.get("node_index"))

    def shapes(self, field: str) -> list[Sizes]:
        """The shapes in a field of the event, where they are written as [{"float": [1, 3]}]."""
        listed = self.args.get(field)
        ports = [port for port in listed if isinstance(port, dict)] if isinstance(listed, list) else []
        shapes = [dims for port in ports for dims in port.values() if isinstance(dims, list)]
        return [tuple(dims) for dims in shapes if is_shape(dims)]


def is_shape(dims: Sequence[Any]) -> bool:
    return len(dims) <= limits.RANK.most and all(type(dim) is int and 0 <= dim < 2**63 for dim in dims)


def parse_trace(text: str, statistic: str, warm_up: int = 1) -> Trace:
    """Parses a profile. The first `warm_up` runs are left out, as long as at least one run remains."""
    records, is_cut = json_records(text)
    runs, rest, notes = _split_runs(records)
    if is_cut:
        notes.append(
            CUT_SHORT + (" Its last run is left out." if runs and rest else "" if runs else " No run is whole.")
        )
    runs = runs or [rest]
    if not any(runs):
        raise ValueError("holds no layer's time. Run the model before the profiling ends")
    skipped = min(warm_up, len(runs) - 1)
    kept = _of_usual_sizes(runs[skipped:])
    if len(kept) < len(runs) - skipped:
        others = plural(len(runs) - skipped - len(kept), "run")
        notes.append(f"Left out: {others} with other input sizes than the most frequent, or else the last.")
    if len(runs) == 1:
        notes.append("A first run is slower than later ones. Profile several.")
    source = f"{statistic} of {len(kept):,} runs" if len(kept) > 1 else "1 run"
    kernels, *bodies = _kernels(kept, STATISTICS[statistic])
    return Trace(source + (f" after {skipped:,} to warm up" if skipped else ""), kernels, bodies, notes)


def _split_runs(records: Sequence[dict[str, Any]]) -> tuple[list[list[_Event]], list[_Event], list[str]]:
    """The complete runs, the events after them, and notes. A run's own event comes after those of its kernels."""
    callers = {str(record.get("tid")) for record in records if record.get("name") == "model_run"}
    runs: list[list[_Event]] = []
    waiting: defaultdict[str | None, list[_Event]] = defaultdict(list)
    """The events of unfinished runs, by calling thread. The threads of a parallel executor share `None`."""
    latest: dict[str, _Event] = {}
    queued = ""
    for number, record in enumerate(records, 1):
        category, place = record.get("cat"), f"event {number}"
        if category == "Session" and record.get("name") == "model_run":
            events = waiting.pop(str(record.get("tid")), []) + waiting.pop(None, [])
            runs += [events] if events else []
        elif category == "Node":
            event = latest[str(record.get("name"))] = _Event(record, place)
            if event.name.endswith(_FENCES):
                event.name, event.op, event.args = "fences", "Fence", {}
            waiting[event.thread if event.thread in callers else None].append(event)
            if (provider := str(event.args.get("provider"))).startswith(_QUEUEING_PROVIDERS):
                queued = provider
        elif category == "Kernel":
            event = _Event(record, place)
            if parent := latest.get(str(event.args.get("parent_name"))):
                parent.device_time = (parent.device_time or 0) + event.time
            else:
                event.op, event.args = "Device", {}
                waiting[event.thread if event.thread in callers else None].append(event)
    rest = [event for events in waiting.values() for event in events]
    notes = []
    if any(event.device_time is not None for event in latest.values()):
        notes.append("Layers that ran on the GPU have the time of their GPU kernels.")
    elif queued:
        notes.append(f"For layers on {queued[:40]}, these are the times to queue the work, not to do it.")
    return runs or _split_at_repeats(rest), rest, notes


def _split_at_repeats(events: list[_Event]) -> list[list[_Event]]:
    """Splits events into runs wherever the first kernel recurs, for a file that has no model_run events."""
    if not events or any(event.op in _RUN_SUBGRAPHS for event in events):
        return []
    first = next((event.key for event in events if event.op != "Fence"), None)
    starts = [place for place, event in enumerate(events) if event.key == first]
    runs = [events[start:end] for start, end in zip(starts, [*starts[1:], None], strict=False)]
    return [run for run in runs if len(run) * 2 > len(runs[0])] if len(runs) > 1 else []


def _of_usual_sizes(runs: list[list[_Event]]) -> list[list[_Event]]:
    def sizes(run: list[_Event]) -> Hashable:
        sized = [event for event in run if any(word in event.op for word in _SIZED_BY_INPUTS)] or run[:1]
        return frozenset((event.key, *event.shapes("output_type_shape")) for event in sized)

    keys = list(map(sizes, runs))
    usual = Counter(reversed(keys)).most_common(1)[0][0]
    return [run for run, key in zip(runs, keys, strict=True) if key == usual]


def _nest(run: list[_Event]) -> None:
    outermost: defaultdict[str, list[_Event]] = defaultdict(list)
    for event in run:
        earlier = outermost[event.thread]
        while event.op in _RUN_SUBGRAPHS and earlier and earlier[-1].start >= event.start:
            earlier.pop().parent = event
        earlier.append(event)


def _kernels(runs: list[list[_Event]], statistic: Callable[[Sequence[float]], float]) -> list[list[Kernel]]:
    """The kernels of each graph, the main graph first. A kernel's time is summed over a loop's iterations."""
    times: dict[Hashable, dict[Hashable, tuple[_Event, defaultdict[int, float]]]] = {None: {}}
    for number, run in enumerate(runs):
        _nest(run)
        for event in run:
            graph = times.setdefault(event.parent and event.parent.key, {})
            if event.key not in graph:
                graph[event.key] = event, defaultdict(float)
            graph[event.key][1][number] += event.time if event.device_time is None else event.device_time
    return [
        [_kernel(event, statistic(list(each.values()))) for event, each in graph.values()] for graph in times.values()
    ]


def _kernel(event: _Event, time: float) -> Kernel:
    index = event.key[1]
    number = int(index) if index.isdecimal() and len(index) < 10 else None
    inputs, outputs = event.shapes("input_type_shape"), event.shapes("output_type_shape")
    return Kernel(event.name, time, event.op, number=number, inputs=inputs, outputs=outputs)
