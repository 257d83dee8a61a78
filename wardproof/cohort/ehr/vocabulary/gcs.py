"""Read an answer of the Glasgow Coma Scale, as a number, a word, or a sum of its parts."""

import re
from typing import NamedTuple

from wardproof.cohort.ehr.vocabulary.entries.bedside import INTUBATED, NOT_SCORED
from wardproof.cohort.ehr.vocabulary.measures import MEASURES
from wardproof.cohort.ehr.vocabulary.words import Words, words_in
from wardproof.schemas.ehr.mapping import IGNORE

_LETTERS = {"GCS": "gcs", "GCS_eye": "e", "GCS_verbal": "v", "GCS_motor": "m"}
_PARTS = r"e ?([1-4])\W*v ?([1-5]?t|[1-5])\W*m ?([1-6])|([1-4]) ?\+ ?([1-5]?t|[1-5]) ?\+ ?([1-6])"


class Answer(NamedTuple):
    """A score of the GCS. `points` is None where the chart says that there is no score."""

    points: float | None
    intubated: bool = False


def gcs_answer(scale: str, text: str, words: Words) -> Answer | None:
    """Read a charted answer on a `scale`, which is the GCS or one of its parts.

    Return None if the text is not known, or contradicts itself.
    """
    text = (words.meaning(scale, text) or text).strip().lower()
    if text in (NOT_SCORED, IGNORE):
        return Answer(None)
    if text == INTUBATED:
        return Answer(1, intubated=True) if scale == "GCS_verbal" else Answer(None)
    parts = re.search(_PARTS, text) if scale == "GCS" else None
    if parts:
        return _total(parts, rest=text.replace(parts[0], " "))
    best = f"{MEASURES[scale].high:g}"
    numbered = re.fullmatch(
        rf"(?:{_LETTERS[scale]}\W*)?(\d+)(?:[.,]0+)?(?: ?/ ?{best})?(\D.*)?", text, re.S
    )
    if not numbered:
        return _word_then_number(scale, text, words)
    return _with_words(scale, int(numbered[1]), numbered[2] or "", words)


def _total(parts: re.Match[str], rest: str) -> Answer | None:
    """Add up E3 V4 M6, or 3+4+6. A total that is written beside them must agree."""
    eye, verbal, motor = (score for score in parts.groups() if score)
    intubated = verbal.endswith("t")
    points = int(eye) + int(verbal.removesuffix("t") or 0) + int(motor)
    written = re.fullmatch(r"\W*(?:gcs\W*)?(?:(\d+) ?(t?)(?:/15)?)?\W*", rest)
    if not written:
        return None
    total = int(written[1] or points)
    agrees = total == points or (verbal == "t" and total == points + 1)
    return Answer(total, intubated or bool(written[2])) if agrees else None


def _word_then_number(scale: str, text: str, words: Words) -> Answer | None:
    """Read `Obeys commands (6)`."""
    match = re.fullmatch(r"(\D+)\((\d)\)", text)
    return _with_words(scale, int(match[2]), match[1], words) if match else None


def _with_words(scale: str, points: int, beside: str, words: Words) -> Answer | None:
    """Read what follows a number, as in `11T`, `4 - Spontaneous` or `4-->(E4) spontaneous`."""
    beside = beside.replace(f"({_LETTERS[scale]}{points})", "")
    words_beside = words_in(beside)
    if not words_beside:
        return Answer(points) if re.fullmatch(r"[\s.*)=:>-]*", beside) else None
    says_intubated = words.meaning("GCS_verbal", beside.lstrip(" ->")) == INTUBATED
    if says_intubated and scale in ("GCS", "GCS_verbal"):
        return Answer(points, intubated=True)

    meaning = words.meaning(scale, " ".join(words_beside))
    return Answer(points) if meaning == str(points) else None
