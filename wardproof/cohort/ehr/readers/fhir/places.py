"""Which care unit a place is, from its name and type and those of the places that hold it."""

from collections.abc import Iterator, Mapping
from typing import Any

from wardproof.cohort.ehr.readers.fhir.codes import INTENSIVE_CARE
from wardproof.cohort.ehr.readers.fhir.meanings import Concept, Meanings, codings, texts
from wardproof.cohort.ehr.readers.fhir.resources import Resources
from wardproof.schemas.ehr.mapping import NOT_ICU

_FIELD = "care_unit"
_ANY_ICU = "other ICU"
_INSIDE_A_UNIT = {"bd", "ro"}  # bed and room, as physical types
_WARD = "wa"
_MAX_DEPTH = 20
Place = Mapping[str, Any]


def location(of: str) -> str:
    """Return the SQL for what `Places` needs of a Location."""
    return (
        f"struct_pack(name := {of}.name, type := {of}.type, form := {of}.physicalType, "
        f"parent := target({of}.partOf, 'Location'))"
    )


class Places:
    def __init__(self, resources: Resources, meanings: Meanings) -> None:
        self._meanings = meanings
        table = resources.keyed(resources.latest("Location"))
        self._known: dict[str, Place] = dict(
            resources.db.run(f"SELECT key, {location('t')} FROM {table} t")
        )

    def care_unit(self, key: str | None, inside: Place, display: str | None) -> str | None:
        """Return the name of a referenced or contained place's unit, with its kind if a code says.

        A bed is in the unit that its room is part of. The nearest place with a meaning decides.
        """
        meanings = self._meanings
        chain = list(self._chain(self._known.get(key or "", inside)))
        names = [x["name"] for x in chain if x["name"]] + _in_display(display)
        if listed := meanings.listed(_FIELD, names):
            return listed
        for place in chain:
            if meanings.of_unit(place["name"]):
                return str(place["name"])
            if kind := self._kind(place):
                return f"{place['name'] or ''} ({kind})".lstrip()
        known = filter(meanings.of_unit, _in_display(display))
        units = [x["name"] for x in chain if x["name"] and not _forms(x) & _INSIDE_A_UNIT]
        return next(iter([*known, *units, *_in_display(display), *names]), None)

    def intensive(self, concepts: list[Concept | None]) -> str | None:
        """Return the kind of ICU that an Encounter's type or service names, if it names one."""
        for concept in concepts:
            unit = self._meaning(concept)
            if not unit and INTENSIVE_CARE & {x.strip().lower() for x in texts(concept)}:
                return _ANY_ICU
            if unit and unit != NOT_ICU:
                return unit
        return None

    def _meaning(self, concept: Concept | None) -> str | None:
        meanings, own = self._meanings, texts(concept)
        if listed := meanings.listed(_FIELD, own):
            return meanings.of_unit(listed)
        known = filter(None, map(meanings.of_unit, own))
        return meanings.coded(_FIELD, concept) or next(known, None)

    def _chain(self, place: Place | None) -> Iterator[Place]:
        for _ in range(_MAX_DEPTH):  # places may be part of each other
            if not place:
                return
            yield place
            if _WARD in _forms(place):
                return
            place = self._known.get(place["parent"])

    def _kind(self, place: Place) -> str | None:
        """Return what a place's types say. Of several, a particular kind of ICU comes first."""
        kinds = [self._meaning(x) for x in place["type"] or ()]
        return min(filter(None, kinds), key=lambda x: x == _ANY_ICU, default=None)


def _forms(place: Place) -> set[str]:
    return {x["code"] for x in codings(place["form"])}


def _in_display(display: str | None) -> list[str]:
    """Oracle Health writes a place as facility, building, unit, room, bed."""
    parts = (display or "").split(", ")
    return [x for x in (parts[2] if len(parts) > 2 else None, display) if x]
