"""The costliest files that the limits let in, under a cap of 2 GB.

    python -m benchmarks.floods [FAMILY...] [--only TEXT] [--steps infer,check,draw]

A flood is a sample in which one part is repeated. All floods of a family are first tried at a small size. Those that
would take the most time to open, the most memory to open, and the most time afterwards, are then grown to just below
the first limit that they meet. Needs Linux and the `test` extra. Exits 1 if a step crashes or runs out of memory.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
import time
import tracemalloc
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from benchmarks.capped import STEPS
from netloupe import ModelError, budget, limits
from netloupe.collector import collector_paused
from tests.robustness.exercise import OUTPUTS, opened, use, written
from tests.robustness.floods import Flood, files_of, floods
from tests.robustness.made_floods import FAMILIES, made_floods

FEW = 200
FIRST_FILL, SECOND_FILL = 0.0005, 0.01
LARGEST_FILE = 256 * limits.MIB
JUST_BELOW = 0.95
COSTS = attrgetter("opening"), attrgetter("memory"), attrgetter("afterwards")
LEADERS = 8


class Trial(NamedTuple):
    fill: list[float]
    """The share that it takes of each limit."""
    opening: float
    memory: float
    afterwards: float


class Forecast(NamedTuple):
    flood: Flood
    count: int
    opening: float
    memory: float
    afterwards: float


@collector_paused()
def trial(files: dict[str, bytes]) -> Trial:
    model, start = None, time.process_time()
    with budget.opening("") as count, contextlib.suppress(ModelError):
        model = opened(files)
    middle = time.process_time()
    graphs = model.graphs if model else []
    nodes = [node for graph in graphs for node in graph.nodes]
    fill = [
        1 - count.left / limits.ITEMS.most,
        sum(map(len, files.values())) / LARGEST_FILE,
        len(nodes) / limits.LAYERS.most,
        sum(len(part.inputs) + len(part.outputs) for part in (*nodes, *graphs)) / limits.PORTS.most,
        sum(len(graph.weights) for graph in graphs) / limits.TENSORS.most,
        len(graphs) / limits.GRAPHS.most,
    ]
    if model:
        use(model, OUTPUTS[:2])
    end = time.process_time()
    tracemalloc.start()
    with contextlib.suppress(ModelError):
        opened(files)
    memory = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return Trial(fill, middle - start, memory, end - middle)


def growth(smaller: Trial, larger: Trial) -> float:
    return max(0, *(after - before for before, after in zip(smaller.fill, larger.fill, strict=True)))


def forecast(flood: Flood, fill: float = FIRST_FILL) -> Forecast:
    """From two sizes, since some work is done only for the first few copies."""
    smallest = flood.make(1)
    first, few = trial(smallest), trial(files_of(flood, FEW) or smallest)
    count = FEW + int(FEW * fill / (growth(first, few) or fill))
    half, whole = (trial(files_of(flood, copies) or smallest) for copies in (count, 2 * count))
    factor = JUST_BELOW / (growth(half, whole) or JUST_BELOW)
    costs = (factor * (after - before) for before, after in zip(half[1:], whole[1:], strict=True))
    return Forecast(flood, int(count * factor), *costs)


def costliest(candidates: list[Flood]) -> list[Forecast]:
    """Small sizes are timed roughly, so the leaders are timed again at a larger one."""
    forecasts = list(map(forecast, candidates))
    leaders = dict.fromkeys(each.flood for cost in COSTS for each in sorted(forecasts, key=cost)[-LEADERS:])
    forecasts = [forecast(flood, SECOND_FILL) for flood in leaders]
    return list(dict.fromkeys(max(forecasts, key=cost) for cost in COSTS if forecasts))


def survives(flood: Flood, count: int, steps: list[str]) -> bool:
    """Prints its row."""
    while not (files := files_of(flood, count)):
        count //= 2
    with tempfile.TemporaryDirectory() as folder:
        path = written(Path(folder), files)
        command = [sys.executable, str(Path(__file__).with_name("capped.py")), str(path), *steps]
        child = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    taken = [json.loads(line) for line in child.stdout.splitlines()]
    cells = [f"{step['seconds']:.1f}{'*' if step['refusal'] else ''}" for step in taken]
    cells += [""] * (len(steps) + 1 - len(cells))
    refusals = [step["refusal"] for step in taken if step["refusal"]]
    causes = "; ".join(
        dict.fromkeys(refusal.rpartition("limit of ")[2].partition(". ")[0][:70] for refusal in refusals)
    )
    peak = max((step["megabytes"] for step in taken), default=0)
    row = [flood.name, f"{count:,}", *cells, f"{peak:,.0f}", "CRASHED" if child.returncode else causes]
    print(f"| {' | '.join(row)} |", flush=True)
    return not child.returncode and not any("more memory" in refusal for refusal in refusals)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("families", nargs="*", metavar="FAMILY", help=f"by default all: {', '.join(FAMILIES)}")
    parser.add_argument("--only", default="", help="try only the floods whose names hold this text")
    parser.add_argument("--steps", default=",".join(STEPS), help="what to do after opening")
    options = parser.parse_args()
    steps, results = options.steps.split(","), []
    print(f"| Flood | Copies | open, s | {' | '.join(steps)} | Peak MB | * Refused |")
    print(f"|---{'|--:' * (len(steps) + 3)}|---|")
    for family in options.families or FAMILIES:
        candidates = [flood for flood in (*floods(family), *made_floods(family)) if options.only in flood.name]
        results += [survives(each.flood, each.count, steps) for each in costliest(candidates)]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
