"""Find a phrase in a report, whatever its case, number, hyphens or line breaks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, Self

from wardproof.annotation.radiology_reports.negation import negated
from wardproof.annotation.radiology_reports.sentences import END, Prose, plain_characters
from wardproof.schemas.errors import InputError

Sense = Literal["affirmed", "negated", "history"]
LONGEST_PHRASE = 200
_WORD = re.compile(r"[^\W_]+(?:\.\d+)?\*?|[<>\u2264\u2265]")
_BETWEEN = r"[^\w\n<>\u2264\u2265]*"
# A word's ending, and the endings that it can have in the singular and the plural.
_NUMBERS = (
    (r"(?<=[^aeiou])(y|ies)", "y|ies"),
    (r"(?<=a)(x|ces|xes)", "x|ces|xes"),
    (r"(?<=[aeioy]s)(is|es)", "is|es|e"),
    (r"(?<=ss|ch|sh)(es)?", "es|"),
    (r"(us|uses|i)", "us|uses|i"),
    (r"(?<=a)(s|e|ta)?", "s|e|ta|"),
    (r"s?", "s|"),
)
_OTHER_KIND = re.compile(r"(?:\b(?:part|partly|partially|sub|semi)[ -]+|\w|\d\.)\Z")


class Hit(NamedTuple):
    start: int
    end: int
    sense: Sense


@dataclass(frozen=True)
class Phrase:
    """Whole words in order. One that ends in * stands for every word that starts so."""

    words: tuple[str, ...]

    @classmethod
    def of(cls, typed: str) -> Self:
        words = tuple(_WORD.findall(plain_characters(typed).lower()))
        if not words or len(" ".join(words)) > LONGEST_PHRASE:
            raise InputError(f"Give a phrase of words, in up to {LONGEST_PHRASE} characters.")
        return cls(words)

    def __str__(self) -> str:
        return " ".join(self.words)

    def hits(self, prose: Prose) -> Iterator[Hit]:
        plain = prose.plain
        for found in self._pattern.finditer(plain):
            start, end = found.span()
            if _OTHER_KIND.search(plain, max(start - 12, 0), start):  # part-solid is not solid
                continue
            if any(start in x for x in prose.history):
                yield Hit(start, end, "history")
                continue
            before = plain[max(start - 500, 0) : start].rpartition(END)[2]
            after = plain[end : end + 200].partition(END)[0]
            yield Hit(start, end, "negated" if negated(before, found[0], after) else "affirmed")

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        """It starts with plain letters and no word boundary, which makes the search far quicker."""
        pattern = ""
        for word in self.words:
            apart = pattern[-1:].isdigit() and word[0].isdigit()
            pattern += _BETWEEN * bool(pattern) + r"(?<!\d)" * apart + _forms(word)
        return re.compile(pattern + r"(?!\w|\.\d)")


def _forms(word: str) -> str:
    if word.endswith("*"):
        return re.escape(word[:-1]) + r"\w*+"
    if len(word) < 3 or not word.isalpha():
        return re.escape(word)
    endings = ((re.search(f"(?<=...){x}$", word), y) for x, y in _NUMBERS)
    return next(f"{word[: x.start()]}(?:{y})" for x, y in endings if x)
