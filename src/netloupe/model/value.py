"""What flows along an edge."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from netloupe import budget
from netloupe.model.dtypes import bit_width
from netloupe.model.shape import Shape, element_count

if TYPE_CHECKING:
    from netloupe.model.graph import Graph
    from netloupe.model.node import Node
    from netloupe.model.quantization import Quantization
    from netloupe.model.tensor import Tensor

Origin = Literal["stored", "given", "inferred", "unknown"]


class Unknown(NamedTuple):
    """Why a shape, or a part of it, is not known."""

    reason: str
    where: str
    """The layer or input at which that began."""

    def __str__(self) -> str:
        """Cut short, since every value after it repeats this."""
        return f"{self.where:.200}: {self.reason:.500}"


class Value:
    """Producer and consumers hold the same object.

    `shape`, `dtype`, `axes`, `origin` and `unknown` work out the graph's shapes on first use. The
    `stored_` fields are what the file states, and the `current_` fields all that is known so far.
    """

    __slots__ = (
        "absent",
        "accepted_ranks",
        "constant",
        "consumers",
        "contents",
        "current_axes",
        "current_dtype",
        "current_origin",
        "current_shape",
        "current_unknown",
        "given_shape",
        "graph",
        "is_resized",
        "name",
        "producer",
        "quantization",
        "stored_dtype",
        "stored_shape",
        "suggested_shape",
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
        budget.spend_on_named(budget.VALUE, name)
        self.name = name
        self.stored_shape = self.current_shape = shape
        self.stored_dtype = self.current_dtype = dtype
        self.current_axes = axes
        self.current_origin: Origin = "unknown" if shape is None else "stored"
        self.current_unknown: Unknown | None = None
        self.quantization = quantization
        self.constant = constant
        """The weight that this is, in formats whose weights are inputs."""
        self.absent = absent
        """True for the placeholder of an optional port that is left out."""
        self.given_shape: Shape | None = None
        """The size that the user gave for a graph input."""
        self.suggested_shape: Shape | None = None
        """For a graph input: a guess from the first weights. It is offered, never used."""
        self.accepted_ranks: tuple[int, ...] = ()
        """For a graph input: the ranks that may be given, if not just the stored one."""
        self.is_resized = False
        """True where a given size has made the stored shape stale."""
        self.contents: Any = None
        """The elements of a small value that follows from shapes and constants, in the form that its rules use."""
        self.producer: Node | None = None
        self.consumers: list[Node] = []
        self.graph: Graph | None = None

    def __repr__(self) -> str:
        return f"Value({self.name!r})"

    def _analysed(self) -> Value:
        if self.graph is not None:
            self.graph.analyse()
        return self

    @property
    def shape(self) -> Shape | None:
        return self._analysed().current_shape

    @property
    def dtype(self) -> str | None:
        return self._analysed().current_dtype

    @property
    def axes(self) -> str:
        """One letter an axis, such as "nchw"; empty if not known."""
        return self._analysed().current_axes

    @property
    def origin(self) -> Origin:
        return self._analysed().current_origin

    @property
    def unknown(self) -> Unknown | None:
        return self._analysed().current_unknown

    @property
    def nbytes(self) -> int | None:
        size, bits = element_count(self.shape), bit_width(self.current_dtype)
        return None if size is None or bits is None else -(-size * bits // 8)
