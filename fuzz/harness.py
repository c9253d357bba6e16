"""Fuzzes one target in this process. fuzz/run.py starts it: python -m fuzz.harness TARGET FOLDER SECONDS

An input's first byte picks the seed whose place it takes, so that a file is read beside its companions.
A fault does not end the run: the shortest input for each place in the code is kept.
"""

import importlib
import os
import pkgutil
import random
import resource
import signal
import sys
import time
import traceback
import warnings
from pathlib import Path

import atheris

MEMORY_BYTES = 2 * 10**9
CPU_SECONDS = 5
LONGEST_INPUT = 2**15


class TooSlow(BaseException):
    pass


def too_slow(*_):
    raise TooSlow(f"more than {CPU_SECONDS} s")


class Progress:
    """Goes by processor time, so that a busy machine does not shorten a run."""

    def __init__(self, seconds):
        self.seconds, self.start = seconds, time.process_time()
        self.runs = self.reported = 0

    def count(self):
        self.runs += 1
        spent = time.process_time() - self.start
        if spent >= min(self.reported + 1, self.seconds):
            self.reported = spent
            print(f"progress: {self.runs} runs, {spent + 0.05:.1f} s", file=sys.stderr, flush=True)
        if spent >= self.seconds:
            os._exit(0)


def instrument(target):
    """Only the parsers steer the fuzzer. Instrumenting the rest would slow it for little gain."""
    with atheris.instrument_imports(include=["netloupe"], enable_loader_override=False):
        formats = importlib.import_module("netloupe.formats").__path__
        own = [f"formats.{item.name}" for item in pkgutil.iter_modules(formats) if item.name == target.split("-")[0]]
        others = {"catalogs": "catalog", "overlays": "analysis.overlay", "search": "analysis.query"}
        for name in ("storage", "wire", *own, others.get(target, "ops")):
            package = importlib.import_module(f"netloupe.{name}")
            for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
                importlib.import_module(module.name)


def keep(error, data, folder):
    frames = traceback.extract_tb(error.__traceback__)
    last = [frame for frame in frames if "netloupe" in Path(frame.filename).parts] or frames
    path = folder / f"{type(error).__name__}-{Path(last[-1].filename).stem}-{last[-1].name.strip('<>')}"
    folder.mkdir(exist_ok=True)
    if not path.exists() or len(data) < path.stat().st_size:
        path.write_bytes(data)
        path.with_suffix(".txt").write_text("".join(traceback.format_exception(error)), "utf-8", "replace")


def main():
    target, folder, seconds = sys.argv[1], Path(sys.argv[2]), float(sys.argv[3])
    instrument(target)
    from tests.robustness.mutations import mutated
    from tests.robustness.targets import TARGETS, vocabulary

    seeds, words = TARGETS[target](), vocabulary(target)
    corpus, faults = folder / "corpus", folder / "faults"
    for index, seed in enumerate(seeds):
        (corpus / f"seed-{index}").write_bytes(bytes([index]) + seed.data)
        seed.run(seed.data)  # imports what is needed, outside the time limit

    progress = Progress(seconds)

    def run(data):
        progress.count()
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        try:
            seeds[sum(data[:1]) % len(seeds)].run(data[1:])
        except (Exception, TooSlow) as error:
            signal.setitimer(signal.ITIMER_PROF, 0)
            keep(error, data, faults)
        signal.setitimer(signal.ITIMER_PROF, 0)

    def mutate(data, longest, entropy):
        chance, content = random.Random(entropy), data[1:]
        blind = not content or chance.random() < 0.4
        return (
            data[:1]
            + (atheris.Mutate(content, longest - 1) if blind else mutated(content, chance, words))[: longest - 1]
        )

    warnings.simplefilter("error", RuntimeWarning)  # a lowering has crashed, or NumPy would speak to the user
    signal.signal(signal.SIGPROF, too_slow)
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    options = {"max_len": LONGEST_INPUT, "timeout": 120}
    flags = [f"-{name}={value}" for name, value in options.items()]
    atheris.Setup([target, *flags, f"-artifact_prefix={faults}/", str(corpus)], run, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
