"""Cuts the fonts that netloupe ships: python web/make_font.py FOLDER_WITH_INTER_OTF_FILES DroidSansFallback.ttf

Kerning and ligatures are dropped, so that a text's width is the sum of its advances everywhere.
Outlines become TrueType, which PDF can embed. Needs fonttools. Debian has the sources, in fonts-inter and
fonts-droid-fallback.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path

from fontTools import subset
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.cu2quPen import Cu2QuPen
from fontTools.pens.ttGlyphPen import TTGlyphPen
from fontTools.ttLib import TTFont

FOLDER = Path(__file__).parent.parent / "src" / "netloupe" / "render" / "fonts"
FAMILY = "Netloupe Sans"
WEIGHTS = {"Regular": 400, "SemiBold": 600}
CODES = [*range(0x20, 0x7F), *range(0xA0, 0x100), *map(ord, "–—‘’“”•…‹›←↑→↓−≈≠≤≥∞✓⌘⌥⇧")]
# Latin, Greek and Cyrillic; then punctuation, indices, currencies, arrows and mathematics. No combining marks.
EXTENDED_CODES = [*CODES, *range(0x100, 0x250), *range(0x370, 0x483), *range(0x48A, 0x530), *range(0x1E00, 0x1F00)]
EXTENDED_CODES += [*range(0x2010, 0x20D0), *range(0x2100, 0x2300)]
CJK_FAMILY = "Netloupe CJK"
# Each national standard lists its common characters first. These are the first bytes of that part.
COMMON_CJK = {
    "gb2312": range(0xA1, 0xF8),
    "big5": range(0xA1, 0xC7),
    "euc_jp": range(0xA1, 0xD0),
    "euc_kr": range(0xB0, 0xC9),
}


def cut(source: TTFont, style: str, stem: str, codes: list[int]) -> dict[str, int]:
    names = {code: name for code, name in source.getBestCmap().items() if code in codes}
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
            "psName": f"{stem}-{style}",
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
    font.save(FOLDER / f"{stem}-{style}.ttf")
    return {chr(code): round(shapes[name].width * 1000 / units) for code, name in names.items()}


def cut_cjk(font: TTFont) -> list[str]:
    def is_common(character: str) -> bool:
        encoded = ((character.encode(codec, "ignore"), firsts) for codec, firsts in COMMON_CJK.items())
        return any(len(code) == 2 and code[0] in firsts for code, firsts in encoded)

    codes = [code for code in font.getBestCmap() if code >= 0x3000 and is_common(chr(code))]
    subsetter = subset.Subsetter(subset.Options(hinting=False, layout_features=[], name_IDs=[0, 1, 2, 4, 6, 13, 14]))
    subsetter.populate(unicodes=codes)
    subsetter.subset(font)
    for record in font["name"].names:
        record.string = {1: CJK_FAMILY, 4: CJK_FAMILY, 6: "NetloupeCJK-Regular"}.get(record.nameID, record.string)
    font.save(FOLDER / "NetloupeCJK-Regular.ttf")
    return list(map(chr, codes))


if __name__ == "__main__":
    inter = {style: TTFont(Path(sys.argv[1], f"Inter-{style}.otf")) for style in WEIGHTS}
    advances = {style: cut(source, style, "NetloupeSans", CODES) for style, source in inter.items()}
    table = {"version": 1, "regular": advances["Regular"], "bold": advances["SemiBold"]}
    (FOLDER / "advances.json").write_text(json.dumps(table) + "\n", encoding="ascii")
    regular, bold = (cut(source, style, "NetloupeSansExtended", EXTENDED_CODES) for style, source in inter.items())
    characters = sorted({*(regular.keys() & bold.keys()), *cut_cjk(TTFont(sys.argv[2]))})
    (FOLDER / "characters.txt").write_text("".join(characters), encoding="utf-8")
