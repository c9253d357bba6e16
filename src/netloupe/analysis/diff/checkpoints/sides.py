"""A checkpoint as tensors and modules by name."""

from __future__ import annotations

from netloupe.analysis.diff.checkpoints.names import Naming, namings
from netloupe.model import Graph, Model, Node, Tensor
from netloupe.model.tensor import TransientTensor

_WRAPPER_CLASSES = ("DataParallel", "DistributedDataParallel", "OptimizedModule")


class Side:
    """One of the two checkpoints that are compared."""

    def __init__(self, model: Model, graph: Graph) -> None:
        self.model = model
        self.graph = graph
        self.owners = graph.weight_owners()
        self.tensors: dict[str, Tensor] = {}
        for tensor in self.owners:  # a damaged file may repeat a name
            self.tensors[f"{tensor.name} #{len(self.tensors)}" if tensor.name in self.tensors else tensor.name] = tensor
        self.naming = Naming()
        self.dropped: list[str] = []
        """The prefixes and wrappers that were stripped from the names."""
        self.is_tree = model.semantics is None and any(node.kind != "constant" for node in graph.nodes)
        """True for a pickled module without wiring, which has classes and settings."""
        self.has_layers = self.is_tree or model.semantics is not None
        self.uncounted = [node for node in graph.nodes if node.known_weights is None]
        self.lacks_parts = bool(self.uncounted) and any(each.code == "weights-missing" for each in model.findings)
        """True if it is not known which tensors are in the missing files."""

    def rename(self, naming: Naming) -> None:
        self.naming, self.dropped = naming, naming.dropped(self.tensors)
        self.tensors = {naming.plain(name): tensor for name, tensor in self.tensors.items()}

    def modules(self) -> dict[tuple[str, int], Node]:
        """A pickled model's modules by (path, n), where n separates repeated paths. The root's path is empty."""
        found: dict[tuple[str, int], Node] = {}
        for node in self.graph.nodes:
            if node.op not in _WRAPPER_CLASSES:
                path = "" if node.index == 0 and node.name == node.op else self.naming.plain(node.name)
                found[path, node.index if (path, 0) in found else 0] = node
        return found

    def is_left_out_by_design(self, tensor: Tensor, other: Side, paired: set[Tensor]) -> bool:
        """Whether the other file would lack this tensor even if it held the very same model.

        `paired` has the originals of the tensors that both files have.
        """
        lists_ties = other.model.format == "pytorch" and other.model.semantics is None
        if not lists_ties and (tensor.base or tensor) in paired:
            return True
        is_constant = self.model.semantics is not None and tensor.role in ("constant", "shape")
        return not other.is_tree and (is_constant or isinstance(tensor, TransientTensor))


def paired_sides(left: Side, right: Side) -> tuple[Side, Side]:
    for side, naming in zip((left, right), namings(left.tensors, right.tensors), strict=True):
        side.rename(naming)
    return left, right
