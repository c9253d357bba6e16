"""Opening, the first picture, `info` and `diff`, beside those of another commit, as a Markdown table.

    python benchmarks/beside_release.py [--commit 6498414] [--runs 5] [--reference ../shared]

The other commit is installed into a temporary folder, and uses this environment's packages. The two take turns, and
each figure is a median, of four times as many runs for the small models, where noise weighs more.
Needs the extra `benchmark`, Chromium, and a quiet machine. Exits with 1 if this takes over 1.1 times as long, or
over half as long for a diff. With `--only diff` or `--only Opening`, it needs no Chromium.
"""

from __future__ import annotations

import argparse
import compileall
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from scaling import KINDS, edited, make

T = TypeVar("T")

ROOT = Path(__file__).resolve().parents[1]
GOAL, DIFF_GOAL = 1.1, 0.5


def python(source: Path, *arguments: object, status: int = 0) -> str:
    command, environment = [sys.executable, *map(str, arguments)], {**os.environ, "PYTHONPATH": str(source)}
    done = subprocess.run(command, check=False, capture_output=True, text=True, env=environment)
    if done.returncode != status:
        raise SystemExit(f"{' '.join(command)} has exited with {done.returncode}:\n{done.stderr}")
    return done.stdout


def install(commit: str, folder: Path) -> Path:
    python(folder, "-m", "pip", "install", "--no-deps", "--target", folder, f"git+{ROOT.as_uri()}@{commit}")
    return folder


def model_of_each_format(source: Path, corpus: Path) -> dict[str, Path]:
    """The smallest sound model of each format that the code in `source` opens. Start-up weighs most in those."""
    listing = "from netloupe.formats.registry import installed_formats as all; print(*(form.name for form in all()))"
    models = {}
    for name in python(source, "-c", listing).split():
        cases = {path: json.loads(path.read_bytes()) for path in corpus.glob(f"{name}/*/expected.json")}
        sound = (path.parent / case["file"] for path, case in cases.items() if not case.keys() & {"error", "findings"})
        if files := [file for file in sound if file.is_file()]:
            models[name] = min(files, key=lambda file: file.stat().st_size)
    return models


def in_turns(measure: Callable[[T], float], sides: Sequence[T], runs: int) -> list[float]:
    """Each side's median. They take turns, so that a change in the machine's speed affects all alike."""
    times: dict[T, list[float]] = {side: [] for side in sides}
    for run in range(runs):
        for side in sides[:: -1 if run % 2 else 1]:
            times[side].append(measure(side))
    return list(map(statistics.median, times.values()))


def compare(name: str, measure: Callable[[Path], float], sources: tuple[Path, Path], runs: int) -> bool:
    ours, theirs = in_turns(measure, sources, runs)
    print(f"| {name} | {ours:.3f} s | {theirs:.3f} s | {ours / theirs:.2f} |", flush=True)
    return ours <= (DIFF_GOAL if "diff" in name else GOAL) * theirs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--commit", default="6498414")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--reference", type=Path, default=ROOT.parent / "shared")
    parser.add_argument("--only", default="", metavar="TEXT", help="measure only the rows that have this text")
    options = parser.parse_args()
    tools, corpus = options.reference / "tools", options.reference / "corpus"

    def first_picture(model: Path) -> Callable[[Path], float]:
        def measure(source: Path) -> float:
            report = python(source, tools / "race.py", model, "--only", "netloupe", "--options=--no-fold")
            return float(json.loads(report)["netloupe"]["wall_s"])

        return measure

    with tempfile.TemporaryDirectory() as scratch:
        sources, large = (ROOT / "src", install(options.commit, Path(scratch) / "other")), Path(scratch) / "net.param"
        compileall.compile_dir(sources[0], quiet=2)  # pip has done so for the other
        python(sources[0], tools / "make_graph.py", "resnet", 100_000, large)

        def command(*arguments: object, status: int = 0) -> Callable[[Path], float]:
            def measure(source: Path) -> float:
                start = time.perf_counter()
                python(source, *arguments, status=status)
                return time.perf_counter() - start

            return measure

        rows = {
            f"Opening, {name}": command("-c", "import netloupe, sys; netloupe.load(sys.argv[1])", path)
            for name, path in model_of_each_format(sources[1], corpus).items()
        } | {
            "First picture, AlexNet": first_picture(next(corpus.glob("caffe/alexnet-deploy/*.prototxt"))),
            "First picture, Qwen3 decoder": first_picture(next(corpus.glob("ncnn/qwen3_decoder/*.param"))),
            "First picture, resnet 100,000": first_picture(large),
            "`info`, resnet 100,000": command("-m", "netloupe", "info", large),
        }
        diff = ("-m", "netloupe", "diff")
        for kind in KINDS:
            path = make(tools, Path(scratch), kind, 20_000)
            rows[f"`diff`, {kind} 20,000"] = command(*diff, path, edited(path), status=1)
        rows["`diff`, transformer 20,000, a layer added"] = command(*diff, path, edited(path, adds=True), status=1)
        print(f"| | This checkout | {options.commit} | Ratio |\n|---|--:|--:|--:|")
        met = [
            compare(name, measure, sources, options.runs * (1 if ",000" in name else 4))
            for name, measure in rows.items()
            if options.only in name
        ]
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
