"""Notice ids that a spreadsheet has respelled, and rows that it has added beneath a table."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from wardproof.schemas.errors import InputError

_SUMMARY = re.compile(
    r"\b((sub|grand)?totals?|totale|totaal|sums?|summe|summary|gesamt\w*|means?|averages?|avg"
    r"|mittelwert|moyenne|median|min(imum)?|max(imum)?|counts?|overall|sd|std|stdev|deviation"
    r"|units?|series ?uid)\b"
)
_WHOLE_NUMBER = re.compile(r"\+?(\d+)([.,]0*)?")
_POWER = re.compile(r"\d([.,]\d{1,30})?e\+?\d{1,2}")
_ROUNDED = re.compile(r"\d[.,]\d{1,30}[eE]\+\d{1,2}")


class IdColumn(NamedTuple):
    """A column of ids, with the line of each."""

    path: Path
    cells: list[str]
    lines: list[int]


@lru_cache(maxsize=1024)
def is_summary(cell: str) -> bool:
    """Return whether the cell is a label such as Total, "Mean (n=12)" or "10 Total" (subtotal)."""
    text = cell.casefold().strip()
    if text in ("all", "all scans", "n", "mm", "[mm]", "(mm)", "uid", "id", "text", "∑"):
        return True
    is_one_id = re.fullmatch(r"[\w.-]*\d[\w.-]*", text)  # such as max-01
    return not is_one_id and bool(_SUMMARY.search(text.replace("_", " ")))


def refuse_near_ids(columns: Iterable[IdColumn], kind: str) -> None:
    """Refuse two ids, in one table or in two, that are surely one id spelled in two ways."""
    seen: dict[str, tuple[str, str]] = {}
    rounded_places = []
    for path, cells, lines in columns:
        first_lines = dict(zip(reversed(cells), reversed(lines), strict=True))
        for spelling, line in sorted(first_lines.items(), key=lambda item: item[1]):
            place = f"{path}, line {line}"
            other, other_place = seen.setdefault(_normalise(spelling), (spelling, place))
            if other != spelling:
                raise InputError(
                    f"{other_place} and {place} have {kind} ids that differ only by "
                    f"{_difference(other, spelling)}, so one {kind} would count as two. Spell "
                    "each id in one way. In Excel, give the column the format Text before you "
                    "fill it."
                )
            if _ROUNDED.fullmatch(spelling):
                rounded_places.append(place)
    if rounded_places:
        raise InputError(
            f"{rounded_places[0]}: a spreadsheet has rounded this {kind} id to a power of ten. "
            "Export the table again, with the column's format as Text."
        )


def _without_spaces(text: str) -> str:
    """Remove spaces, invisible characters, and the apostrophe or formula that guards Excel text."""
    visible = (
        character
        for character in unicodedata.normalize("NFKC", text)
        if character.isprintable() and not character.isspace()
    )
    return "".join(visible).lstrip("=").strip("'\"")


def _as_number(text: str) -> str:
    """Spell a whole number with digits alone, so that 1e3, 1000.0 and +1000 are alike."""
    if _POWER.fullmatch(text):
        text = f"{Decimal(text.replace(',', '.')):f}"
    whole = _WHOLE_NUMBER.fullmatch(text)
    return whole[1] if whole else text


def _without_leading_zeros(text: str) -> str:
    return re.sub(r"(?<!\d)0+(?=\d)", "", text)


# Each step is named for the difference that it removes.
_NORMALISING_STEPS: dict[str, Callable[[str], str]] = {
    "spaces or quotes": _without_spaces,
    "capital letters": str.casefold,
    "how a number is written": _as_number,
    "leading zeros": _without_leading_zeros,
}


def _normalise(text: str) -> str:
    for step in _NORMALISING_STEPS.values():
        text = step(text)
    return text


def _difference(first: str, second: str) -> str:
    """Return the name of the normalising step that makes two spellings equal."""
    for name, step in _NORMALISING_STEPS.items():
        first = step(first)
        second = step(second)
        if first == second:
            return name
    raise AssertionError
