"""Cuts the font that netloupe ships out of Inter: python web/make_font.py FOLDER_WITH_INTER_OTF_FILES

Kerning and ligatures are dropped, so that a text's width is the sum of its advances everywhere.
Outlines become TrueType, which PDF can embed. Needs fonttools.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path

from fontTools.fontBuilder import FontBuilder
from fontTools.pens.cu2quPen import Cu2QuPen
from fontTools.pens.ttGlyphPen import TTGlyphPen
from fontTools.ttLib import TTFont

FOLDER = Path(__file__).parent.parent / "src" / "netloupe" / "render" / "fonts"
FAMILY = "Netloupe Sans"
WEIGHTS = {"Regular": 400, "SemiBold": 600}
CODES = [*range(0x20, 0x7F), *range(0xA0, 0x100), *map(ord, "–—‘’“”•…‹›←↑→↓−≈≠≤≥∞✓⌘⌥⇧")]


def cut(source: TTFont, style: str) -> dict[str, int]:
    names = {code: name for code, name in source.getBestCmap().items() if code in CODES}
    order = list(dict.fromkeys([".notdef", *names.values()]))
    shapes = source.getGlyphSet()
    glyphs = {}
    for name in order:
        pen = TTGlyphPen(None)
        shapes[name].draw(Cu2QuPen(pen, max_err=1.5, reverse_direction=True))
        glyphs[name] = pen.glyph()
    units, top, bottom = source["head"].unitsPerEm, source["hhea"].ascent, source["hhea"].descent
    font = FontBuilder(units, isTTF=True)
    font.setupGlyphOrder(order)
    font.setupCharacterMap(names)
    font.setupGlyf(glyphs)
    font.setupHorizontalMetrics({name: (shapes[name].width, glyphs[name].xMin) for name in order})
    font.setupHorizontalHeader(ascent=top, descent=bottom)
    font.setupNameTable(
        {
            "copyright": source["name"].getDebugName(0),
            "familyName": FAMILY,
            "styleName": style,
            "fullName": f"{FAMILY} {style}",
            "psName": f"NetloupeSans-{style}",
            "licenseDescription": "SIL Open Font License 1.1",
        },
        mac=False,
    )
    font.setupOS2(
        usWeightClass=WEIGHTS[style],
        fsType=0,
        sTypoAscender=top,
        sTypoDescender=bottom,
        usWinAscent=top,
        usWinDescent=-bottom,
        sCapHeight=source["OS/2"].sCapHeight,
    )
    font.setupPost(keepGlyphNames=False)
    font.save(FOLDER / f"NetloupeSans-{style}.ttf")
    return {chr(code): round(shapes[name].width * 1000 / units) for code, name in names.items()}


if __name__ == "__main__":
    advances = {style: cut(TTFont(Path(sys.argv[1], f"Inter-{style}.otf")), style) for style in WEIGHTS}
    table = {"version": 1, "regular": advances["Regular"], "bold": advances["SemiBold"]}
    (FOLDER / "advances.json").write_text(json.dumps(table) + "\n", encoding="ascii")
