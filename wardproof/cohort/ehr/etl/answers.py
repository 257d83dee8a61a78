"""Give readings whose value is a word its meaning: a device, a mode, an answer of the GCS."""

from wardproof.cohort.ehr.etl.questions import Question
from wardproof.cohort.ehr.reasons import Reason
from wardproof.cohort.ehr.vocabulary.gcs import gcs_answer
from wardproof.cohort.ehr.vocabulary.measures import MEASURES
from wardproof.cohort.ehr.vocabulary.words import Words
from wardproof.files.duckdb import Database
from wardproof.schemas.ehr.concepts import VASOPRESSOR, WORDED
from wardproof.schemas.ehr.events import Flag

_MEANINGS = {"concept": "string", "said": "string", "numbered": "bool", "detail": "string"}
_MEANINGS |= {"points": "double", "flags": "int32", "dropped": "string"}
Meaning = tuple[str | None, float | None, int, Reason | None]  # the last four of those


def look_up(
    db: Database, feed: int, words: Words, *, refusing: bool
) -> list[tuple[Question, int, int]]:
    """Settle a feed's readings. Return each unknown word, its first row and its count of rows."""
    unsettled = f"feed = {feed} AND readings.said IS NOT NULL AND readings.dropped IS NULL"
    found = db.run(
        "SELECT concept::VARCHAR, said, value IS NOT NULL, min(n), count(*) FROM readings "
        f"WHERE {unsettled} GROUP BY ALL ORDER BY ALL"
    )
    meanings, unknown = [], []
    for concept, said, numbered, first_row, rows in found:
        meaning = _meaning(concept, said, words, numbered=numbered)
        if meaning is None:
            unknown.append((Question(concept, said, refuses=refusing), first_row, rows))
        meanings.append((concept, said, numbered, *(meaning or (None, None, 0, Reason.NO_WORD))))
    db.run(f"""
        UPDATE readings SET detail = coalesce(m.detail, readings.detail::VARCHAR),
            value = coalesce(value, points), flags = readings.flags | m.flags::UINT32,
            dropped = m.dropped
        FROM {db.load(_MEANINGS, meanings)} m
        WHERE {unsettled} AND readings.concept::VARCHAR = m.concept AND readings.said = m.said
            AND (value IS NOT NULL) = numbered""")
    return unknown


def _meaning(concept: str, said: str, words: Words, *, numbered: bool) -> Meaning | None:
    """Look a word up. If its row is `numbered` already, it can only add that there is a tube."""
    if concept in WORDED:
        word = words.meaning(concept, said)
        return (word, None, 0, None) if word else None
    if concept == VASOPRESSOR:  # a rate that the mapping explains was read as its number
        return (None, 0, 0, None) if words.meaning(concept, said) == "0" else None
    answer = gcs_answer(concept, said, words)
    tube = Flag.INTUBATED if answer and answer.intubated else 0
    if numbered:
        return None, None, tube, None
    if answer is None:
        return None
    if answer.points is None:
        return None, None, 0, Reason.NO_VALUE
    scale = MEASURES[concept]
    lowest = scale.low - bool(tube)  # with a tube, the verbal score may count as 0
    if lowest <= answer.points <= scale.high:
        return None, answer.points, tube, None
    return None if answer.points > 99 else (None, answer.points, Flag.IMPLAUSIBLE, None)
