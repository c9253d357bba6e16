"""A session holds one model in one runtime, and runs any number of samples and parts with it."""

from __future__ import annotations

import contextlib
import importlib.util
import tempfile
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from netloupe import advice
from netloupe.convert.faults import missing_weights
from netloupe.convert.part import Part
from netloupe.convert.sizes import NOT_TENSORS
from netloupe.errors import InputError, RunError
from netloupe.limits import DEFAULT_TIMEOUT
from netloupe.model import Model, Node, Value
from netloupe.model.text import list_some
from netloupe.running.backend import ONNX_RUNTIME, Backend, Given, Library, Program, Timed, layers_within
from netloupe.running.parts import PartFinder
from netloupe.running.process import ChildProcess
from netloupe.running.values import to_real, to_stored
from netloupe.storage.output import unwinding_on_signals

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array

_Prepared = TypeVar("_Prepared")


class Runtime(NamedTuple):
    name: str
    version: str
    is_converted: bool = False
    reason: str = ""
    """Why the model is converted although its format has a runtime of its own."""

    def __str__(self) -> str:
        return f"{self.name} {self.version}" + (", after conversion to ONNX" if self.is_converted else "")


class Timing(NamedTuple):
    """A model that is loaded to be timed."""

    backend: Backend
    timed: Timed
    run: Callable[[], object]
    report: Callable[[], Any]
    """Returns the timings. Call it once, after the last run."""


class Session:
    """Runs a model in a child process. Use it as a context manager. It survives a `RunError`, even a crash."""

    def __init__(self, model: Model, timeout: float = DEFAULT_TIMEOUT) -> None:
        """`timeout` is in seconds, for each load and each run."""
        require_graph(model)
        if not timeout > 0:
            raise InputError(f"the time limit must be more than 0 seconds, not {timeout}")
        self.model = model
        self._timeout = timeout
        self._backend_class, self._is_converted, self._reason = _choose_backend(model)
        self._parts = PartFinder(model.graph)
        self._inputs = set(model.graph.inputs)
        self._loaded: tuple[Hashable, Program] | None = None

    def __enter__(self) -> Session:
        with contextlib.ExitStack() as stack:
            stack.enter_context(unwinding_on_signals())
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="netloupe-run-")))
            self._backend = self._backend_class(self.model, folder)
            untrusted = [file.parent for path in self.model.files for file in (path, path.resolve())]
            self._child = ChildProcess(self._backend.library, self.model.name, folder, self._timeout, untrusted)
            stack.callback(self._child.close)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @property
    def runtime(self) -> Runtime:
        return Runtime(self._backend.library.name, self._child.version(), self._is_converted, self._reason)

    def unavailable(self, values: Iterable[Value], sample: Given | None = None) -> dict[Value, str]:
        """The `values` that `run` can't compute, each with the reason. With free sizes, that may depend on `sample`."""
        obstacles = self._backend.obstacles(sample)
        blocked: dict[Value, str] = {}
        for node in self.model.graph.nodes:
            reason = next((blocked[value] for value in node.inputs if value in blocked), "")
            if not reason and (obstacle := self._lacks_weights(node) or obstacles.get(node)):
                reason = f"layer {node.name} ({node.op}) can't be run: {obstacle.rstrip('.')}"
            if reason:
                blocked |= {value: reason for value in node.outputs if value not in self._inputs}
        return {value: reason for value in values if (reason := blocked.get(value) or self._unreadable(value))}

    def run(self, sample: Given, values: Sequence[Value] | None = None, *, real: bool = False) -> dict[Value, Array]:
        """The arrays of `values`, by default of the graph's outputs, for one sample. States start afresh."""
        self._backend.note_inputs(sample)
        return self.run_part(sample, self.model.graph.outputs if values is None else values, real=real)

    def run_part(self, given: Given, wanted: Sequence[Value], *, real: bool = False) -> dict[Value, Array]:
        """Runs only the layers from `given` to `wanted`. `given` may hold codes or real numbers, and unused values."""
        results, computed = {}, []
        for value in dict.fromkeys(wanted):
            if value in self._inputs and value in given:
                results[value] = to_stored(value, given[value])
            elif value.constant and value.producer is None:
                results[value] = value.constant.numpy()
            elif reason := self._unreadable(value):
                raise RunError(f"{self.model.name}: can't give {value.name}: {reason}.")
            else:
                computed.append(value)
        if computed:
            results |= self._compute(self._parts.between(given, computed), given)
        return {value: to_real(value, results[value]) if real else results[value] for value in wanted}

    def start_timing(self, sample: Given, wanted: Sequence[Value], threads: int, optimize: bool) -> Timing:
        """Loads the layers that lead to `wanted`, so that each run times every layer."""
        self._backend.note_inputs(sample)
        part, self._loaded = self._parts.between(sample, wanted), None
        arrays = self._stored(part, sample)
        timed = self._prepare(self._backend.prepare_timed, part, arrays)
        self._child.load({**timed.program.settings, "threads": threads, "optimize": optimize}, timed=True)
        inputs = [timed.program.encode(value, arrays[value]) for value in timed.program.inputs]
        return Timing(self._backend, timed, lambda: self._child.run(inputs), self._child.report)

    def _stored(self, part: Part, given: Given) -> dict[Value, Array]:
        if lacking := [value.name for value in part.inputs if value not in given]:
            goal = list_some([value.name for value in part.outputs])
            raise RunError(f"{self.model.name}: {goal} can't be computed without the input {list_some(lacking)}.")
        return {value: to_stored(value, given[value]) for value in part.inputs}

    def _compute(self, part: Part, given: Given) -> dict[Value, Array]:
        arrays = self._stored(part, given)
        key = tuple(part.outputs), tuple((value, array.shape, array.dtype) for value, array in arrays.items())
        # Nothing counts as loaded until the run has succeeded, since a failure may end the child.
        loaded, self._loaded = self._loaded, None
        program = loaded[1] if loaded and loaded[0] == key else self._load(part, arrays)
        results = self._child.run([program.encode(value, arrays[value]) for value in program.inputs])
        self._loaded = key, program
        return {value: program.decode(value, array) for value, array in zip(part.outputs, results, strict=True)}

    def _load(self, part: Part, arrays: Given) -> Program:
        program = self._prepare(self._backend.prepare, part, arrays)
        self._child.load(program.settings)
        return program

    def _prepare(self, prepare: Callable[[Part, Given], _Prepared], part: Part, arrays: Given) -> _Prepared:
        if reason := next(filter(None, map(self._lacks_weights, part.nodes)), ""):
            raise RunError(f"{self.model.name}: can't be run, since {reason}")
        try:
            return prepare(part, arrays)
        except OSError as error:
            place = f"the temporary folder {self._backend.folder.parent}"
            raise RunError(f"{self.model.name}: can't be copied to {place}: {error.strerror}") from None

    def _lacks_weights(self, node: Node) -> str:
        finding = missing_weights(self.model, layers_within(node))
        return f"weights are missing: {finding.message}" if finding else ""

    def _unreadable(self, value: Value) -> str:
        if value.absent:
            return "it is an output that is left out"
        if value.graph is not self.model.graph:
            return "it is inside a subgraph"
        if value.dtype in NOT_TENSORS:
            return f"it is a {value.dtype}, not a tensor"
        if value in self._inputs or (value.constant and value.producer is None):
            return ""
        return self._backend.unreadable(value) if value.producer else "no layer writes it"


