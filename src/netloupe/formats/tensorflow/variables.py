"""Finding each variable's values in the checkpoint, and whether it is trainable."""

from __future__ import annotations

import re
from collections.abc import Iterator

from netloupe import budget
from netloupe.formats.tensorflow.bundle import Checkpoint
from netloupe.formats.tensorflow.definitions import NodeDef, as_shape, map_entries
from netloupe.formats.tensorflow.reading import VARIABLES, Reading, dtype_of
from netloupe.formats.tensorflow.tensors import Strings, dtype_name, read_shape
from netloupe.formats.tensorflow.traversal import parse_reference
from netloupe.model import Details, Finding, Tensor, format_shape
from netloupe.model.shape import conflicts
from netloupe.model.text import list_some, plural
from netloupe.wire.protobuf import Message

_ASSIGNMENTS = ("Assign", "AssignVariableOp")
_MAX_COPY_CHAIN_LENGTH = 4


class _Filler:
    """Gives variables their values, and summarises those that the checkpoint lacks."""

    def __init__(self, reading: Reading, checkpoint: Checkpoint) -> None:
        self.reading, self.checkpoint = reading, checkpoint
        self._absent: list[str] = []
        self._unlike: list[tuple[Tensor, Tensor]] = []

    def add(self, variable: Tensor, stored: Tensor | None, is_trainable: bool, is_saved: bool) -> None:
        budget.spend_on_named(budget.TENSOR, variable.name)
        self.reading.variables[variable] = is_trainable
        if stored is None:
            self._absent += [variable.name] if is_saved else []
        elif conflicts(variable.shape, stored.shape) or variable.dtype != stored.dtype:
            self._unlike.append((variable, stored))
        else:
            variable.shape, variable.data = stored.shape, stored.data

    def findings(self) -> Iterator[Finding]:
        if self._absent and not self.checkpoint.is_missing:
            message = f"the checkpoint lacks {plural(len(self._absent), 'variable')} ({list_some(self._absent)})"
            details: Details = {"count": len(self._absent), "total": len(self.reading.variables)}
            yield Finding("error", "weight-file-mismatch", f"{message}. Is it this model's?", details=details)
        if self._unlike:
            variable, stored = self._unlike[0]
            forms = [f"{format_shape(tensor.shape)} of {tensor.dtype}" for tensor in (variable, stored)]
            more = f" ({len(self._unlike) - 1:,} more like it)" if len(self._unlike) > 1 else ""
            message = f"{variable.name} is {forms[0]}, but the checkpoint has {forms[1]}{more}. Is it this model's?"
            yield Finding("error", "weight-file-mismatch", message, details={"count": len(self._unlike)})


def read_graph_variables(reading: Reading, meta_graph: Message | None, checkpoint: Checkpoint) -> None:
    """Read TensorFlow 1's variables. Each is a node, and a collection lists the trainable ones."""
    nodes = reading.graph_def.nodes
    trainable = None if meta_graph is None else set(_trainable_names(meta_graph))
    restored, filler = dict(_restored(nodes)), _Filler(reading, checkpoint)
    for node in nodes.values():
        if node.op in VARIABLES:
            variable = Tensor(node.name, as_shape(node.attributes.get("shape")), dtype_of(node), role="constant")
            reading.weights[node] = variable
            if trainable is not None:
                stored = _stored_part(checkpoint, *restored.get(node.name, (node.name, "")))
                filler.add(variable, stored, node.name in trainable, node.name in restored)
    reading.findings += filler.findings()


def _trainable_names(meta_graph: Message) -> Iterator[str]:
    for name, collection in map_entries(meta_graph, 4):
        if name == "trainable_variables" and (listed := collection.message(2)):
            yield from (parse_reference(variable.string(1)).node for variable in listed.messages(1))


