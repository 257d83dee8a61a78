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


class Ids(NamedTuple):
    """A column of ids, with the line of each."""

    path: Path
    cells: list[str]
    lines: list[int]


@lru_cache(maxsize=1024)
def is_summary(cell: str) -> bool:
    """Whether the cell is a label such as Total, "Mean (n=12)" or, of a subtotal, "10 Total"."""
    text = cell.casefold().strip()
    if text in ("all", "all scans", "n", "mm", "[mm]", "(mm)", "uid", "id", "text", "∑"):
        return True
    is_one_id = re.fullmatch(r"[\w.-]*\d[\w.-]*", text)  # such as max-01
    return not is_one_id and bool(_SUMMARY.search(text.replace("_", " ")))


def refuse_near_ids(columns: Iterable[Ids], kind: str) -> None:
    """Refuse two ids, in one table or in two, that are surely one id spelled in two ways."""
    seen: dict[str, tuple[str, str]] = {}
    rounded = []
    for path, cells, lines in columns:
        first_lines = dict(zip(reversed(cells), reversed(lines), strict=True))
        for own, line in sorted(first_lines.items(), key=lambda x: x[1]):
            place = f"{path}, line {line}"
            other, other_place = seen.setdefault(_plainest(own), (own, place))
            if other != own:
                raise InputError(
                    f"{other_place} and {place} have {kind} ids that differ only by "
                    f"{_difference(other, own)}, so one {kind} would count as two. Spell each id "
                    "in one way. In Excel, give the column the format Text before you fill it."
                )
            if _ROUNDED.fullmatch(own):
                rounded.append(place)
    if rounded:
        raise InputError(
            f"{rounded[0]}: a spreadsheet has rounded this {kind} id to a power of ten. Export "
            "the table again, with the column's format as Text."
        )


def _without_spaces(text: str) -> str:
    """Invisible characters go too, and the apostrophe or formula with which Excel guards text."""
    kept = (x for x in unicodedata.normalize("NFKC", text) if x.isprintable() and not x.isspace())
    return "".join(kept).lstrip("=").strip("'\"")


def _as_number(text: str) -> str:
    if _POWER.fullmatch(text):
        text = f"{Decimal(text.replace(',', '.')):f}"
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(text)) else text


def _without_leading_zeros(text: str) -> str:
    return re.sub(r"(?<!\d)0+(?=\d)", "", text)


_STEPS: dict[str, Callable[[str], str]] = {
    "spaces or quotes": _without_spaces,
    "capital letters": str.casefold,
    "how a number is written": _as_number,
    "leading zeros": _without_leading_zeros,
}


def _plainest(text: str) -> str:
    for step in _STEPS.values():
        text = step(text)
    return text


def _difference(first: str, second: str) -> str:
    """Name the step that makes them alike."""
    for name, step in _STEPS.items():
        if (first := step(first)) == (second := step(second)):
            return name
    raise AssertionError
