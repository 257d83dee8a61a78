"""Choose, from the several ways in which a FHIR concept says a thing, the one text to hand on."""

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from wardproof.cohort.ehr.readers.fhir.codes import word_for
from wardproof.cohort.ehr.vocabulary.words import Words
from wardproof.files.duckdb import Database
from wardproof.schemas.ehr.mapping import ExportMapping

Concept = Mapping[str, Any]


def codings(concept: Concept | None) -> list[Concept]:
    return [x for x in (concept or {}).get("coding") or () if x]


def texts(concept: Concept | None) -> list[str]:
    """Return its text, its codings' displays, and those of their codes that are words.

    A number means something only in its own system.
    """
    own = codings(concept)
    codes = (x["code"] for x in own if not (x["system"] and (x["code"] or "").isdigit()))
    found = ((concept or {}).get("text"), *(x["display"] for x in own), *codes)
    return [x for x in found if x and x.strip()]


class Meanings:
    """The mapping's own words come first, then standard codes, and then our vocabulary's words."""

    def __init__(self, mapping: ExportMapping) -> None:
        self._words = Words(mapping.words)

    def of_text(self, field: str, text: str | None) -> str | None:
        return self._words.meaning(field, text) if text else None

    def of_unit(self, name: str | None) -> str | None:
        """Return the meaning of a care unit, which may have its kind after it in brackets."""
        return self._words.meaning_of_coded("care_unit", name) if name else None

    def listed(self, field: str, names: Iterable[str]) -> str | None:
        """Return the first of these names that the mapping lists."""
        return next((x for x in names if self._words.mapped(field, x)), None)

    def coded(self, field: str, concept: Concept | None) -> str | None:
        words = (word_for(field, x["system"], x["code"]) for x in codings(concept))
        return next(filter(None, words), None)

    def text(self, field: str, concept: Concept | None) -> str | None:
        """Return the text that carries a concept's meaning, or else its first, to ask about."""
        own = texts(concept)
        codes = [x["code"] for x in codings(concept) if x["code"]]
        known = (x for x in own if self.of_text(field, x))
        return (
            self.listed(field, [*own, *codes, *map(_local, codes)])
            or self.coded(field, concept)
            or next(known, None)
            or next(iter([*own, *map(_local, codes)]), None)
        )

    def of_concept(self, field: str, concept: Concept | None) -> str | None:
        return self.of_text(field, self.text(field, concept))


def _local(code: str) -> str:
    """Name a hospital's own number so that it is not taken for a standard one."""
    return f"code {code}"


def decided(
    db: Database, values: str, decide: Callable[[Any], tuple[Any, ...]], **types: str
) -> str:
    """Return a table of what `decide` makes of each distinct value of a query's one column.

    Join to it by `key`, which is `key_of` the value. `types` are Arrow's, for the other columns.
    """
    keys = db.run(f"SELECT DISTINCT {key_of('x')} FROM ({values}) v(x) WHERE x IS NOT NULL")
    return db.load({"key": "string"} | types, ((x, *decide(json.loads(x))) for (x,) in keys))


def key_of(value: str) -> str:
    return f"to_json({value})::VARCHAR"
