"""Run many more trials than the test does: python -m tests.diff_property.explore FIRST LAST"""

import argparse
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from tests.diff_property.trial import Trial


def main():
    parser = argparse.ArgumentParser(description="Count the diff's failures on random networks, and show the smallest.")
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("last", type=int, nargs="?", help="the last seed; by default the first")
    parser.add_argument("--show", type=int, default=3, metavar="N", help="failures to print of each kind")
    parser.add_argument("--only", default="", metavar="TEXT", help="print only failures whose report has this text")
    parser.add_argument(
        "--save", type=Path, metavar="FOLDER", help="keep the files, as FOLDER/SEED/first|second|mutant"
    )
    parser.add_argument("--no-diff", action="store_true", help="only check that the runtimes agree")
    options = parser.parse_args()

    seeds = range(options.first, (options.last or options.first) + 1)
    failures, visible_edits = defaultdict(list), 0
    for seed in seeds:
        with tempfile.TemporaryDirectory() as scratch:
            try:
                trial = Trial(seed, (options.save or Path(scratch)) / str(seed))
                visible_edits += trial.outputs_differ
                for kind, report in trial.failures(not options.no_diff).items():
                    formats = " / ".join(sorted(target.label for target in trial.targets))
                    failures[kind].append((len(trial.network.layers), seed, formats, report))
            except Exception as error:
                failures["not written or run"].append((0, seed, "", f"seed {seed}: {error!r}"))

    for found in failures.values():
        for report in [report for *_, report in sorted(found) if options.only in report][: options.show]:
            print(report, end="\n\n")
    print(f"{len(seeds)} seeds; the edit changed the outputs in {visible_edits}")
    for kind, found in failures.items():
        formats = ", ".join(f"{pair} {count}" for pair, count in Counter(row[2] for row in found).most_common())
        print(f"{len(found):5} {kind}: {formats}\n      smallest: {[row[1] for row in sorted(found)[:12]]}")
    return bool(failures)


if __name__ == "__main__":
    raise SystemExit(main())
