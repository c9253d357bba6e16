"""Open one model under a cap of 2 GB, and do to it all that users do. Prints a line of JSON for each step.

    python benchmarks/capped.py MODEL [STEP...]

One process takes all steps, as the viewer's does. Needs Linux. Any exception but a refusal ends it with a traceback.
"""

from __future__ import annotations

import functools
import json
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import netloupe
from netloupe.viewer.replies import RequestError
from netloupe.viewer.session import Session

CAP = 2 * 10**9


def infer(model: netloupe.Model) -> None:
    for graph in model.graphs:
        graph.analyse()


def draw(model: netloupe.Model) -> None:
    session = Session()
    session.open(model)
    wishes = {"folds": {"base": "none", "flipped": []}, "shapes": True}
    session.reply("scene", wishes)
    if warning := session.answer("scene", wishes).picture.warning:
        raise RequestError(warning)


def export(extension: str, model: netloupe.Model) -> None:
    with tempfile.TemporaryDirectory() as folder:
        netloupe.export(model, Path(folder, f"out.{extension}"), fold="none")


STEPS: dict[str, Callable[[netloupe.Model], object]] = {
    "infer": infer,
    "check": netloupe.check,
    "draw": draw,
    **{extension: functools.partial(export, extension) for extension in ("svg", "json", "dot", "pdf", "png", "html")},
}


def take(step: str, work: Callable[[], object]) -> object:
    start, result, refusal = time.process_time(), None, None
    try:
        result = work()
    except (netloupe.ModelError, RequestError) as error:
        refusal = str(error)
    status = Path("/proc/self/status").read_text()
    megabytes = int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    seconds = time.process_time() - start
    print(json.dumps({"step": step, "seconds": seconds, "megabytes": megabytes, "refusal": refusal}), flush=True)
    return result


def main(path: str, *steps: str) -> None:
    resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))
    model = take("open", lambda: netloupe.load(path))
    for step in (steps or STEPS) if isinstance(model, netloupe.Model) else ():
        take(step, functools.partial(STEPS[step], model))


if __name__ == "__main__":
    main(*sys.argv[1:])
