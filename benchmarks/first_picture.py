"""Time from process start to the first picture, against Netron, as a Markdown table.

    python benchmarks/first_picture.py [--only PATTERN] [--runs 3] [--timeout 90] [--reference ../shared] [FILE...]

Both viewers are started afresh for each try, by the reference folder's tools/race.py, and netloupe draws every
layer (--no-fold). Each figure is the median of the runs. Where Netron does not finish, the time-out stands in for
its time and it is not tried again. Needs the extra `benchmark`, Chromium, and a quiet machine; one model of 326 MB
is downloaded. Files of your own take the place of the usual rows. Exits with 1 if a row misses its goal.
"""

from __future__ import annotations

import argparse
import compileall
import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import netloupe

SLOWEST_FRAME_MS = 33


@dataclass(frozen=True)
class Row:
    name: str
    """For a generated graph, its kind and size."""
    speedup: float
    file: str = ""
    """A pattern below the corpus."""
    memory_share: float | None = None
    repository: str = ""
    """On Hugging Face. `file` is then a path in it."""
    against: str = ""
    """The model that Netron draws, where it can't draw this one."""


ROWS = (
    Row("AlexNet", 3, "caffe/alexnet-deploy/*.prototxt"),
    Row("SqueezeNet", 1.5, "ncnn/squeezenet_2017_positional/*.param"),
    Row("Traced YOLO", 3, "pytorch/traced-yolo/*.torchscript"),
    Row("Keras MobileNet", 2, "keras/keras3-mobilenet-se/*.keras"),
    Row("Keras Xception", 2, "keras/keras2-tiny-xception/*.hdf5"),
    Row("SavedModel MobileNet", 2, "tensorflow/savedmodel-keras2-mobilenet/*/saved_model.pb"),
    Row("SavedModel Basic Pitch", 2, "tensorflow/savedmodel-basic-pitch/*/saved_model.pb"),
    Row("resnet 1,000", 3),
    Row("Qwen3 decoder", 10, "ncnn/qwen3_decoder/*.param"),
    Row("dense 1,000", 10),
    Row("resnet 5,000", 10),
    Row("transformer 5,000", 40),
    Row("dense 5,000", 40),
    Row("resnet 20,000", 15, memory_share=0.1),
    Row("Kokoro-82M", 10, "onnx/model.onnx", memory_share=0.2, repository="onnx-community/Kokoro-82M-v1.0-ONNX"),
    *(Row(f"{kind} 100,000", 4, against="resnet 5,000") for kind in ("resnet", "inception", "dense", "transformer")),
)


class Race:
    def __init__(self, reference: Path, scratch: Path, runs: int, timeout: float) -> None:
        self.reference, self.scratch, self.runs, self.timeout = reference, scratch, runs, timeout
        self.results: dict[tuple[str, str], dict[str, float]] = {}

    def tool(self, name: str, *arguments: object) -> str:
        command = [sys.executable, self.reference / "tools" / name, *arguments]
        return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True).stdout

    def model(self, name: str) -> Path:
        if (row := next((row for row in ROWS if row.name == name), None)) is None:
            return Path(name)
        if row.repository:
            from huggingface_hub import hf_hub_download

            copy = self.scratch / Path(row.file).name  # Netron does not follow the cache's links
            return copy if copy.exists() else shutil.copyfile(hf_hub_download(row.repository, row.file), copy)
        if row.file:
            return next((self.reference / "corpus").glob(row.file))
        kind, size = name.replace(",", "").split()
        path = self.scratch / f"{kind}{size}.param"
        if not path.exists():
            self.tool("make_graph.py", kind, size, path)
        return path

    def medians(self, viewer: str, name: str) -> dict[str, float]:
        if (viewer, name) not in self.results:
            tries = []
            while len(tries) < self.runs and not (tries and tries[-1]["timed_out"]):
                line = self.tool(
                    "race.py", self.model(name), "--only", viewer, "--timeout", self.timeout, "--options=--no-fold"
                )
                result = json.loads(line)[viewer]
                status = result.pop("status")
                if status != "drawn" and (status != "timeout" or viewer == "netloupe"):
                    sys.exit(f"{viewer}, {name}: {status}")
                tries.append(result | {"timed_out": status == "timeout"})
            self.results[viewer, name] = {key: statistics.median(each[key] for each in tries) for key in tries[-1]}
        return self.results[viewer, name]


def report(row: Row, race: Race) -> bool:
    ours, theirs = race.medians("netloupe", row.name), race.medians("netron", row.against or row.name)
    speedup = theirs["wall_s"] / ours["wall_s"]
    is_met = (
        speedup >= row.speedup
        and (row.memory_share is None or ours["added_mb"] <= row.memory_share * theirs["added_mb"])
        and max(ours["pan_ms"], ours["zoom_ms"]) <= SLOWEST_FRAME_MS
    )
    bound = "> " if theirs["timed_out"] else ""
    cells = (
        row.name,
        f"{ours['wall_s']:.2f} s",
        f"{bound}{theirs['wall_s']:.1f} s" + (f" for {row.against}" if row.against else ""),
        f"{bound}{speedup:.1f}×",
        f"{ours['added_mb']:.0f} / {theirs['added_mb']:.0f} MB",
        f"{ours['pan_ms']:.0f} / {ours['zoom_ms']:.0f} ms",
        f"{row.speedup:g}×, {'met' if is_met else 'MISSED'}",
    )
    print(f"| {' | '.join(cells)} |", flush=True)
    return is_met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", metavar="FILE", help="a model, whose goal is to come twice as soon")
    parser.add_argument("--only", default="", metavar="PATTERN", help="a regular expression for the rows' names")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--timeout", type=float, default=90, help="seconds for each try")
    parser.add_argument("--reference", type=Path, default=Path(__file__).resolve().parents[2] / "shared")
    options = parser.parse_args()
    if not (options.reference / "tools" / "race.py").is_file():
        parser.error(f"{options.reference} has no tools/race.py")
    # An installed package has its bytecode, as Netron does here; a checkout may not.
    compileall.compile_dir(Path(netloupe.__file__).parent, quiet=2)
    print("| Model | netloupe | Netron | Sooner | Added memory, ours / Netron's | Our frame, pan / zoom | Goal |")
    print("|---|---:|---:|---:|---:|---:|---|")
    with tempfile.TemporaryDirectory() as scratch:
        race = Race(options.reference, Path(scratch), options.runs, options.timeout)
        rows = [Row(file, 2) for file in options.files] or ROWS
        met = [report(row, race) for row in rows if re.search(options.only, row.name, re.IGNORECASE)]
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
