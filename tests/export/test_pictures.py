import struct
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from netloupe import ModelError
from netloupe.model import Graph, Model, Node, Tensor, Value
from netloupe.render.export import plan
from netloupe.render.theme import palette
from netloupe.viewer.exporting import FORMATS
from tests.export.outputs import SVG, exported, texts, through, valid_json

HOSTILE = {
    "\"q' <b>&amp;</b>": "\"q' <b>&amp;</b>",
    "</script>]]>-->": "</script>]]>-->",
    "\\N \\G \\": "\\N \\G \\",
    "a\nb\0\x1b": "a\\nb\\x00\\x1b",
    "\ud800\uffff\u202e": "\\ud800\\uffff\\u202e",
    "卷积 ψ {|}": "卷积 ψ {|}",
}


def png_size(png):
    assert png.startswith(b"\x89PNG")
    return struct.unpack(">II", png[16:24])


def svg_size(svg):
    root = ElementTree.fromstring(svg)
    return int(root.get("width")), int(root.get("height"))


def named_everywhere(name):
    values = [Value(name, (name,)), Value("middle"), Value(name)]
    nodes = [
        Node(name, name, None, values[:1], values[1:2], {name: name}, [Tensor(name, (2,))], scope=(name,)),
        Node(name, name, None, values[1:2], values[2:], scope=(name,)),
        Node("other", "Other", None),
    ]
    model = Model("test", Graph(name, nodes, values[:1]), metadata={name: name})
    model.name = name
    return model


def test_svg_shows_layers_weights_shapes_and_groups_as_text(model):
    shown = texts(exported(model, "svg"))
    assert {"data", "Convolution", "ReLU", "4×3×3×3", "1×4×6×6", "1×10", "unit", "scores"} <= set(shown)
    assert "stem" not in shown


def test_svg_has_the_geometry_of_the_scene(model):
    scene = plan(model).scene()
    cards = ElementTree.fromstring(exported(model, "svg")).findall(f"{SVG}g")
    assert len(cards) == len(scene.card_faces) == 6
    for index, card in enumerate(cards):
        middle = scene.geometry.card_xs[index] + scene.face(index).width / 2
        assert float(card.find(f"{SVG}text").get("x")) == pytest.approx(middle, abs=0.01)
        assert 0 < float(card.find(f"{SVG}text").get("y")) - scene.geometry.card_ys[index] < 22


@pytest.mark.parametrize(
    ("options", "present", "absent"),
    [
        ({"names": True}, "stem", "Convolution"),
        ({"weights": False}, "Convolution", "4×3×3×3"),
        ({"fold": "all"}, "2 layers", "4×4×1×1"),
        ({"fold": 0}, "2 layers", "4×4×1×1"),
        ({"fold": 1}, "4×4×1×1", "2 layers"),
        ({"fold": "none"}, "4×4×1×1", "unit"),
        ({"start": "unit/conv"}, "InnerProduct", "4×3×3×3"),
        ({"end": "b"}, "4×3×3×3", "InnerProduct"),
    ],
)
def test_options_choose_what_is_shown(model, options, present, absent):
    shown = texts(exported(model, "svg", **options))
    assert present in shown
    assert absent not in shown


def test_attributes_are_shown_on_request(model):
    assert b"kernel_size" in exported(model, "svg", attributes=True)
    assert b"kernel_size" not in exported(model, "svg")


def test_theme_and_direction(model):
    svg = exported(model, "svg", theme="dark", direction="right")
    assert ElementTree.fromstring(svg).find(f"{SVG}rect").get("fill") == palette("dark").background
    width, height = svg_size(svg)
    assert width > 3 * height


def test_an_overlay_colours_cards_and_sums_folded_groups(model, tmp_path):
    (tmp_path / "times.csv").write_text("stem,1\nunit/conv,20\nunit/sum,3\n", encoding="ascii")
    svg = exported(model, "svg", overlay=tmp_path / "times.csv", fold="all")
    assert texts(svg).count("23") == 2  # on the card, and at the legend's hot end
    cards = {card.find(f"{SVG}title").text: card for card in ElementTree.fromstring(svg).findall(f"{SVG}g")}
    heat = palette("light").heat
    assert [cards[name].find(f"{SVG}path").get("fill") for name in ("stem", "unit")] == [heat[0], heat[-1]]


