"""Look up what a word of an export means, in the mapping and then in the vocabulary.

Only a whole text is looked up. Its case, spacing and punctuation make no difference.
"""

import re
from collections.abc import Mapping
from functools import cache

from wardproof.cohort.ehr.vocabulary.entries import ENTRIES
from wardproof.schemas.ehr.mapping import CHOICES, folded, word_key

# With one of these in it, no part of a text says what the whole means.
NEGATIONS = frozenset(("no", "not", "non", "never", "without", "unable", "neither", "nor"))
_WARDS_TOO = ("cardiac", "neuro", "trauma", "mixed")  # kinds of ICU, but names of wards too
_CODED = ("care_unit", "route", "specimen")


class Words:
    """`own` is the mapping's `words`: for each field, each text and its meaning."""

    def __init__(self, own: Mapping[str, Mapping[str, str]]) -> None:
        self.own = own
        self._keys = {field: {word_key(x): y for x, y in own[field].items()} for field in own}

    def meaning(self, field: str, text: str | None) -> str | None:
        """Return None for a text that neither the mapping nor the vocabulary lists."""
        return self.mapped(field, text) or known_words(field).get(word_key(text or ""))

    def mapped(self, field: str, text: str | None) -> str | None:
        return self._keys.get(field, {}).get(word_key(text or ""))

    def meaning_of_coded(self, field: str, text: str | None) -> str | None:
        """Look up a standard format's text. Its reader may add a code's meaning, in brackets."""
        parts = re.fullmatch(r"(.*?) ?\(([^()]*)\)", text or "", re.S)
        if not parts or field not in _CODED:
            return self.meaning(field, text)
        name, bracketed = parts.groups()
        ours = bracketed in CHOICES[field]
        if not (coded := bracketed if ours else known_words(field).get(word_key(bracketed))):
            return self.meaning(field, text)
        found = self.mapped(field, name) or self.meaning(field, text)
        denied = NEGATIONS.intersection(words_in(name))
        return found or self.meaning(field, name) or (None if denied else coded)


@cache
def known_words(field: str) -> dict[str, str]:
    """Return the meaning of each entry of a field, by its key. Our own words mean themselves."""
    known = {word_key(x): x for x in CHOICES.get(field, ()) if x not in _WARDS_TOO}
    for meaning, texts in ENTRIES.get(field, {}).items():
        known |= {word_key(x): meaning for x in texts_in(texts)}
    return known


def texts_in(listed: str) -> list[str]:
    return [text for x in re.split(r"[|\n]", listed) if (text := x.strip())]


def words_in(text: str) -> list[str]:
    """Split a text into its words and numbers, in lower case."""
    return re.findall(r"[^\W\d_]+|\d+", folded(text))


def named_in(text: str, entries: Mapping[str, str]) -> set[str]:
    """Return the meanings of the whole words of a name, or none if the name denies something."""
    words = set(words_in(text))
    if words & NEGATIONS:
        return set()
    return {meaning for meaning, listed in entries.items() if words.intersection(listed.split())}