def require_graph(model: Model) -> None:
    if model.semantics is None:
        raise RunError(f"{model.name}: holds weights but no graph, so there is nothing to run.")


def _choose_backend(model: Model) -> tuple[type[Backend], bool, str]:
    """The backend class, whether it converts to ONNX, and the reason if the format has a runtime of its own."""
    own, reason = _own_backend(model.format), ""
    if own and not (reason := own.reason_to_convert(model)):
        if _is_installed(own.library):
            return own, False, ""
        reason = f"{own.library.name} is not installed ({advice.INSTALL_RUN})"
        if not _is_installed(ONNX_RUNTIME):
            raise _not_installed(model, own.library)
    if not _is_installed(ONNX_RUNTIME):
        raise _not_installed(model, ONNX_RUNTIME)
    from netloupe.running.converted import ConvertedBackend

    return ConvertedBackend, True, reason


def _own_backend(format: str) -> type[Backend] | None:
    if format == "onnx":
        from netloupe.running.onnx_files import OnnxBackend

        return OnnxBackend
    if format == "ncnn":
        from netloupe.running.ncnn_files import NcnnBackend

        return NcnnBackend
    if format == "tflite":
        from netloupe.running.tflite_files import TfliteBackend

        return TfliteBackend
    return None


def _is_installed(library: Library) -> bool:
    """Whether a runtime is installed, without importing it. A plain folder of that name has no origin."""
    spec = importlib.util.find_spec(library.package)
    return spec is not None and spec.origin is not None


def _not_installed(model: Model, library: Library) -> RunError:
    return RunError(f"{model.name}: running it needs {library.name}, which is in an extra: {advice.INSTALL_RUN}")
