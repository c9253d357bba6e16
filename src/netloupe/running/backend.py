"""What a session needs to know of one way to run a model."""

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
    """What Python imports."""
    adapter: str
    """Its module in `netloupe.runtimes`."""


ONNX_RUNTIME = Library("ONNX Runtime", "onnxruntime", "onnx_runtime")

Given = Mapping[Value, "Array"]

_PIECE_BYTES = 2**24


def _unchanged(_: Value, array: Array) -> Array:
    return array


class Program(NamedTuple):
    """A part that is ready for the child process."""

    settings: Mapping[str, Any]
    """The arguments of `load` in the runtime's adapter. They name files of the backend's folder."""
    inputs: Sequence[Value]
    encode: Callable[[Value, Array], Array] = _unchanged
    """From a value's array to the one that the runtime takes."""
    decode: Callable[[Value, Array], Array] = _unchanged


class Timed(NamedTuple):
    """A part that is ready to be timed. Its settings are the arguments of `load_timed` in the runtime's adapter."""

    program: Program
    layers: Sequence[Node] | None = None
    """Those that a stopwatch times, in order. `None` if ONNX Runtime's profiler does it."""
    layer_of: Mapping[str, Node] = {}
    """For that profiler: the layer that each node of the written file belongs to, by the node's name."""


class Backend(abc.ABC):
    """It writes the files that the runtime reads into `folder`, from the bytes that our reader has accepted."""

    library = ONNX_RUNTIME

    def __init__(self, model: Model, folder: Path) -> None:
        self.model = model
        self.folder = folder

    @staticmethod
    def objection(model: Model) -> str:
        """Why this model is better converted than given to its own runtime; empty if it is not."""
        return ""

    def obstacles(self, sample: Given | None) -> Mapping[Node, str]:
        """The layers that can't be run, each with the reason."""
        return {}

    def unreadable(self, value: Value) -> str:
        """Why a value that is computed can't be handed out; empty if it can."""
        return ""

    def note_inputs(self, sample: Given) -> None:  # noqa: B027
        """Learn the sizes of the graph's inputs, which a later part may not have among its own."""

    @abc.abstractmethod
    def prepare(self, part: Part, given: Given) -> Program:
        """The program gives the part's outputs in their order, for arrays of the shapes that are given."""

    @abc.abstractmethod
    def prepare_timed(self, part: Part, given: Given) -> Timed:
        """The program runs the part's layers, and times each."""


def pieces_of(source: Source) -> Iterator[bytes]:
    for start in range(0, source.size, _PIECE_BYTES):
        yield source.read(start, min(_PIECE_BYTES, source.size - start))


def layers_within(node: Node) -> list[Node]:
    """A layer, and all those of the graphs that it calls."""
    return [node, *(inner for body in node.subgraphs.values() for graph in body.with_bodies() for inner in graph.nodes)]
