"""Gather the words, units and codes that have no known meaning, and put them to the analyst."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from wardproof.cohort.ehr.masking import masked
from wardproof.files.tables.large import LargeTable
from wardproof.schemas.errors import InputError

NOT_KNOWN = "a word that is not known"
CODE = "code"  # the field of a question that is answered under `codes`, and not `words`
_MOST_SHOWN = 40  # of each field of a table


class Question(NamedTuple):
    """`text` is the export's own. One that `refuses` stops the import; any other is listed."""

    field: str
    text: str
    problem: str = NOT_KNOWN
    refuses: bool = True


@dataclass
class _Asked:
    table: LargeTable
    first_row: int
    rows: int = 0


def counted_rows(count: int) -> str:
    return f"{count:,} row" + ("" if count == 1 else "s")


class Questions:
    """`drafting` is the command that would draft them into the mapping."""

    def __init__(self, drafting: str) -> None:
        self._drafting = drafting
        self._asked: dict[tuple[str, Question], _Asked] = {}

    def add(
        self, name: str, table: LargeTable, question: Question, first_row: int, rows: int
    ) -> None:
        """`name` is the table's in the mapping."""
        asked = self._asked.setdefault((name, question), _Asked(table, first_row))
        asked.first_row, asked.rows = min(asked.first_row, first_row), asked.rows + rows

    def refuse(self, *, all_of_them: bool = False) -> None:
        """Raise one error that lists each question that stops the import, if there is any."""
        stopping = {(name, x): y for (name, x), y in self._asked.items() if x.refuses}
        if lines := list(_lines(self._asked if all_of_them else stopping, located=True)):
            remedy = (
                "Nothing was imported. Say in the mapping what each means. This command drafts "
                f"them into it, in full:\n  {self._drafting}"
            )
            raise InputError("\n".join([*lines, remedy]))

    def notes(self) -> list[str]:
        """Return lines for the analyst's terminal, on what was given no meaning."""
        listed = {(name, x): y for (name, x), y in self._asked.items() if not x.refuses}
        if not (lines := list(_lines(listed, located=False))):
            return []
        ending = ["To give them one, draft them into a mapping:", f"  {self._drafting}"]
        return ["These were given no meaning:", *(f"  {x}" for x in lines), *ending]

    def counts(self) -> dict[str, int]:
        """Count the rows with a word that is not known, by field, for the report."""
        counts = Counter[str]()
        for (_, question), asked in self._asked.items():
            if question.problem == NOT_KNOWN:
                field = question.field.replace("_", " ")
                counts[f"Rows whose {field} is not a known word, and was given no meaning"] += (
                    asked.rows
                )
        return dict(counts)


def _lines(questions: Mapping[tuple[str, Question], _Asked], *, located: bool) -> Iterator[str]:
    """Yield a line for each question, by table and field, the commonest first.

    If `located`, it names the file and the first row, and not just the table.
    """
    by_field: dict[tuple[str, str], list[tuple[Question, _Asked]]] = {}
    for (name, question), asked in questions.items():
        by_field.setdefault((name, question.field), []).append((question, asked))
    for (name, field), found in by_field.items():
        found.sort(key=lambda x: (-x[1].rows, x[0].text))
        texts = masked([question.text for question, _ in found])
        for text, (question, asked) in zip(texts, found[:_MOST_SHOWN], strict=False):
            place = asked.table.locate(asked.first_row) if located else name
            quoted = f': "{text}"' if text else ""
            yield f"{place}, {field}: {question.problem}{quoted} ({counted_rows(asked.rows)})"
        if len(found) > _MOST_SHOWN:
            yield f"{name}, {field}: and {len(found) - _MOST_SHOWN:,} more"
