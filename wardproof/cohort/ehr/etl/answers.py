"""Give readings whose value is a word its meaning: a device, a mode, an answer of the GCS."""

from typing import NamedTuple

from wardproof.cohort.ehr.etl.questions import Question
from wardproof.cohort.ehr.reasons import Reason
from wardproof.cohort.ehr.vocabulary.gcs import gcs_answer
from wardproof.cohort.ehr.vocabulary.measures import MEASURES
from wardproof.cohort.ehr.vocabulary.words import Words
from wardproof.files.duckdb import Database
from wardproof.schemas.ehr.concepts import CATEGORICAL, VASOPRESSOR
from wardproof.schemas.ehr.events import Flag

_MEANING_COLUMNS = {
    "concept": "string",
    "wording": "string",
    "numbered": "bool",
    "detail": "string",
    "points": "double",
    "flags": "int32",
    "dropped": "string",
}


class Meaning(NamedTuple):
    """What a word adds to its reading, or why the reading is dropped."""

    detail: str | None = None
    points: float | None = None
    flags: int = 0
    dropped: Reason | None = None


def resolve_words(
    db: Database, feed: int, words: Words, *, refusing: bool
) -> list[tuple[Question, int, int]]:
    """Give each worded reading of a feed its meaning, or drop it if the word is not known.

    Return a question on each unknown word, with its first row and its count of rows.
    """
    unsettled = f"feed = {feed} AND readings.wording IS NOT NULL AND readings.dropped IS NULL"
    wordings = db.run(
        "SELECT concept::VARCHAR, wording, value IS NOT NULL, min(n), count(*) FROM readings "
        f"WHERE {unsettled} GROUP BY ALL ORDER BY ALL"
    )
    meanings = []
    unknown = []
    for concept, wording, numbered, first_row, rows in wordings:
        meaning = _meaning(concept, wording, words, numbered=numbered)
        if meaning is None:
            unknown.append((Question(concept, wording, refuses=refusing), first_row, rows))
            meaning = Meaning(dropped=Reason.NO_WORD)
        meanings.append((concept, wording, numbered, *meaning))
    db.run(f"""
        UPDATE readings SET detail = coalesce(m.detail, readings.detail::VARCHAR),
            value = coalesce(value, points), flags = readings.flags | m.flags::UINT32,
            dropped = m.dropped
        FROM {db.load(_MEANING_COLUMNS, meanings)} m
        WHERE {unsettled} AND readings.concept::VARCHAR = m.concept AND readings.wording = m.wording
            AND (value IS NOT NULL) = numbered""")
    return unknown


def _meaning(concept: str, wording: str, words: Words, *, numbered: bool) -> Meaning | None:
    """Return what a word means, or None if it is not known.

    If its row is `numbered` already, the word can only add that the patient is intubated.
    """
    if concept in CATEGORICAL:
        word = words.meaning(concept, wording)
        return Meaning(detail=word) if word else None
    if concept == VASOPRESSOR:  # a rate that the mapping explains was read as its number
        return Meaning(points=0) if words.meaning(concept, wording) == "0" else None
    answer = gcs_answer(concept, wording, words)
    flags = Flag.INTUBATED if answer and answer.intubated else 0
    if numbered:
        return Meaning(flags=flags)
    if answer is None:
        return None
    if answer.points is None:
        return Meaning(dropped=Reason.NO_VALUE)
    scale = MEASURES[concept]
    # With a tube, the verbal score may count as 0.
    lowest = scale.low - 1 if answer.intubated else scale.low
    if lowest <= answer.points <= scale.high:
        return Meaning(points=answer.points, flags=flags)
    if answer.points > 99:
        return None
    return Meaning(points=answer.points, flags=Flag.IMPLAUSIBLE)
