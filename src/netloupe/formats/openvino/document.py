"""The XML of an IR file, parsed piece by piece into records of its layers and edges."""

from __future__ import annotations

from xml.parsers import expat

from msgspec import Struct, field

from netloupe import budget, limits
from netloupe.errors import ModelError
from netloupe.storage import Source, decode_text

_PIECE = 2**17
_BODIES = ("body", "then_body", "else_body")
_ELEMENT_COST = 2
_SCANNED_BYTES = 200
"""How many rescanned bytes cost one unit of `budget`."""


class Element(Struct, gc=False):
    tag: str
    attributes: dict[str, str]
    children: list[Element]

    def find_all(self, tag: str) -> list[Element]:
        return [child for child in self.children if child.tag == tag]


class PortRecord(Struct, gc=False):
    id: int
    dims: list[int]
    precision: str
    names: str
    layout: str = ""


class Edge(Struct, gc=False):
    from_layer: int
    from_port: int
    to_layer: int
    to_port: int


class LayerRecord(Struct, gc=False):
    id: int
    name: str
    type: str
    version: str
    output_names: str
    """A Result's names for the model's output."""
    precision: str
    """Before IR 10, the precision of all the layer's ports and weights."""
    data: dict[str, str] = {}
    inputs: list[int] = []
    """The ids of the input ports. The runtime reads nothing else from them."""
    outputs: list[PortRecord] = []
    parts: dict[str, Element] = {}
    """The layer's other elements, such as a port map, by their tags."""
    bodies: dict[str, Net] = {}


class Net(Struct):
    """The model, or a layer's body."""

    layers: list[LayerRecord] = []
    edges: list[Edge] = []
    has_all_edges: bool = False


class Document(Struct):
    attributes: dict[str, str] = {}
    net: Net = field(default_factory=Net)
    sections: list[Element] = []
    """What the root holds besides layers and edges."""
    damage: str = ""
    """What is wrong with the XML after the last edge."""


def parse(source: Source) -> Document:
    limits.TEXT_BYTES.check(source.size, source.name)
    return _Parser(source.name).parse(decode_text(source.read()))


