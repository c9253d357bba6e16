"""A value: a tensor that flows along the edges of a graph."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from netloupe.model.facts import Fact, Unknown
from netloupe.model.shape import Shape

if TYPE_CHECKING:
    from netloupe.model.graph import Graph
    from netloupe.model.node import Node
    from netloupe.model.quantization import Quantization
    from netloupe.model.tensor import Tensor

Origin = Literal["stored", "given", "inferred", "unknown"]


class Value:
    """A graph input, or a layer's input or output. Its producer and its consumers hold the same object.

    The `stored_` fields hold what the file states. `shape`, `dtype`, `axes`, `origin` and `unknown` include what is
    inferred from that, and run shape inference on first use.
    """

    __slots__ = (
        "absent",
        "accepted_ranks",
        "constant",
        "consumers",
        "given_shape",
        "graph",
        "is_edited",
        "name",
        "port",
        "producer",
        "quantization",
        "stored_axes",
        "stored_dtype",
        "stored_shape",
        "suggested_shape",
        "unreadable",
    )

    def __init__(
        self,
        name: str,
        shape: Shape | None = None,
        dtype: str | None = None,
        *,
        axes: str = "",
        quantization: Quantization | None = None,
        constant: Tensor | None = None,
        absent: bool = False,
    ) -> None:
        self.name = name
        self.stored_shape = shape
        self.stored_dtype = dtype
        self.stored_axes = axes
        """The axis letters that the file states, or that the layers which read the value imply."""
        self.quantization = quantization
        self.constant = constant
        """The weight that this value holds, in formats that pass weights as inputs."""
        self.absent = absent
        """True for the placeholder of an optional port that is left out."""
        self.given_shape: Shape | None = None
        """The size that the user gave for a graph input."""
        self.suggested_shape: Shape | None = None
        """For a graph input: a shape guessed from the first weights. It is suggested to the user, never applied."""
        self.accepted_ranks: tuple[int, ...] = ()
        """For a graph input: the ranks that the user may give, if others than the stored rank are allowed."""
        self.is_edited = False
        """For a graph input: whether its size was changed after the shapes of the other values were stored."""
        self.unreadable: Unknown | None = None
        """For a graph input: why the size that the file states could not be read."""
        self.producer: Node | None = None
        self.port = 0
        """The value's position in `producer.outputs`."""
        self.consumers: list[Node] = []
        self.graph: Graph | None = None

    def __repr__(self) -> str:
        return f"Value({self.name!r})"

    @property
    def fact(self) -> Fact:
        known = self.graph and self.graph.analyse().facts.get(self)
        return known or Fact(self.stored_shape, self.stored_dtype, self.stored_axes)

    @property
    def shape(self) -> Shape | None:
        return self.fact.shape

    @property
    def current_shape(self) -> Shape | None:
        """The shape known so far, without running inference. A plug-in's shape rule reads this."""
        known = self.graph and self.graph.table.facts.get(self)
        return known.shape if known else self.stored_shape

    @property
    def dtype(self) -> str | None:
        return self.fact.dtype

    @property
    def axes(self) -> str:
        """One letter per axis, such as "nchw"; empty if not known."""
        return self.fact.axes

    @property
    def origin(self) -> Origin:
        shape = self.shape
        if shape is None or self.given_shape is not None:
            return "unknown" if shape is None else "given"
        is_stale = self.graph is not None and self in self.graph.table.resized and not self.is_edited
        return "stored" if shape == self.stored_shape and not is_stale else "inferred"

    @property
    def unknown(self) -> Unknown | None:
        return self.graph.analyse().unknown.get(self) if self.graph else None

    @property
    def nbytes(self) -> int | None:
        return self.fact.nbytes
