"""Fuzz netloupe's parsers with atheris, under a 2 GB memory cap. Needs Linux and `pip install atheris`.

    python -m fuzz.run [TARGET...] [--minutes 5] [--lanes 2] [--folder fuzz/found]
    python -m fuzz.run --replay

Each distinct fault is kept in FOLDER/TARGET/faults, as an input and its traceback. The exit status is then 1.
"""

import argparse
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.robustness.targets import TARGETS

ROOT = Path(__file__).resolve().parents[1]


def faults_of(folder):
    return sorted(path for path in folder.glob("faults/*") if path.suffix != ".txt")


def fuzz(target, folder, seconds):
    for name in ("corpus", "faults"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    runs, spent = 0, 0.0
    while spent < seconds:  # a crash in native code ends the process, not the run
        command = [sys.executable, "-m", "fuzz.harness", target, str(folder), str(seconds - spent)]
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # each thread reserves address space
        log = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True).stderr.decode(errors="replace")
        progress = re.findall(r"progress: (\d+) runs, ([0-9.]+) s", log)
        if not progress:
            (folder / "faults" / "crash-at-start.log").write_text(log[-8000:], "utf-8")
            break
        runs, spent = runs + int(progress[-1][0]), spent + float(progress[-1][1])
    print(f"{target}: {runs:,} runs in {spent:.0f} s of processor time, {len(faults_of(folder))} faults", flush=True)


def replay(target, folder):
    """Run the kept inputs again, and forget those that now pass."""
    for path in faults_of(folder):
        seeds, data = TARGETS[target](), path.read_bytes()
        seed = seeds[sum(data[:1]) % len(seeds)]
        try:
            seed.run(data[1:])
        except Exception as error:
            print(f"{path} ({seed.name}): {error!r:.200}")
        else:
            path.unlink()
            path.with_suffix(".txt").unlink(missing_ok=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"by default all: {', '.join(TARGETS)}")
    parser.add_argument("--minutes", type=float, default=5, help="of processor time, for each target")
    parser.add_argument("--lanes", type=int, default=2, help="how many targets run at once")
    parser.add_argument("--folder", type=Path, default=ROOT / "fuzz" / "found")
    parser.add_argument("--replay", action="store_true", help=replay.__doc__)
    options = parser.parse_args()
    if unknown := set(options.targets) - set(TARGETS):
        parser.error(f"no such target: {', '.join(sorted(unknown))}")
    folders = {target: options.folder.resolve() / target for target in options.targets or TARGETS}
    if options.replay:
        for target, folder in folders.items():
            replay(target, folder)
    else:
        with ThreadPoolExecutor(options.lanes) as lanes:
            list(lanes.map(lambda target: fuzz(target, folders[target], options.minutes * 60), folders))
    sys.exit(any(map(faults_of, folders.values())))


if __name__ == "__main__":
    main()
