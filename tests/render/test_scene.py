import random

import pytest

import netloupe
from netloupe.catalog import Operator, Port
from netloupe.model import Graph, Node, RawData, Tensor, Value
from netloupe.render import font
from netloupe.render.folding import Folds
from netloupe.render.scene import SceneOptions, build_scene
from netloupe.render.theme import palette
from netloupe.storage import BytesSource
from tests.viewer.nets import write_residual

FLAT = Folds("none")


def layer(op, inputs, outputs, kind="custom", auxiliary=False, **more):
    node = Node(op.lower(), op, Operator(name=op, kind=kind), inputs, outputs, **more)
    node.auxiliary = auxiliary
    return node


def texts(scene):
    """Each card's lines, from the top."""
    bands = (scene.face(card).bands for card in range(len(scene.card_faces)))
    return [[f"{band.left} {band.right}".strip() for band in each if band.left] for each in bands]


def edges(scene):
    titles = [lines[0] for lines in texts(scene)]
    return sorted((titles[a], titles[b]) for a, b in zip(scene.cards.sources, scene.cards.targets, strict=True))


def draw(graph, only=None, **options):
    graph.is_analysed = True
    return build_scene(graph, SceneOptions(folds=FLAT, **options), only=only)


@pytest.fixture
def residual(tmp_path):
    graph = netloupe.load(write_residual(tmp_path / "net.param", 3)).graph
    graph.analyse()
    return graph


def test_a_split_is_a_fork_and_alike_cards_share_a_face(residual):
    scene = draw(residual)
    assert texts(scene)[:4] == [["x0"], ["Convolution", "weight 4×4×3×3", "bias 4"], ["ReLU"], ["BinaryOp · add"]]
    assert (len(scene.card_faces), len(scene.faces)) == (11, 5)
    assert {("x0", "Convolution"), ("x0", "BinaryOp · add")} <= set(edges(scene))
    assert [label.text for label in scene.labels] == ["", "4×8×8"]
    assert ["Split"] in texts(draw(residual, everything=True))


def test_toggles_change_what_a_card_says(residual):
    assert texts(draw(residual, weights=False, names=True))[1] == ["block0/conv"]
    assert "num_output 4" in texts(draw(residual, attributes=True))[1]


def test_part_of_a_graph_gets_its_own_inputs_and_outputs(residual):
    assert edges(draw(residual, only=[2, 3])) == [("Convolution", "ReLU"), ("ReLU", "r0"), ("a0", "Convolution")]


def test_folded_groups_keep_the_edges_between_them_and_say_that_they_are_alike(tmp_path):
    graph = netloupe.load(write_residual(tmp_path / "net.param", 150)).graph
    scene = build_scene(graph, SceneOptions())
    groups = [index for index, card in enumerate(scene.cards.cards) if card.kind == "group"]
    assert groups
    assert len(scene.cards.sources) == len(scene.cards.cards) - 1
    assert -1 not in scene.cards.node_cards
    assert any("alike" in texts(scene)[card][1] for card in groups)


def test_in_place_and_fused_activations_are_stacked_unless_that_hides_a_reader():
    x, a, b, c, d = map(Value, "xabcd")
    nodes = [layer("Conv", [x], [a], activation="leaky_relu"), layer("Drop", [a], [b], in_place=True)]
    assert ["Conv", "LeakyReLU", "Drop"] in texts(draw(Graph("g", nodes, [x])))
    nodes += [layer("Tanh", [b], [c], in_place=True), layer("Other", [b], [d])]
    x.consumers, a.consumers = [], []
    assert ["Tanh"] in texts(draw(Graph("g", nodes, [x])))


def test_constants_and_shape_arithmetic_are_rows_of_their_reader():
    x, k, s, q, y = map(Value, "xksqy")
    half = Tensor("k", (), "float32", RawData(BytesSource("k", b"\0\0\0\x3f"), "float32"), role="constant")
    nodes = [
        layer("Const", [], [k], "constant", weights=[half]),
        layer("Shape", [x], [s], "shape", auxiliary=True),
        layer("Quantize", [x], [q], "quantize", auxiliary=True),
        layer("Use", [q, k, s], [y]),
    ]
    scene = draw(Graph("g", nodes, [x]))
    assert texts(scene) == [["Use", "constant = 0.5", "constant ← Shape"], ["x"], ["y"]]
    assert edges(scene) == [("Use", "y"), ("x", "Use")]
    assert scene.cards.node_cards == [0, 0, -2 - 1, 0]