def _restored(nodes: dict[str, NodeDef]) -> Iterator[tuple[str, tuple[str, str]]]:
    """Each variable with the key and the slice that the Saver restores it from, which need not be its name."""
    texts: dict[str, list[bytes]] = {}

    def text(name: str, index: int) -> str:
        if name not in texts:
            node = nodes.get(parse_reference(name).node)
            tensor = node.attributes.get("value") if node else None
            texts[name] = tensor.data.texts() if isinstance(tensor, Tensor) and isinstance(tensor.data, Strings) else []
        found = texts[name][min(index, len(texts[name]) - 1)] if texts[name] else b""
        budget.spend(len(found) // budget.TEXT_BYTES)
        return found.decode(errors="backslashreplace")

    for node in nodes.values():
        if node.op in _ASSIGNMENTS and len(node.inputs) == 2:
            value = parse_reference(node.inputs[1])
            for _ in range(_MAX_COPY_CHAIN_LENGTH):
                if (source := nodes.get(value.node)) and source.op == "Identity" and source.inputs:
                    value = parse_reference(source.inputs[0])
            if (source := nodes.get(value.node)) and source.op == "RestoreV2" and len(source.inputs) == 3:
                key, part = (text(name, value.position) for name in source.inputs[1:])
                yield parse_reference(node.inputs[0]).node, (key, part)


def _stored_part(checkpoint: Checkpoint, key: str, part: str) -> Tensor | None:
    """A stored tensor, or the slice that `part` gives as the whole shape and then starts and lengths: "25 6 0,9:-"."""
    whole = checkpoint.tensors.get(key)
    if whole is None or not part:
        return whole
    axes = [re.fullmatch(r"([0-9]{1,18}),([0-9]{1,18})", axis) for axis in part.rpartition(" ")[2].split(":")]
    extents = [
        (int(axis[1]), int(axis[2])) if axis else (0, size) for axis, size in zip(axes, whole.shape or (), strict=False)
    ]
    pieces = checkpoint.pieces.get(key, ())
    budget.spend(len(pieces))
    piece = next((piece for piece in pieces if list(zip(piece.starts, piece.lengths, strict=True)) == extents), None)
    return piece and Tensor(key, piece.lengths, whole.dtype, piece.data)


class ObjectGraph:
    """TensorFlow 2's variables, which are objects with the same numbers in the SavedModel and in its checkpoint."""

    def __init__(self, reading: Reading, message: Message, checkpoint: Checkpoint) -> None:
        self.objects = list(message.messages(1))
        self.variables: dict[int, Tensor] = {}
        self.captured = {name: function.integers(2) for name, function in map_entries(message, 2)}
        """For each function, the captured objects that are its last arguments."""
        keys = {number: each.key for number, each in enumerate(checkpoint.objects)}
        filler, uses = _Filler(reading, checkpoint), dict[str, int]()
        for number, saved in enumerate(self.objects):
            if stated := saved.message(7):
                name = stated.string(6) or "variable"
                uses[name] = uses.get(name, -1) + 1
                name += f"_{uses[name]}" if uses[name] else ""
                variable = Tensor(name, read_shape(stated.message(2)), dtype_name(stated.integer(1)), role="constant")
                stored = checkpoint.tensors.get(keys[number]) if number in keys else None
                filler.add(variable, stored, bool(stated.integer(3)), is_saved=bool(keys) or not checkpoint.findings)
                self.variables[number] = variable
        reading.findings += filler.findings()
        self._bind_handles(reading)

    def _bind_handles(self, reading: Reading) -> None:
        """Match handles to variables through the calls that capture them, since variable names are not unique."""
        nodes = reading.graph_def.nodes
        for call in nodes.values():
            if call.op.endswith("PartitionedCall"):
                captured = self.captured.get(str(call.attributes.get("f")), ())
                for name, number in zip(reversed(call.inputs), reversed(captured), strict=False):
                    handle = nodes.get(parse_reference(name).node)
                    if handle and handle.op in VARIABLES and number in self.variables:
                        reading.weights[handle] = self.variables[number]