@pytest.mark.parametrize("direction", ["down", "right"])
def test_an_overlays_tags_leave_the_titles_of_groups_clear(model, direction):
    options = {"direction": direction, "overlay": "macs", "fold": "open"}
    rects = ElementTree.fromstring(exported(model, "svg", **options)).iter(f"{SVG}rect")
    pills = (rect for rect in rects if rect.get("fill") == palette("light").text)
    tags = [[float(pill.get(name)) for name in ("x", "y", "width", "height")] for pill in pills]
    ((_, title),) = plan(model, **options).scene().geometry.frames
    assert len(tags) == 3
    for x, y, width, height in tags:
        assert not (-width < x - title.x < title.width and -height < y - title.y < title.height)


def test_png_is_scaled(model):
    width, height = svg_size(exported(model, "svg"))
    assert png_size(exported(model, "png")) == (2 * width, 2 * height)
    assert png_size(exported(model, "png", scale=3)) == (3 * width, 3 * height)


def test_png_has_its_text(model):
    model.graph.nodes[0].name = "mets"
    before = exported(model, "png", names=True)
    model.graph.nodes[0].name = "stem"
    assert exported(model, "png", names=True) != before


@pytest.mark.parametrize(("scale", "advice"), [(500, r"Fold more.*SVG"), (1e-5, "Raise the scale")])
def test_a_png_that_cannot_be_made_is_refused_with_advice(model, scale, advice):
    with pytest.raises(ModelError, match=advice):
        exported(model, "png", scale=scale)


def test_pdf_has_real_text_and_no_image(model):
    pdf = exported(model, "pdf")
    assert b"/Subtype /Image" not in pdf
    assert {"InnerProduct", "1×4×6×6"} <= set(through(["pdftotext", "-enc", "UTF-8", "-", "-"], pdf).decode().split())


def test_pdf_without_its_extra_says_what_to_install(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "reportlab", None)
    with pytest.raises(ModelError, match=r"netloupe\[pdf\]"):
        exported(model, "pdf")


def test_graphviz_finds_every_card_edge_and_group(model):
    root = ElementTree.fromstring(through(["dot", "-Tsvg"], exported(model, "dot", overlay="macs")))
    classes = [group.get("class") for group in root.iter(f"{SVG}g")]
    assert [classes.count(name) for name in ("node", "edge", "cluster")] == [6, 6, 1]


@pytest.mark.parametrize(("name", "spelled"), HOSTILE.items(), ids=range(len(HOSTILE)))
class TestHostileNames:
    def test_svg(self, name, spelled):
        svg = exported(named_everywhere(name), "svg", attributes=True)
        assert texts(svg).count(spelled) == 9
        tags = {element.tag.removeprefix(SVG) for element in ElementTree.fromstring(svg).iter()}
        assert tags == {"svg", "title", "style", "g", "rect", "path", "text"}

    def test_dot(self, name, spelled):
        svg = through(["dot", "-Tsvg"], exported(named_everywhere(name), "dot", attributes=True))
        assert texts(svg).count(spelled) == 9

    def test_json(self, name, spelled):
        assert valid_json(exported(named_everywhere(name), "json"))["graphs"][0]["nodes"][0]["name"] == name

    def test_png_and_pdf(self, name, spelled):
        assert min(png_size(exported(named_everywhere(name), "png"))) > 100
        text = through(["pdftotext", "-enc", "UTF-8", "-", "-"], exported(named_everywhere(name), "pdf")).decode()
        assert spelled.split()[0] in text


@pytest.mark.parametrize("format", FORMATS)
def test_an_empty_graph_exports(format):
    assert exported(Model("test", Graph("empty", [])), format, overlay="macs")


def test_other_processes_write_the_same_bytes(model, prototxt, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONHASHSEED", "7")
    script = (
        "import sys, netloupe; from netloupe import export\n"
        "for path in sys.argv[2:]: export(netloupe.load(sys.argv[1]), path, overlay='macs')"
    )
    paths = {format: tmp_path / f"net.{format}" for format in FORMATS}
    subprocess.run([sys.executable, "-c", script, prototxt, *paths.values()], check=True)
    for format, path in paths.items():
        assert path.read_bytes() == exported(model, format, overlay="macs"), format