def test_a_shared_constant_is_named_by_each_port_that_reads_it():
    one = Tensor("one", (1,), "int8", RawData(BytesSource("k", b"\1"), "int8"), role="shape", label="size")
    x, k, y = Value("x"), Value("k", constant=one), Value("y")
    operator = Operator(name="Slice", inputs=tuple(Port(name=name) for name in ("data", "starts", "axes")))
    graph = Graph("g", [Node("n", "Slice", operator, [x, k, k], [y], weights=[one])], [x])
    assert texts(draw(graph))[0] == ["Slice", "starts = 1", "axes = 1"]


def test_weights_without_layers_get_cards():
    graph = Graph("g", [], loose_weights=[Tensor("mean", (3, 2), "float32")])
    assert texts(draw(graph)) == [["mean", "float32 3×2"]]
    assert texts(draw(Graph("empty", []))) == []


@pytest.mark.parametrize("seed", range(40))
def test_any_wiring_can_be_drawn_however_it_is_folded(seed):
    chance = random.Random(seed)
    values = [Value(f"v{i}") for i in range(30)]
    nodes = [
        layer(
            "Op",
            chance.choices(values, k=chance.randrange(3)),
            [value][: chance.randrange(8)],
            chance.choice(["fork", "constant", "input", "output", "cast", "relu", "relu"]),
            auxiliary=chance.random() < 0.2,
            in_place=chance.random() < 0.4,
            scope=(f"s{index // 6}",),
        )
        for index, value in enumerate(values[2:])
    ]
    graph = Graph("g", nodes, values[:2])
    for base in ("none", "open", "all"):
        scene = build_scene(graph, SceneOptions(folds=Folds(base), horizontal=seed % 2 == 0))
        assert len(scene.geometry.card_xs) == len(scene.cards.cards)
    everything = build_scene(graph, SceneOptions(folds=FLAT, everything=True))
    assert min(everything.cards.node_cards) >= 0


def test_texts_are_one_short_printable_line():
    assert font.shortened("a\nb", 10) == "a\\nb"
    assert font.shortened("start" + "x" * 10**6 + "finish", 11) == "star…finish"
    assert font.text_width("层", 10) == 10


@pytest.mark.parametrize("bold", [False, True])
def test_the_advances_are_those_of_the_shipped_font(bold):
    file = pytest.importorskip("fontTools.ttLib").TTFont(font.BOLD if bold else font.REGULAR)
    widths = {
        chr(code): file["hmtx"][name][0] * 1000 / file["head"].unitsPerEm for code, name in file.getBestCmap().items()
    }
    assert font.advances(bold) == pytest.approx(widths, abs=0.51)


def contrast(first, second):
    def luminance(colour):
        shares = [int(colour[at : at + 2], 16) / 255 for at in (1, 3, 5)]
        linear = [share / 12.92 if share <= 0.04045 else ((share + 0.055) / 1.055) ** 2.4 for share in shares]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05

    return max(luminance(first) / luminance(second), luminance(second) / luminance(first))


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_all_text_has_the_contrast_that_wcag_asks_for(theme):
    colours = palette(theme)
    for key, fill in colours.categories.items():
        assert contrast(fill, colours.text if key == "terminal" else colours.header_text) >= 4.5, key
    assert contrast(colours.muted, colours.card) >= 4.5
    assert contrast(colours.label, colours.frame) >= 4.5


def test_a_long_label_loses_whole_formulas():
    x = Value("x", (1, 16, "(image_height + 31)//32", "(image_width + 31)//32"))
    scene = draw(Graph("main", [layer("Relu", [x], [Value("y")])], [x]))
    assert "1×16×…×(image_width + 31)//32" in [label.text for label in scene.labels]