class _Parser:
    """A streaming parser.

    Its stack holds the target of each open element: a record, an `Element`, or `None` to skip.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self._document = Document()
        self._tags: list[str] = []
        self._targets: list[Net | LayerRecord | PortRecord | Element | None] = []
        self._text: list[str] = []
        self._kept = 0
        self._skipped_lines = 0
        self._expat = parser = expat.ParserCreate("utf-8")
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        # Entities can only be declared in a document type, so none is ever expanded or fetched.
        parser.StartDoctypeDeclHandler = self._refuse_declaration

    def parse(self, text: str) -> Document:
        first = len(text) - len(text.lstrip())
        self._skipped_lines = text.count("\n", 0, first)
        fed = 0
        try:
            for start in range(first, len(text), _PIECE):
                piece = text[start : start + _PIECE]
                budget.spend(piece.count("<") - piece.count("</") + piece.count("=") // 2, self._name)
                self._expat.Parse(data := piece.encode(errors="replace"))
                # Expat scans an unfinished tag or comment again with each piece.
                unfinished = (fed := fed + len(data)) - self._expat.CurrentByteIndex
                budget.spend(_ELEMENT_COST * self._kept + unfinished // _SCANNED_BYTES, self._name)
                self._kept = 0
        except expat.ExpatError as error:
            self._fail(f"is not well-formed XML: {expat.ErrorString(error.code)}")
            return self._document
        try:
            self._expat.Parse(b"", True)
        except expat.ExpatError:
            self._fail(f"ends inside <{self._tags[-1] if self._tags else 'net':.40}>. Is the file cut short?")
        return self._document

    def _fail(self, cause: str) -> None:
        if not self._document.net.has_all_edges:
            raise self._error(cause) from None
        self._document.damage = f"{self._place()}: {cause}"

    def _place(self) -> str:
        return f"line {self._expat.CurrentLineNumber + self._skipped_lines}"

    def _error(self, cause: str) -> ModelError:
        return ModelError(f"{self._name}: {self._place()}: {cause}")

    def _refuse_declaration(self, *_: object) -> None:
        raise self._error("has a DOCTYPE, which could declare entities. No IR file needs one: remove it.")

    def _number(self, text: str | None, what: str) -> int:
        try:
            number = int(text) if text and len(text) < 100 else None
        except ValueError:
            number = None
        if number is None:
            stated = "is missing" if text is None else f"is {text[:40]!r}, which is no whole number"
            raise self._error(f"{what} {stated}")
        return number

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        tags, targets = self._tags, self._targets
        if len(tags) >= limits.NESTING.most:
            raise limits.NESTING.refusal(f"{self._name}: {self._place()}")
        target: Net | LayerRecord | PortRecord | Element | None = None
        if not tags:
            self._document.attributes, target = attributes, self._document.net
        elif (parent := targets[-1]) is not None:
            if isinstance(parent, PortRecord):
                target = self._in_port(parent, tag, attributes)
            else:
                self._kept += 1
                if isinstance(parent, LayerRecord):
                    target = self._in_layer(parent, tag, attributes)
                elif isinstance(parent, Net):
                    target = self._in_net(parent, tag, attributes)
                else:
                    parent.children.append(target := Element(tag, attributes, []))
        tags.append(tag)
        targets.append(target)

    def _end(self, tag: str) -> None:
        self._tags.pop()
        target = self._targets.pop()
        if tag == "dim" and isinstance(target, PortRecord):
            self._expat.CharacterDataHandler = None
            target.dims.append(self._number("".join(self._text).strip(), "a <dim>"))
            if len(target.dims) > limits.RANK.most:
                raise limits.RANK.refusal(f"{self._name}: {self._place()}")
        elif tag == "edges" and isinstance(target, Net):
            target.has_all_edges = bool(target.layers)

    def _in_net(self, net: Net, tag: str, attributes: dict[str, str]) -> Net | LayerRecord | Element | None:
        within, get = self._tags[-1], attributes.get
        if within == "layers":
            if tag != "layer":
                return None
            number, names = self._number(get("id"), "the id of a layer"), get("output_names", "")
            layer = LayerRecord(
                number, get("name", ""), get("type", ""), get("version", ""), names, get("precision", "")
            )
            budget.spend_on_named(budget.LAYER, layer.name)
            net.layers.append(layer)
            return layer
        if within == "edges":
            if tag == "edge":
                ends = ("from-layer", "from-port", "to-layer", "to-port")
                net.edges.append(Edge(*[self._number(get(name), f"the {name} of an edge") for name in ends]))
            return None
        if tag in ("layers", "edges"):
            return net
        if len(self._tags) > 1:
            return None
        self._document.sections.append(section := Element(tag, attributes, []))
        return section

    def _in_layer(
        self, layer: LayerRecord, tag: str, attributes: dict[str, str]
    ) -> Net | LayerRecord | PortRecord | Element | None:
        within, get = self._tags[-1], attributes.get
        if within != "layer":
            if tag != "port":
                return None
            number = self._number(get("id"), "the id of a port")
            if within == "input":
                layer.inputs.append(number)
                return None
            layer.outputs.append(port := PortRecord(number, [], get("precision", ""), get("names", "")))
            return port
        if tag in ("input", "output"):
            return layer
        if tag.endswith("data"):  # the first versions have <convolution_data> and the like
            layer.data = layer.data or attributes
        elif tag in _BODIES:
            return layer.bodies.setdefault(tag, Net())
        elif tag != "rt_info":
            return layer.parts.setdefault(tag, Element(tag, attributes, []))
        return None

    def _in_port(self, port: PortRecord, tag: str, attributes: dict[str, str]) -> PortRecord | None:
        within = self._tags[-1]
        if tag == "dim" and within == "port":
            self._text.clear()
            self._expat.CharacterDataHandler = self._text.append
            return port
        if within == "rt_info" and attributes.get("name") == "layout":
            port.layout = attributes.get("layout", "")
        return port if tag == "rt_info" and within == "port" else None
