"""Find a drug's name, wherever an order or an administration keeps it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from wardproof.cohort.ehr.readers.fhir.elements import contained
from wardproof.cohort.ehr.readers.fhir.meanings import codings
from wardproof.cohort.ehr.readers.fhir.resources import Resources
from wardproof.cohort.ehr.vocabulary.drug_names import drug_mentioned, drug_named
from wardproof.schemas.ehr import concepts as c
from wardproof.schemas.ehr.mapping import ExportMapping, folded, target_of

Medication = Mapping[str, Any]
_MAX_DEPTH = 3  # of ingredients that are Medications themselves
# The columns of what `Medicines.name` returns.
NAMED = {"code": "string", "name": "string", "named": "bool", "vasopressor": "bool"}


def medication(of: str) -> str:
    """Return the SQL for what `Medicines` needs of a Medication."""
    return f"""struct_pack(code := {of}.code,
        names := list_transform(list_filter({of}.identifier, lambda x: suffix(x.system, 'name')),
            lambda x: x.value),
        parts := list_transform({of}.ingredient, lambda x: struct_pack(
            code := x.itemCodeableConcept, key := target(x.itemReference, 'Medication'),
            link := x.itemReference.reference, display := x.itemReference.display)))"""


def mention() -> str:
    """Return the SQL for all that an order or administration `t` says of its drug.

    It has the shape of an ingredient, and `inside` lists the Medications that `t` contains.
    """
    inside = contained("Medication", "{'reference': '#' || (one ->> 'id')}", "[one]")
    return f"""struct_pack(code := t.medicationCodeableConcept,
        key := target(t.medicationReference, 'Medication'),
        link := t.medicationReference.reference, display := t.medicationReference.display,
        inside := list_transform(
            list_transform(
                list_filter(t.contained, lambda x: coalesce(x ->> 'resourceType', 'Medication')
                    = 'Medication'),
                lambda one: struct_pack(link := '#' || (one ->> 'id'), own := {inside})),
            lambda m: struct_pack(link := m.link, own := {medication("m.own")})))"""


class Medicines:
    def __init__(self, resources: Resources, mapping: ExportMapping) -> None:
        self._mapping = mapping
        self._listed = {folded(x): y for x, y in mapping.codes.items()}
        db = resources.db
        table = resources.keyed(resources.latest("Medication"))
        self._known: dict[str, Medication] = dict(
            db.run(f"SELECT key, {medication('t')} FROM {table} t")
        )

    def name(
        self, mentions: Sequence[Medication | None]
    ) -> tuple[str | None, str | None, bool, bool]:
        """Return a drug's code and name, whether it has a name, and whether it is a vasopressor.

        The first mention is the row's own. Its order's is used if the row gives no name.
        """
        names: list[str] = []
        codes: list[str] = []
        for own in filter(None, mentions):
            inside = {x["link"]: x["own"] for x in own["inside"] or ()}
            names = names or list(self._names(own, inside))
            concepts = (own["code"], (self._find(own, inside) or {}).get("code"))
            codes += [x["code"] for concept in concepts for x in codings(concept) if x["code"]]
        listed = [x for x in (*codes, *names) if folded(x) in self._listed]
        code = next(iter([*listed, *codes, *names]), None)
        name = _telling(names, codes)
        target = drug_named(name or "")
        if listed:
            target = target_of(self._listed[folded(listed[0])], self._mapping.variables)
        # Some systems' codes are names. A code with a digit in it is not one.
        named = bool(name or listed or any(not re.search(r"\d", x) for x in codes))
        return code, name, named, bool(target and target.concept == c.VASOPRESSOR)

    def _find(self, item: Medication, inside: Mapping[str, Medication]) -> Medication | None:
        return inside.get(item["link"]) or self._known.get(item["key"])

    def _names(
        self, item: Medication, inside: Mapping[str, Medication], depth: int = 0
    ) -> Iterator[str]:
        """Yield the names of a drug or an ingredient, and last its ingredients' together."""
        found = self._find(item, inside) or {}
        names = [*_titles(item["code"]), *_titles(found.get("code")), *(found.get("names") or ())]
        yield from filter(None, (*names, item["display"]))
        if depth < _MAX_DEPTH:
            parts = (list(self._names(x, inside, depth + 1)) for x in found.get("parts") or ())
            if mixed := sorted(filter(None, (_telling(x, []) for x in parts))):
                yield _together(mixed, " + ")


def _titles(concept: Mapping[str, Any] | None) -> list[str | None]:
    return [(concept or {}).get("text"), *(x["display"] for x in codings(concept))]


def _telling(names: Sequence[str], codes: Sequence[str]) -> str | None:
    """Return a drug's first name, followed by another if only that one says what the drug is.

    The first stays, for it may say that this is a cream, or a local anaesthetic with epinephrine.
    """
    first = next(iter(names), None)
    if first and drug_named(first):
        return first
    others = (*names[1:], *codes)
    other = next(filter(drug_named, others), None) or next(filter(drug_mentioned, others), None)
    if not (first and other):
        return first or other
    both = _together([first, other], "; ")
    return first if drug_mentioned(first) and not drug_named(both) else both


def _together(names: Sequence[str], separator: str) -> str:
    """Join names in the order that raises a doubt about the drug, if either order does."""
    forwards, backwards = separator.join(names), separator.join(reversed(names))
    return backwards if drug_named(forwards) and not drug_named(backwards) else forwards
