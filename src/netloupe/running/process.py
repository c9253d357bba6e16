"""The parent's side of the child process: starts it, sends it requests with a time limit, and explains crashes."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import signal
import subprocess
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from netloupe import advice
from netloupe.errors import RunError
from netloupe.running.backend import Library
from netloupe.running.worker import Worker
from netloupe.runtimes.messages import READY, Arrays, receive, send

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

_START_SECONDS = 60.0
_LONGEST_WAIT = 1e6
_LONGEST_CAUSE = 500
_LACKS_MEMORY = re.compile("bad_alloc|bad allocation|failed to allocate|out of memory|status -100", re.IGNORECASE)
_SOURCE_PLACE = re.compile(r"\[ONNXRuntimeError\] : \d+ : \w+ : |Load model from \S+ failed:|\S+\.(?:cc|h|cpp):\d+ ")
_CPP_SIGNATURE = re.compile(r"(?:\S+ )?onnxruntime::[^()]*\((?:[^()]|\([^()]*\))*\)(?: const)?(?: \[with [^]]*\])? ")
# The folder that contains netloupe may be the current folder or the model's, so only netloupe is imported from it. The
# standard modules that the package needs are therefore imported before that folder is on the path.
_BOOTSTRAP = """
import __future__, importlib, sys, typing
runtime, home, *folders = sys.argv[1:]
sys.path.insert(0, home)
import netloupe
sys.path[:1] = folders
from netloupe.runtimes.serving import main
main(runtime)
"""


class ChildProcess:
    """The process that hosts a runtime, working in `folder`. It starts on first use, and restarts after it ends."""

    def __init__(self, library: Library, model_name: str, folder: Path, timeout: float, untrusted: Iterable[Path]):
        """Nothing is imported from the `untrusted` folders."""
        self._library, self._model_name, self._folder = library, model_name, folder
        self._timeout = min(timeout, _LONGEST_WAIT)
        self._untrusted = list(untrusted)
        self._log = folder / "log.txt"
        self._process: subprocess.Popen[bytes] | None = None
        self._version = ""
        # One thread does all the waiting. It also starts the child, which Linux ends when that thread ends.
        self._worker = Worker()

    def version(self) -> str:
        return self._version or self._import_runtime()

    def load(self, settings: Mapping[str, Any], *, timed: bool = False) -> None:
        if self._process is None:  # importing the runtime does not count against the model's time
            self._import_runtime()
        self._ask({"action": "load_timed" if timed else "load", "settings": settings}, (), "load it", self._timeout)

    def run(self, arrays: Arrays) -> list[Array]:
        return self._ask({"action": "run"}, arrays, "run it", self._timeout)[1]

    def report(self) -> Any:
        """The timings collected by a model that was loaded with `timed`."""
        return self._ask({"action": "report"}, (), "report its times", self._timeout)[0]["report"]

    def close(self) -> None:
        self._stop()
        self._worker.close()

    def _import_runtime(self) -> str:
        """Makes the child import the runtime, and returns its version. This unloads any model."""
        self._version = str(self._ask({"action": "start"}, (), "start", _START_SECONDS)[0]["version"])
        return self._version

    def _ask(
        self, request: Mapping[str, Any], arrays: Arrays, task: str, timeout: float
    ) -> tuple[dict[str, Any], list[Array]]:
        """Sends a request and returns the reply. `task` completes an error message such as "ncnn can't …"."""
        log_start, is_new = self._log.stat().st_size if self._log.exists() else 0, self._process is None
        try:
            self._process = self._process or self._worker.call(self._start)
            exchange = functools.partial(_exchange, self._process, {**request, "timeout": timeout}, arrays, is_new)
            reply, results = self._worker.call(exchange, timeout)
        except TimeoutError:
            self._stop()
            raise self._error(f"did not {task} within {timeout:g} s. {advice.RAISE_TIMEOUT}") from None
        except (EOFError, OSError, ValueError) as error:
            if self._process is None:
                raise self._error(f"can't be started in a child process: {error}") from None
            raise self._ended(self._stop(patience=5), task, self._logged(log_start)) from None
        except BaseException:
            self._stop()
            raise
        if "failure" in reply:
            raise self._failed(reply["failure"], _readable(f"{reply['cause']} {self._logged(log_start)}"), task)
        return reply, results

    def _start(self) -> subprocess.Popen[bytes]:
        home = Path(__file__).parents[2]
        command = [sys.executable, "-I", "-c", _BOOTSTRAP, self._library.adapter, str(home), *self._import_folders()]
        environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1", "ORT_LOAD_CONFIG_FROM_MODEL": "0"}
        with self._log.open("ab") as log:
            pipe = subprocess.PIPE
            return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=log, cwd=self._folder, env=environment)

    def _import_folders(self) -> list[str]:
        """The child's import path: this process's, minus the untrusted folders and the current one."""
        untrusted = {os.path.realpath(folder) for folder in self._untrusted}
        with contextlib.suppress(OSError):  # the current folder may have been deleted
            untrusted.add(os.path.realpath(os.curdir))
        folders = [folder for folder in map(str, sys.path) if Path(folder).is_absolute()]
        return [folder for folder in folders if os.path.realpath(folder) not in untrusted]

    def _stop(self, patience: float = 0) -> int:
        """Ends the child and returns its exit status. It gets `patience` seconds to exit before it is killed."""
        process, self._process = self._process, None
        if process is None:
            return 0
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(patience)
        process.kill()
        with contextlib.suppress(OSError), process:  # closes the pipes, and waits
            pass
        return process.wait()

    def _logged(self, start: int) -> str:
        """The last lines that the runtime has printed since offset `start` of its log."""
        with self._log.open("rb") as log:
            log.seek(max(start, self._log.stat().st_size - _LONGEST_CAUSE // 2))
            lines = log.read().decode(errors="replace").strip().splitlines()
        return f"({'; '.join(lines)})" if lines else ""

    def _failed(self, failure: str, cause: str, task: str) -> RunError:
        if failure == "import":
            return self._error(f"can't be imported ({cause}). To install it: {advice.INSTALL_RUN}")
        if failure == "memory" or _LACKS_MEMORY.search(cause):
            return self._error(f"can't get the memory to {task}: {cause}")
        return self._error(f"can't {task}: {cause}")

    def _ended(self, status: int, task: str, logged: str) -> RunError:
        names = {-int(member): member.name for member in signal.Signals}
        if names.get(status) == "SIGKILL":
            return self._error(f"was killed while trying to {task}, most likely because memory ran out.")
        if _LACKS_MEMORY.search(logged):
            return self._failed("memory", _readable(logged), task)
        how = names.get(status, f"exit status {status}")
        return self._error(_readable(f"crashed with {how} while trying to {task} {logged}") + f". {advice.TRY_CHECK}")

    def _error(self, sentence: str) -> RunError:
        return RunError(f"{self._model_name}: {self._library.name} {sentence}")


def _exchange(
    process: subprocess.Popen[bytes], request: Mapping[str, Any], arrays: Arrays, is_new: bool
) -> tuple[dict[str, Any], list[Array]]:
    assert process.stdin
    assert process.stdout
    if is_new and not any(line.endswith(READY) for line in process.stdout):
        raise EOFError
    send(process.stdin, request, arrays)
    return receive(process.stdout)


def _readable(cause: str) -> str:
    """A runtime's error message on one line, without the locations in its own source code."""
    line = " ".join(cause[: 20 * _LONGEST_CAUSE].split())
    return _SOURCE_PLACE.sub("", _CPP_SIGNATURE.sub("", line))[:_LONGEST_CAUSE]
