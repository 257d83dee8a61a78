"""The words that wardproof knows: for each field, each meaning and the texts that have it.

An entry is a whole text. It is listed only if it means the same in every hospital, so there are
no bare numbers, no `Y` or `N`, and no `NICU`. Texts are separated by `|` or a new line.
"""

from wardproof.cohort.ehr.vocabulary.entries import bedside, cultures, drugs, stays

ENTRIES: dict[str, dict[str, str]] = (
    bedside.ENTRIES | cultures.ENTRIES | drugs.ENTRIES | stays.ENTRIES
)
