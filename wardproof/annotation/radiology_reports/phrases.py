"""Find a phrase in a report, whatever its case, number, hyphens or line breaks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, Self

from wardproof.annotation.radiology_reports.negation import is_negated
from wardproof.annotation.radiology_reports.sentences import END, Prose, plain_characters
from wardproof.schemas.errors import InputError

Sense = Literal["affirmed", "negated", "history"]
LONGEST_PHRASE = 200
_WORD = re.compile(r"[^\W_]+(?:\.\d+)?\*?|[<>\u2264\u2265]")
_BETWEEN = r"[^\w\n<>\u2264\u2265]*"
# A word's ending, and the endings that it can have in the singular and the plural.
_ENDINGS = (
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
    """Where a phrase stands in a report, and whether it is affirmed, negated or history."""

    start: int
    end: int
    sense: Sense


@dataclass(frozen=True)
class Phrase:
    """Whole words in order. One that ends in * stands for every word that starts so."""

    words: tuple[str, ...]

    @classmethod
    def of(cls, typed: str) -> Self:
        """Split what a user typed into words, or raise InputError if it is no phrase."""
        words = tuple(_WORD.findall(plain_characters(typed).lower()))
        if not words or len(" ".join(words)) > LONGEST_PHRASE:
            raise InputError(f"Give a phrase of words, in up to {LONGEST_PHRASE} characters.")
        return cls(words)

    def __str__(self) -> str:
        return " ".join(self.words)

    def hits(self, prose: Prose) -> Iterator[Hit]:
        """Yield each mention of the phrase in a report."""
        plain = prose.plain
        for match in self._pattern.finditer(plain):
            start, end = match.span()
            if _OTHER_KIND.search(plain, max(start - 12, 0), start):  # part-solid is not solid
                continue
            if any(start in span for span in prose.history):
                yield Hit(start, end, "history")
                continue
            before = plain[max(start - 500, 0) : start].rpartition(END)[2]
            after = plain[end : end + 200].partition(END)[0]
            yield Hit(start, end, "negated" if is_negated(before, match[0], after) else "affirmed")

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        """The phrase as a regular expression.

        It starts with plain letters and no word boundary, which makes the search far quicker.
        """
        pattern = ""
        for word in self.words:
            between_digits = pattern[-1:].isdigit() and word[0].isdigit()
            if pattern:
                pattern += _BETWEEN
            if between_digits:  # so that "1 2" does not match "12"
                pattern += r"(?<!\d)"
            pattern += _word_pattern(word)
        return re.compile(pattern + r"(?!\w|\.\d)")


def _word_pattern(word: str) -> str:
    """Return a regular expression that matches a word in the singular and the plural."""
    if word.endswith("*"):
        return re.escape(word[:-1]) + r"\w*+"
    if len(word) < 3 or not word.isalpha():
        return re.escape(word)
    matches = ((re.search(f"(?<=...){ending}$", word), forms) for ending, forms in _ENDINGS)
    # The last ending may be empty, so it matches any word.
    return next(f"{word[: match.start()]}(?:{forms})" for match, forms in matches if match)
