"""The layers of a structure file, which become nodes while it is read."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from msgspec import Struct

from netloupe.formats.ncnn.buffers import Buffer
from netloupe.formats.ncnn.settings import Settings, shared_findings
from netloupe.formats.ncnn.wiring import Wiring
from netloupe.model import Finding, Node


class Layers:
    """Collects the layers. The caller of `add` must have charged the budget for the layer and its outputs."""

    def __init__(self) -> None:
        self.wiring = Wiring()
        self.nodes: list[Node] = []
        """The nodes, in the file's order."""
        self.buffers: list[Sequence[Buffer]] = []
        """The buffers of each node."""
        self.input_layers: list[Node] = []
        self.longest_name = 0
        self._places: dict[Hashable, tuple[Finding, list[Node]]] = {}
        """The layers that have each finding."""

    def __len__(self) -> int:
        return len(self.nodes)

    def add(self, name: str, settings: Settings, inputs: Sequence[str], outputs: Sequence[str]) -> None:
        read, written = self.wiring.join(inputs, outputs)
        node = Node(name, settings.op, settings.operator, read, written, settings.attributes)
        node.activation, node.alike_key = settings.activation, settings
        self.nodes.append(node)
        self.buffers.append(settings.buffers)
        if settings.hints:
            for value, hint in zip(written, settings.hints, strict=True):
                value.stored_shape = hint or value.stored_shape
        if settings.findings or settings.misreadings:
            self._note_findings(node, settings)
        if settings.operator and settings.operator.kind == "input":
            self.input_layers.append(node)
        if len(name) > self.longest_name:
            self.longest_name = len(name)

    def _note_findings(self, node: Node, settings: Settings) -> None:
        for finding in settings.findings:
            self._places.setdefault((node.op, finding), (finding, []))[1].append(node)
        for cause, finding in settings.misreadings:
            self._places.setdefault(cause, (finding, []))[1].append(node)

    def findings(self) -> list[Finding]:
        """Each finding once, at its first layer, since a converter repeats the same mistake in many."""
        return shared_findings(self._places.values())


class Structure(Struct):
    version: str
    layer_count: int
    blob_count: int
    """The numbers of layers and blobs, as the header states them."""
    layers: Layers
    findings: list[Finding]
    needs_order: bool = True
    """Whether the runtime can only find a blob that an earlier layer has written."""
