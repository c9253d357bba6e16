"""The four speed goals, as a Markdown table. Each is a ratio of two times from this run.

    python benchmarks/speed.py [--only alexnet|large|info|weights]... [--runs 3] [--commit 6498414]

The two sides of a ratio take turns, and each time is a median: of three times as many runs for AlexNet, where noise
weighs most, and of a third as many for the weights. Needs the extra `benchmark`, Chromium, Linux or macOS, 3 GB in
the temporary folder and as much free memory, and a quiet machine. Exits with 1 if a goal is missed.
"""

from __future__ import annotations

import argparse
import compileall
import functools
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import ml_dtypes
import weight_files
from beside_release import ROOT, in_turns, install, python
from scaling import KINDS, make
from weight_files import measure, random_matrix

OURS = ROOT / "src"
LAYERS = 100_000
MATRICES = 300
MOST_MEGABYTES = 200


class Row(NamedTuple):
    work: str
    ours: float
    against: str
    theirs: float
    goal: float
    """The most that our time may be, as a share of theirs."""
    megabytes: float | None = None

    @property
    def is_met(self) -> bool:
        return self.ours <= self.goal * self.theirs and (self.megabytes or 0) < MOST_MEGABYTES

    def __str__(self) -> str:
        ours = f"{self.ours:.2f} s" + (f", {self.megabytes:.0f} MB" if self.megabytes else "")
        goal = f"{self.goal:.2f}, {'met' if self.is_met else 'MISSED'}"
        cells = self.work, ours, self.against, f"{self.theirs:.2f} s", f"{self.ours / self.theirs:.2f}", goal
        return f"| {' | '.join(cells)} |"


class Benchmarks:
    def __init__(self, reference: Path, scratch: Path, commit: str, runs: int) -> None:
        self.reference, self.scratch, self.commit, self.runs = reference, scratch, commit, runs

    @functools.cached_property
    def release(self) -> Path:
        return install(self.commit, self.scratch / "release")

    def generated(self, kind: str, layers: int) -> Path:
        return make(self.reference / "tools", self.scratch, kind, layers)

    def first_picture(self, viewer: str, model: Path) -> float:
        report = python(OURS, self.reference / "tools" / "race.py", model, "--only", viewer, "--options=--no-fold")
        if (result := json.loads(report)[viewer])["status"] != "drawn":
            sys.exit(f"{viewer}, {model.name}: {result['status']}")
        return float(result["wall_s"])

    def alexnet(self) -> Iterator[Row]:
        model = next(self.reference.glob("corpus/caffe/alexnet-deploy/*.prototxt"))
        ours, theirs = in_turns(lambda viewer: self.first_picture(viewer, model), ("netloupe", "netron"), 3 * self.runs)
        yield Row("First picture, AlexNet", ours, "Netron", theirs, 1 / 3)

    def large(self) -> Iterator[Row]:
        sides = [("netron", self.generated("resnet", 5_000))]
        sides += [("netloupe", self.generated(kind, LAYERS)) for kind in KINDS]
        theirs, *ours = in_turns(lambda side: self.first_picture(*side), sides, self.runs)
        for kind, seconds in zip(KINDS, ours, strict=True):
            yield Row(f"First picture, {kind} {LAYERS:,}", seconds, "Netron, resnet 5,000", theirs, 1 / 4)

    def info(self) -> Iterator[Row]:
        for kind in KINDS:
            yield self.command(f"{kind} {LAYERS:,}", "info", self.generated(kind, LAYERS), self.runs, 1 / 2)

    def weights(self) -> Iterator[Row]:
        floats, halves = random_matrix(), random_matrix(ml_dtypes.bfloat16)
        files = {
            "safetensors": (weight_files.write_safetensors, MATRICES, floats),
            "ONNX with external data": (weight_files.write_onnx, MATRICES, floats),
            "ncnn": (weight_files.write_ncnn, MATRICES, floats),
            "one bfloat16 tensor": (weight_files.write_one_tensor, 2 * MATRICES, halves, "BF16"),
        }
        for name, (write, *arguments) in files.items():
            with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
                model = write(Path(folder), *arguments)
                os.sync()  # or writing would go on beside the first run
                measure("weights", model, source=OURS)  # or whichever comes first might have to fill the file cache
                yield self.command(f"3 GB, {name}", "weights", model, max(1, self.runs // 3), 1 / 4)

    def command(self, name: str, command: str, model: Path, runs: int, goal: float) -> Row:
        peaks = []

        def seconds(source: Path) -> float:
            measured = measure(command, model, source=source)
            if source == OURS and command == "weights":
                peaks.append(measured.megabytes)
            return measured.seconds

        ours, theirs = in_turns(seconds, (OURS, self.release), runs)
        return Row(f"`{command}`, {name}", ours, f"`{self.commit}`", theirs, goal, max(peaks, default=None))


def main() -> None:
    parts = ("alexnet", "large", "info", "weights")
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--commit", default="6498414")
    parser.add_argument("--reference", type=Path, default=ROOT.parent / "shared")
    options = parser.parse_args()
    compileall.compile_dir(OURS, quiet=2)  # an installed package has its bytecode, and a checkout may not
    print("| Work | netloupe | Against | Its time | Ratio | Goal |\n|---|--:|---|--:|--:|---|")
    met = []
    with tempfile.TemporaryDirectory() as scratch:
        benchmarks = Benchmarks(options.reference, Path(scratch), options.commit, options.runs)
        for part in options.only or parts:
            for row in getattr(benchmarks, part)():
                print(row, flush=True)
                met.append(row.is_met)
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
