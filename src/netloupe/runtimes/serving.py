"""The child's main loop: it loads one model at a time, and runs it on request."""

from __future__ import annotations

import contextlib
import faulthandler
import importlib
import os
import signal
import sys
from pathlib import Path
from typing import Any

from netloupe.runtimes.messages import READY, Arrays, receive, send

_SET_PARENT_DEATH_SIGNAL = 1
_GRACE_SECONDS = 10


def main(runtime: str) -> None:
    """Serves requests until the parent closes the pipe. `runtime` names a module of this package."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a runtime prints goes to the log
    _contain_failures()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent gets Ctrl+C too, and ends us
    replies.write(READY)
    replies.flush()
    loaded = _Loaded(runtime)
    with contextlib.suppress(EOFError):
        while True:
            request, arrays = receive(sys.stdin.buffer)
            # The parent enforces the time limit. This ends a hang that outlives the parent, even holding the GIL.
            faulthandler.dump_traceback_later(request["timeout"] + _GRACE_SECONDS, exit=True)
            reply, results = loaded.answer(request, arrays)
            faulthandler.cancel_dump_traceback_later()
            send(replies, reply, results)


class _Loaded:
    def __init__(self, runtime: str) -> None:
        self._module = f"netloupe.runtimes.{runtime}"
        self._run: Any = None

    def answer(self, request: dict[str, Any], arrays: Arrays) -> tuple[dict[str, Any], Arrays]:
        try:
            runtime = importlib.import_module(self._module)
        except Exception as error:
            return {"failure": "import", "cause": str(error)}, ()
        try:
            if request["action"] == "run":
                return {}, self._run(arrays)
            if request["action"] == "report":
                return {"report": self._run.report()}, ()
            self._run = None  # so that two models are never in memory together
            if request["action"] in ("load", "load_timed"):
                self._run = getattr(runtime, request["action"])(**request["settings"])
            return {"version": runtime.version()}, ()
        except Exception as error:
            return {"failure": "memory" if isinstance(error, MemoryError) else "refusal", "cause": str(error)}, ()


def _contain_failures() -> None:
    """Makes the process leave no core file, be killed first if memory runs out, and die with its parent."""
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, int(signal.SIGKILL))
        with contextlib.suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("1000")
