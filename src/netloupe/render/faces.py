"""The appearance of cards, called faces. Networks repeat their layers, so each face is made once and shared."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from netloupe.catalog import kinds
from netloupe.errors import ModelError
from netloupe.model import Graph, Node, Shape, Tensor, format_shape
from netloupe.model.text import format_value, notable_attributes
from netloupe.render.font import shortened, text_width
from netloupe.render.theme import colour_key, metrics

Role = Literal["node", "tensor", "graph", "plain"]
FaceKind = Literal["layer", "input", "output", "group", "tensor"]

_TITLE, _STACKED, _ROW, _ROW_MARGIN = 22, 17, 14, 2.5
_MAX_ROWS = 12
_MAX_SHOWN_VALUES = {"constant": 1, "shape": 8}
_SPELLED_WITHOUT_NUMPY = ("bool", "int32", "int64", "float32")
_NAME_LENGTH, _ROW_LENGTH = 40, 30
_SPELLINGS = (("Prelu", "PReLU"), ("Relu", "ReLU"), ("Gelu", "GELU"), ("Selu", "SELU"), ("Elu", "ELU"))


class Band(NamedTuple):
    """One horizontal strip of a card: a header if it has a `fill`, and otherwise a row.

    The first band's text has `Metrics.header_size`, and all others have `row_size`. Headers are bold, and centred
    unless they have a `right` text. A row's `left` is muted.
    """

    role: Role
    """What a click selects."""
    height: float
    fill: str
    """A key of `Palette.categories`, or empty."""
    left: str
    right: str = ""
    member: int = 0
    """The node that the band belongs to, as an index into its card's members."""
    slot: int = 0
    """For a tensor, its index in that node's weights; for a graph, its id."""


class Face(NamedTuple):
    """A card's size and contents. Inputs and outputs are pills; a folded group has a second plate behind it."""

    kind: FaceKind
    width: float
    height: float
    bands: tuple[Band, ...]


class Tucked(NamedTuple):
    """An input of a card's first node that is shown as a row instead of an edge."""

    port: int
    member: int
    """The index among the card's members of the hidden node that writes the input, or 0 if there is none."""
    tensor: Tensor | None


