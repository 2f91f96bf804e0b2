"""Text on a plot: its fonts, and keeping a user's names as they are."""

from functools import cache
from typing import Any

from matplotlib import font_manager

from fitline.messages import plain
from fitline.show.text import width

# For Korean, Thai and the like, if the machine happens to have them.
_OTHER_SCRIPTS = ("Noto Sans CJK KR", "Malgun Gothic", "Leelawadee UI", "Arial Unicode MS")


@cache
def fonts() -> list[str]:
    """Matplotlib's own font, and behind it one that has the Chinese characters."""
    from pylopdf_fonts_zh_cn import sans_path

    font_manager.fontManager.addfont(sans_path())
    installed = set(font_manager.fontManager.get_font_names())
    return ["DejaVu Sans", "Noto Sans SC", *(name for name in _OTHER_SCRIPTS if name in installed)]


def lettering(size: float, **more: Any) -> dict[str, Any]:
    """Text properties under which a name with $ or _ in it stays a name."""
    return {"fontfamily": fonts(), "fontsize": size, "parse_math": False, "usetex": False, **more}


def clipped(text: str, most: int) -> str:
    """Both ends are kept, since long names often differ only at the end."""
    text = plain(text)
    keep = most
    while width(text) > most and keep > 4:
        keep -= 1
        if width(short := text[: keep - keep // 3] + "…" + text[-(keep // 3) :]) <= most:
            return short
    return text
