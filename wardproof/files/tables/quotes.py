"""Tell a note of several lines from rows that lie between two stray quotes.

Both are valid CSV. But with the quotes taken as plain marks, swallowed rows each have a cell for
every column, and resemble the row in which the quote opened. Prose does neither.
"""

import re
from collections.abc import Sequence


def swallows_rows(
    cells: Sequence[str], separator: str, width: int, padded: bool, is_header: bool
) -> bool:
    """Return whether a cell of this row holds what look like further rows."""
    for column, cell in enumerate(cells):
        if "\n" not in cell:
            continue
        lines = [line.split(separator) for line in cell.lstrip(" ").split("\n")]
        lines[0] = [*cells[:column], *lines[0]]
        lines[-1] = [*lines[-1], *cells[column + 1 :]]
        first = lines[0]
        if len(first) < width:
            continue
        later_lines = [line for line in lines[1:] if "".join(line).strip()]
        full_lines = [line for line in later_lines if len(line) >= width]
        all_fit = len(full_lines) == len(later_lines)
        for other in full_lines:
            pairs = _cells_beside_note(first, other, column, width)
            tight = padded or all(_is_tight(line, separator, width) for line in (first, other))
            if _same_pattern(pairs) and (all_fit or tight):
                return True
            # Prose seldom has two tight separators in every line, but often has one.
            alike = bool(pairs) if width > 2 and not padded else _same_marks(pairs)
            both_ids = all(re.fullmatch(r"\S*\d\S*", line[column]) for line in (first, other))
            if all_fit and tight and (alike or both_ids or is_header or width == 1):
                return True
    return False


def _cells_beside_note(
    first: Sequence[str], other: Sequence[str], column: int, width: int
) -> list[tuple[str, str]]:
    """Pair the filled cells of two lines. The note may hold separators, so count from each end."""
    indices = [*range(column), *range(column + 1 - width, 0)]
    pairs = ((first[index].strip(' \t"'), other[index].strip(' \t"')) for index in indices)
    return [pair for pair in pairs if all(pair)]


def _is_tight(cells: Sequence[str], separator: str, width: int) -> bool:
    """Return whether the separators have no space after them, as in a row and unlike in prose."""
    return separator not in ",;" or sum(not cell.startswith(" ") for cell in cells[1:]) >= width - 1


def _same_pattern(pairs: Sequence[tuple[str, str]]) -> bool:
    """Return whether the cells with digits, such as ids and times, differ in those digits alone."""
    patterns = [[re.sub(r"\d", "0", cell) for cell in pair] for pair in pairs]
    numbered = [(ours, theirs) for ours, theirs in patterns if "0" in ours]
    return bool(numbered) and all(ours == theirs for ours, theirs in numbered)


def _same_marks(pairs: Sequence[tuple[str, str]]) -> bool:
    """Return whether a column has the same marks in both lines, and digits in both or neither."""

    def marks(cell: str) -> set[str]:
        return {
            "0" if character.isdigit() else character
            for character in cell
            if not character.isalpha()
        }

    return any(marks(ours) == marks(theirs) for ours, theirs in pairs)
