"""Choose the PDF's fonts. In PDF/A one character that no font has would abort the document."""

import unicodedata
from functools import cache
from pathlib import Path

import matplotlib
import typst
from fontTools.ttLib import TTFont, TTLibError

_FOLDER = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
_BODY = "DejaVu Sans"
_NO_EMBEDDING = 0x0002 | 0x0200  # restricted licence, or bitmaps only


class Typefaces:
    """DejaVu Sans, which comes with matplotlib, and this machine's fonts for other scripts."""

    def __init__(self, text: str) -> None:
        self.families = [_BODY]
        own = frozenset.intersection(
            *(_characters(str(_FOLDER / f"DejaVuSans{x}.ttf"), 0) for x in ("", "-Bold"))
        )
        self._missing = {x for x in set(text) if _printable(x) and ord(x) not in own}
        self.fonts = typst.Fonts(bool(self._missing), False, [_FOLDER])
        upright = (x for x in self.fonts.fonts() if x.style == "normal" and x.weight == 400)
        for font in sorted(upright, key=lambda x: ("Sans" not in x.family, x.family)):
            if self._missing and font.path and _FOLDER not in Path(font.path).parents:
                has = _characters(font.path, font.index)
                if found := {x for x in self._missing if ord(x) in has}:
                    self.families.append(font.family)
                    self._missing -= found

    def drawable(self, text: str) -> str:
        """Spell out what cannot be drawn, or could reorder or hide the text around it."""
        return "".join(
            " "
            if x.isspace()
            else x
            if _printable(x) and x not in self._missing
            else f"[U+{ord(x):04X}]"
            for x in text
        )


def _printable(character: str) -> bool:
    return unicodedata.category(character)[0] != "C" and not character.isspace()


@cache
def _characters(path: str, index: int) -> frozenset[int]:
    try:
        with TTFont(path, fontNumber=index, lazy=True) as font:
            outlined = "glyf" in font or "CFF " in font
            if outlined and not font["OS/2"].fsType & _NO_EMBEDDING:
                return frozenset(font.getBestCmap() or ())
    except (TTLibError, KeyError, OSError):
        pass
    return frozenset()
