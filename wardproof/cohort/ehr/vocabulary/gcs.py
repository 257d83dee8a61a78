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
    """`points` is None where the chart says that there is no score."""

    points: float | None
    intubated: bool = False


def gcs_answer(scale: str, text: str, words: Words) -> Answer | None:
    """Return None if the text is not known, or contradicts itself. `scale` is GCS or a part."""
    text = (words.meaning(scale, text) or text).strip().lower()
    if text in (NOT_SCORED, IGNORE):
        return Answer(None)
    if text == INTUBATED:
        return Answer(1, True) if scale == "GCS_verbal" else Answer(None)
    if scale == "GCS" and (parts := re.search(_PARTS, text)):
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
    eye, verbal, motor = (x for x in parts.groups() if x)
    intubated = verbal.endswith("t")
    points = int(eye) + int(verbal.removesuffix("t") or 0) + int(motor)
    if not (written := re.fullmatch(r"\W*(?:gcs\W*)?(?:(\d+) ?(t?)(?:/15)?)?\W*", rest)):
        return None
    total = int(written[1] or points)
    agrees = total == points or (verbal == "t" and total == points + 1)
    return Answer(total, intubated or bool(written[2])) if agrees else None


def _word_then_number(scale: str, text: str, words: Words) -> Answer | None:
    """Read `Obeys commands (6)`."""
    found = re.fullmatch(r"(\D+)\((\d)\)", text)
    return _with_words(scale, int(found[2]), found[1], words) if found else None


def _with_words(scale: str, points: int, beside: str, words: Words) -> Answer | None:
    """Read what follows a number, as in `11T`, `4 - Spontaneous` or `4-->(E4) spontaneous`."""
    beside = beside.replace(f"({_LETTERS[scale]}{points})", "")
    said = words_in(beside)
    if not said:
        return Answer(points) if re.fullmatch(r"[\s.*)=:>-]*", beside) else None
    if (
        scale in ("GCS", "GCS_verbal")
        and words.meaning("GCS_verbal", beside.lstrip(" ->")) == INTUBATED
    ):
        return Answer(points, True)
    meaning = words.meaning(scale, " ".join(said))
    return Answer(points) if meaning == str(points) else None
