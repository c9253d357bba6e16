"""The interface between a `Session` and the code that prepares a model for one runtime."""

from __future__ import annotations

import abc
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from netloupe.convert.part import Part
from netloupe.model import Model, Node, Value
from netloupe.storage import Source

if TYPE_CHECKING:
    from netloupe.model.dtypes import Array


class Library(NamedTuple):
    """A runtime that pip can install."""

    name: str
    package: str
    """The name under which Python imports it."""
    adapter: str
    """The name of its module in `netloupe.runtimes`."""


ONNX_RUNTIME = Library("ONNX Runtime", "onnxruntime", "onnx_runtime")

Given = Mapping[Value, "Array"]

_PIECE_BYTES = 2**24


def _unchanged(_: Value, array: Array) -> Array:
    return array


class Program(NamedTuple):
    """A part of a model, prepared for the child process to load."""

    settings: Mapping[str, Any]
    """The arguments of `load` in the runtime's adapter. They name files of the backend's folder."""
    inputs: Sequence[Value]
    encode: Callable[[Value, Array], Array] = _unchanged
    """Converts a value's array into the form that the runtime takes. `decode` converts a result back."""
    decode: Callable[[Value, Array], Array] = _unchanged


class Timed(NamedTuple):
    """A part prepared for timing. Its settings are the arguments of `load_timed` in the runtime's adapter."""

    program: Program
    layers: Sequence[Node] | None = None
    """The layers that a `Stopwatch` times, in order. `None` if ONNX Runtime's profiler times them."""
    layer_of: Mapping[str, Node] = {}
    """For ONNX Runtime's profiler: maps the name of each node in the written file to the model's layer."""


class Backend(abc.ABC):
    """Prepares a model for one runtime. It writes the runtime's files into `folder`, from bytes already parsed."""

    library = ONNX_RUNTIME

    def __init__(self, model: Model, folder: Path) -> None:
        self.model = model
        self.folder = folder

    @staticmethod
    def reason_to_convert(model: Model) -> str:
        """Why this model should be converted to ONNX and not given to its own runtime. Empty if there is no reason."""
        return ""

    def obstacles(self, sample: Given | None) -> Mapping[Node, str]:
        """The layers that can't be run, each with the reason."""
        return {}

    def unreadable(self, value: Value) -> str:
        """Why the runtime can't return this value although it computes it. Empty if it can."""
        return ""

    def note_inputs(self, sample: Given) -> None:  # noqa: B027
        """Records the sizes of the graph's inputs, for later parts that start further inside the graph."""

    @abc.abstractmethod
    def prepare(self, part: Part, given: Given) -> Program:
        """Prepares a program that computes the part's outputs, in order, from arrays shaped like the `given` ones."""

    @abc.abstractmethod
    def prepare_timed(self, part: Part, given: Given) -> Timed:
        """Prepares a program that runs the part's layers and times each."""


def pieces_of(source: Source) -> Iterator[bytes]:
    for start in range(0, source.size, _PIECE_BYTES):
        yield source.read(start, min(_PIECE_BYTES, source.size - start))


def layers_within(node: Node) -> list[Node]:
    """A layer, and all those of the graphs that it calls."""
    return [node, *(inner for body in node.subgraphs.values() for graph in body.with_bodies() for inner in graph.nodes)]
