"""Names in any script, in the formats that can't leave fonts to a browser."""

import warnings

import pytest
import resvg_py
from fontTools.ttLib import TTFont

from netloupe.render import font
from tests.export.outputs import exported, through

SHIPPED = ["свёртка", "Συνέλιξη", "Łódź_ğış_ệ", "卷积层", "捲積層", "畳み込み", "합성곱"]


@pytest.fixture
def named(model):
    def export_with_name(name, format):
        model.graph.nodes[0].name = name
        return exported(model, format, names=True)

    return export_with_name


@pytest.fixture
def no_system_fonts(monkeypatch):
    render = resvg_py.svg_to_bytes
    monkeypatch.setattr(resvg_py, "svg_to_bytes", lambda **options: render(**options | {"skip_system_fonts": True}))


def pixels(content, format):
    return through(["pdftoppm", "-r", "150", "-"], content) if format == "pdf" else content


@pytest.mark.parametrize("name", SHIPPED)
def test_pdf_embeds_the_letters_and_keeps_the_text(named, name):
    pdf = named(name, "pdf")
    assert name in through(["pdftotext", "-enc", "UTF-8", "-", "-"], pdf).decode()
    assert b"/Subtype /Image" not in pdf
    rows = [line.split() for line in through(["pdffonts", "-"], pdf).decode().splitlines()[2:]]
    assert {row[0] for row in rows if row[-5] != "yes"} <= {"Helvetica"}  # reportlab names it in every file


@pytest.mark.parametrize("format", ["png", "pdf"])
@pytest.mark.parametrize("letters", ["жщ", "έώ", "ğệ", "卷积", "捲積", "みレ", "합곱"])
@pytest.mark.usefixtures("no_system_fonts")
def test_letters_are_drawn_and_not_boxes(named, format, letters):
    assert pixels(named(letters, format), format) != pixels(named(letters[::-1], format), format)


@pytest.mark.parametrize("format", ["png", "pdf"])
def test_other_scripts_come_from_the_system(named, format):
    if not through(["fc-list", ":lang=he"], b""):
        pytest.skip("needs a Hebrew font")
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        assert pixels(named("שכ", format), format) != pixels(named("כש", format), format)


@pytest.mark.parametrize("format", ["png", "pdf"])
@pytest.mark.usefixtures("no_system_fonts")
def test_a_script_without_a_font_gives_a_warning(named, format):
    with pytest.warns(UserWarning, match=r"no font .* र \(U\+0930\)"):
        content = named("परत", format)
    if format == "pdf":
        assert "परत" in through(["pdftotext", "-enc", "UTF-8", "-", "-"], content).decode()


@pytest.mark.parametrize("weight", ["EXTENDED_REGULAR", "EXTENDED_BOLD"])
def test_the_list_of_shipped_characters_is_that_of_the_fonts(weight):
    codes = {*TTFont(getattr(font, weight)).getBestCmap(), *TTFont(font.CJK).getBestCmap()}
    assert {code for code in range(0x10000) if font.is_shipped(chr(code))} == codes