class Faces:
    """Makes faces and numbers them."""

    def __init__(
        self, graph_ids: Mapping[Graph, int], *, attributes: bool, weights: bool, names: bool, values: bool
    ) -> None:
        """With `values`, tiny constants are read, and their values are shown."""
        self.all: list[Face] = []
        self._ids: dict[Hashable, int] = {}
        self._graph_ids = graph_ids
        self._attributes, self._weights, self._names = attributes, weights, names
        self._values = values

    def pill(self, kind: FaceKind, name: str) -> int:
        return self._intern(kind, (Band("node", _TITLE, "terminal", shortened(name, _NAME_LENGTH)),))

    def tensor(self, tensor: Tensor) -> int:
        header = Band("node", _TITLE, "data", shortened(tensor.name or "tensor", _NAME_LENGTH))
        return self._intern(
            "tensor", (header, *_block([_row("plain", str(tensor.dtype or ""), format_shape(tensor.shape), 0)]))
        )

    def group(self, title: str, notes: Iterable[tuple[str, str]]) -> int:
        header = Band("node", _TITLE + 2, "group", shortened(title, _NAME_LENGTH), "+")
        return self._intern("group", (header, *_block([Band("plain", _ROW, "", *note) for note in notes])))

    def layer(self, members: Sequence[Node], stack: int, tucked: Sequence[Tucked]) -> int:
        """The face of `members[0]`. Members up to `stack` are stacked under it; the rest write its `tucked` inputs."""
        key: Hashable = self._key(members[0])
        if len(members) > 1 or tucked:
            rows = tuple(self._tucked_rows(members, tucked))
            key = (key, rows, *map(self._key, members[1:stack]))
        else:
            rows = ()
        face = self._ids.get(key)
        if face is None:
            bands = [band for i in range(stack) for band in self._bands(members[i], i, () if i else rows)]
            face = self._ids[key] = self._intern("layer", tuple(bands))
        return face

    def _key(self, node: Node) -> Hashable:
        """A cache key of everything that `_bands` reads from a node."""
        if node.alike_key and node.inputs and not self._names:
            return node.alike_key
        operator = node.operator
        key: list[Hashable] = [node.op, id(operator), node.activation]
        if operator and operator.kind_from:
            key += operator_title(node), _variant(node)
        if self._names or not (node.inputs or node.outputs):
            key.append(node.name)
        if self._attributes:
            key.append(repr(node.attributes))
        if node.subgraphs:
            key.append(node.index)
        if self._weights and (weights := node.stored_weights or node.known_weights):
            if len(node.inputs) > 1:
                key += self._weight_rows(node)
            else:
                for tensor in weights:
                    key += tensor.label, tensor.shape, tensor.data and self._values_text(tensor)
        return tuple(key)

    def _weight_rows(self, node: Node) -> list[tuple[str, int, Shape | None, str]]:
        """Each weight row's name, slot, shape and values as text. A weight that is an input is named after its port."""
        weights = (node.known_weights or ()) if self._weights else ()
        named = [(tensor.label, slot) for slot, tensor in enumerate(weights)]
        if len(node.inputs) > 1 and any(value.constant for value in node.inputs):
            slots = {tensor: slot for slot, tensor in enumerate(weights)}
            inputs = [(port, value.constant) for port, value in enumerate(node.inputs) if value.constant]
            by_port = [(_weight_name(node, port, each), slots[each]) for port, each in inputs if each in slots]
            taken = {slot for _, slot in by_port}
            named = by_port + [(label, slot) for label, slot in named if slot not in taken]
        return [(label, slot, weights[slot].shape, self._values_text(weights[slot])) for label, slot in named]

    def _bands(self, node: Node, member: int, tucked: Sequence[Band]) -> list[Band]:
        title = shortened(self._title(node), _NAME_LENGTH)
        rows = [
            _row("tensor", label, spelled or format_shape(shape), member, slot)
            for label, slot, shape, spelled in self._weight_rows(node)
        ]
        rows = _at_most([*rows, *tucked], member)
        if self._attributes:
            rows += _at_most([_row("plain", name, text, member) for name, text in notable_attributes(node)], member)
        graphs = [(name, self._graph_ids.get(graph, 0)) for name, graph in node.subgraphs.items()]
        rows += _at_most([_row("graph", name, "→", member, graph) for name, graph in graphs], member)
        bands = [Band("node", _STACKED if member else _TITLE, colour_key(node), title, "", member), *_block(rows)]
        if node.activation:
            bands.append(Band("node", _STACKED, "activation", _activation_title(node.activation), "", member))
        return bands

    def _title(self, node: Node) -> str:
        """A card's title. An unconnected layer shows its name, and in a file of weights alone only its name."""
        if not (node.inputs or node.outputs or node.kind == "constant" or node.name in ("", node.op)):
            return f"{node.name} · {node.op}"
        if node.name and (self._names or not (node.inputs or node.outputs)):
            return node.name
        return " · ".join(filter(None, (operator_title(node), _variant(node))))

    def _tucked_rows(self, members: Sequence[Node], tucked: Sequence[Tucked]) -> Iterable[Band]:
        computed: set[tuple[str, str]] = set()
        for port, member, tensor in tucked:
            writer = members[member]
            if tensor is None:
                texts = _port_name(members[0], port), f"← {operator_title(writer)}"
                if texts not in computed:  # each size in a list has an input of its own
                    computed.add(texts)
                    yield _row("node", *texts, member)
            elif self._weights:
                label = _port_name(members[0], port)
                weights = writer.known_weights or ()
                if tensor in weights:
                    yield _row("tensor", label, self._tensor_text(tensor), member, weights.index(tensor))
                else:
                    yield _row("node" if member else "plain", label, self._tensor_text(tensor), member)

    def _tensor_text(self, tensor: Tensor) -> str:
        return self._values_text(tensor) or format_shape(tensor.shape)

    def _values_text(self, tensor: Tensor) -> str:
        """The values of a scalar or a short list of sizes as text, which say more than its shape; otherwise ""."""
        if tensor.data is None:
            return ""
        most = _MAX_SHOWN_VALUES.get(tensor.role, 1 if tensor.shape == () else 0)
        if not 0 < (tensor.size or 0) <= (most if len(tensor.shape or ()) < 2 else min(most, 1)):
            return ""
        if not self._values:
            return "= …"
        try:
            values: Sequence[float | str]
            if tensor.dtype == "string":
                values = tensor.data.strings(tensor.size or 0)
            elif tensor.quantization is None and tensor.dtype in _SPELLED_WITHOUT_NUMPY:
                values = tensor.data.numbers(tensor.size or 0)
            else:
                values = tensor.read(0, most, real=True).tolist()
        except ModelError:
            return ""
        return "= " + ", ".join(f"{each:.4g}" if isinstance(each, float) else format_value(each) for each in values)

    def _intern(self, kind: FaceKind, bands: tuple[Band, ...]) -> int:
        face = self._ids.get((kind, bands))
        if face is None:
            face = self._ids[kind, bands] = len(self.all)
            widest = max(_band_width(band, is_title=band is bands[0]) for band in bands)
            padding = metrics().padding + (4 if kind in ("input", "output") else 0)
            width = max(44, 2 * math.ceil(widest / 2 + padding))
            self.all.append(Face(kind, width, sum(band.height for band in bands), bands))
        return face


