"""How time grows with the number of layers.

    python benchmarks/scaling.py [--tools ../shared/tools]

Times are the processor time of whole commands, as medians of three. Needs Linux or macOS.
"""

from __future__ import annotations

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

KINDS = ("resnet", "inception", "dense", "transformer")


def run(*arguments: object) -> float:
    """The processor time of one command."""
    command = [sys.executable, "-m", "netloupe", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        raise SystemExit(f"failed: {' '.join(command)}")
    return usage.ru_utime + usage.ru_stime


def seconds(*arguments: object) -> float:
    return statistics.median(run(*arguments) for _ in range(3))


def make(tools: Path, folder: Path, kind: str, layers: int) -> Path:
    path = folder / f"{kind}{layers}.param"
    subprocess.run([sys.executable, tools / "make_graph.py", kind, str(layers), path], check=True, capture_output=True)
    return path


def edited(path: Path, adds: bool = False) -> Path:
    """A copy with every layer renamed and one changed or added, so that the diff has to go by structure."""
    head, lines = (text := path.read_text().splitlines())[:2], text[2:]
    lines = [re.sub(r"^(\S+)\s+\S+", rf"\1 other{len(lines) - n}", line) for n, line in enumerate(lines)]
    middle = len(lines) // 2
    if adds:
        op, name, inputs, outputs, first, *rest = lines[middle].split()
        lines[middle] = f"TanH added 1 1 {first} added\n{op} {name} {inputs} {outputs} added {' '.join(rest)}"
        head[1] = " ".join(str(int(count) + 1) for count in head[1].split())
    else:
        lines[middle] += " 31=1"
    copy = path.with_stem(f"{path.stem}-{'longer' if adds else 'edited'}")
    copy.write_text("\n".join([*head, *lines, ""]))
    return copy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tools", type=Path, default=Path(__file__).resolve().parents[2] / "shared" / "tools")
    tools = parser.parse_args().tools
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for kind in KINDS:
            small, large = (seconds("info", make(tools, folder, kind, layers)) for layers in (10_000, 100_000))
            print(f"info, {kind}: 10,000 layers {small:.2f} s, 100,000 {large:.2f} s, ratio {large / small:.1f}")
            paths = [make(tools, folder, kind, layers) for layers in (2_000, 20_000)]
            small, large = (seconds("diff", path, edited(path)) for path in paths)
            print(f"diff, {kind}: 2,000 layers {small:.2f} s, 20,000 {large:.2f} s, ratio {large / small:.1f}")


if __name__ == "__main__":
    main()
