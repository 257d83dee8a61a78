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
    """DejaVu Sans, which comes with matplotlib, and the system's fonts for other scripts."""

    def __init__(self, text: str) -> None:
        self.families = [_BODY]
        regular = _characters(str(_FOLDER / "DejaVuSans.ttf"), 0)
        bold = _characters(str(_FOLDER / "DejaVuSans-Bold.ttf"), 0)
        in_body_font = regular & bold
        self._missing = {
            character
            for character in set(text)
            if _printable(character) and ord(character) not in in_body_font
        }
        # The system's fonts are searched only if some character needs them.
        self.fonts = typst.Fonts(bool(self._missing), False, [_FOLDER])
        upright = [
            font for font in self.fonts.fonts() if font.style == "normal" and font.weight == 400
        ]
        for font in sorted(upright, key=lambda font: ("Sans" not in font.family, font.family)):
            if self._missing and font.path and _FOLDER not in Path(font.path).parents:
                in_font = _characters(font.path, font.index)
                covered = {character for character in self._missing if ord(character) in in_font}
                if covered:
                    self.families.append(font.family)
                    self._missing -= covered

    def drawable(self, text: str) -> str:
        """Spell out what cannot be drawn, or could reorder or hide the text around it."""
        return "".join(map(self._drawable_character, text))

    def _drawable_character(self, character: str) -> str:
        if character.isspace():
            return " "
        if _printable(character) and character not in self._missing:
            return character
        return f"[U+{ord(character):04X}]"


def _printable(character: str) -> bool:
    return unicodedata.category(character)[0] != "C" and not character.isspace()


@cache
def _characters(path: str, index: int) -> frozenset[int]:
    """Return the code points that a font has, or none if it cannot be embedded in a PDF."""
    try:
        with TTFont(path, fontNumber=index, lazy=True) as font:
            outlined = "glyf" in font or "CFF " in font
            if outlined and not font["OS/2"].fsType & _NO_EMBEDDING:
                return frozenset(font.getBestCmap() or ())
    except (TTLibError, KeyError, OSError):
        pass
    return frozenset()