def _row(role: Role, left: str, right: str, member: int, slot: int = 0) -> Band:
    return Band(role, _ROW, "", shortened(left, _ROW_LENGTH), shortened(right, _ROW_LENGTH), member, slot)


def _at_most(rows: list[Band], member: int) -> list[Band]:
    if len(rows) <= _MAX_ROWS:
        return rows
    return [*rows[: _MAX_ROWS - 1], _row("plain", f"and {len(rows) - _MAX_ROWS + 1:,} more", "", member)]


def _block(rows: list[Band]) -> list[Band]:
    """Rows with a little room above and below."""
    if not rows:
        return rows
    return [Band("plain", _ROW_MARGIN, "", "", "", rows[0].member), *rows, Band("plain", _ROW_MARGIN, "", "")]


def _band_width(band: Band, is_title: bool) -> float:
    size = metrics().header_size if is_title else metrics().row_size
    left = text_width(band.left, size, bold=bool(band.fill))
    return left + 12 + text_width(band.right, size, bold=bool(band.fill)) if band.right else left


def operator_title(node: Node) -> str:
    """The operator's name for a card. An internal one, such as `_native_batch_norm_legit`, is replaced by the kind."""
    return node.kind if node.op.startswith("_") and node.kind not in kinds.VAGUE else node.op


def _variant(node: Node) -> str:
    """The function that a multi-purpose operator has in this layer, such as the "Add" of a BinaryOp."""
    choice = node.operator and node.operator.kind_from
    label = choice and node.label(choice.attribute)
    return label if isinstance(label, str) else ""


def _port_name(node: Node, port: int) -> str:
    known = node.operator and node.operator.input_port(port)
    return known.name if known else "constant"


def _weight_name(node: Node, port: int, tensor: Tensor) -> str:
    """A weight's name on a card: its port's, or its own if the port is generic, such as a product's "other"."""
    known = node.operator and node.operator.input_port(port)
    if known and known.variadic and not known.role and tensor.role == "shape" and not node.auxiliary:
        return tensor.label  # a setting that follows a list of inputs, as the axis of TensorFlow's ConcatV2 does
    return known.name if known and (known.role or tensor.role != "weight") else tensor.label


def _activation_title(kind: str) -> str:
    """An activation's kind as a title: leaky_relu becomes LeakyReLU."""
    title = "".join(word[:1].upper() + word[1:] for word in kind.split("_"))
    for plain, usual in _SPELLINGS:
        title = title.replace(plain, usual)
    return shortened(title, _ROW_LENGTH)
