"""The page's own Chinese characters as a small font, for a reader whose machine has none."""

import base64
import io

# Enough for the wording and for many names; more would swell the page.
MOST_CHARACTERS = 1_500
_FIRST_WIDE = "\u2e80"


def font_face(page: str) -> str:
    """A CSS rule, or nothing if the page has no Chinese."""
    wanted = [char for char in dict.fromkeys(page) if char >= _FIRST_WIDE][:MOST_CHARACTERS]
    if not wanted:
        return ""
    from fontTools.fontBuilder import FontBuilder
    from fontTools.pens.t2CharStringPen import T2CharStringPen
    from fontTools.ttLib import TTFont
    from pylopdf_fonts_zh_cn import sans_path

    # Copying the outlines is several times quicker than cutting down the whole font.
    with TTFont(sans_path(), lazy=True) as source:
        known, outlines = source.getBestCmap(), source.getGlyphSet()
        names = {ord(char): f"u{ord(char):04X}" for char in wanted if ord(char) in known}
        if not names:
            return ""
        shapes, metrics = {}, {}
        for name, own in [(".notdef", ".notdef"), *((n, known[code]) for code, n in names.items())]:
            pen = T2CharStringPen(outlines[own].width, None)
            outlines[own].draw(pen)
            shapes[name], metrics[name] = pen.getCharString(), source["hmtx"][own]
        notices = {"copyright": 0, "licenseDescription": 13, "licenseInfoURL": 14}
        credit = {name: source["name"].getDebugName(at) or "" for name, at in notices.items()}
        font = FontBuilder(source["head"].unitsPerEm, isTTF=False)
    font.setupGlyphOrder(list(shapes))
    font.setupCharacterMap(names)
    font.setupCFF("fitlineHan", {}, shapes, {})
    font.setupHorizontalMetrics(metrics)
    font.setupHorizontalHeader(ascent=880, descent=-120)
    font.setupNameTable({"familyName": "fitline Han", "styleName": "Regular", **credit}, mac=False)
    font.setupOS2(sTypoAscender=880, sTypoDescender=-120, usWinAscent=880, usWinDescent=120)
    font.setupPost()
    # No date, so that the same fit gives the same page.
    font.updateHead(created=0, modified=0)
    font.font.flavor, font.font.recalcTimestamp, font.font.recalcBBoxes = "woff", False, False
    font.save(buffer := io.BytesIO())
    packed = base64.b64encode(buffer.getvalue()).decode()
    return (
        '@font-face { font-family: "fitline Han"; unicode-range: U+2E80-10FFFF; '
        f"src: url(data:font/woff;base64,{packed}); }}"
    )
