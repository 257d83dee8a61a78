"""Find a drug's name, wherever an order or an administration keeps it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from wardproof.cohort.ehr.readers.fhir.elements import contained
from wardproof.cohort.ehr.readers.fhir.meanings import codings
from wardproof.cohort.ehr.readers.fhir.resources import Resources
from wardproof.cohort.ehr.vocabulary.drug_names import drug_mentioned, drug_named
from wardproof.schemas.ehr.concepts import VASOPRESSOR
from wardproof.schemas.ehr.mapping import ExportMapping, normalise_code, target_of

Medication = Mapping[str, Any]
_MAX_DEPTH = 3  # of ingredients that are Medications themselves
# The columns of what `Medicines.name` returns.
NAME_COLUMNS = {"code": "string", "name": "string", "named": "bool", "vasopressor": "bool"}


def _medication_sql(alias: str) -> str:
    """Return the SQL for what `Medicines` needs of a Medication."""
    return f"""struct_pack(code := {alias}.code,
        names := list_transform(
            list_filter({alias}.identifier, lambda item: suffix(item.system, 'name')),
            lambda item: item.value),
        parts := list_transform({alias}.ingredient, lambda item: struct_pack(
            code := item.itemCodeableConcept, key := target(item.itemReference, 'Medication'),
            link := item.itemReference.reference, display := item.itemReference.display)))"""


def mention_sql() -> str:
    """Return the SQL for all that an order or administration `t` says of its drug.

    It has the shape of an ingredient, and `inside` lists the Medications that `t` contains.
    """
    inside = contained("Medication", "{'reference': '#' || (one ->> 'id')}", "[one]")
    return f"""struct_pack(code := t.medicationCodeableConcept,
        key := target(t.medicationReference, 'Medication'),
        link := t.medicationReference.reference, display := t.medicationReference.display,
        inside := list_transform(
            list_transform(
                list_filter(t.contained,
                    lambda item: coalesce(item ->> 'resourceType', 'Medication') = 'Medication'),
                lambda one: struct_pack(link := '#' || (one ->> 'id'), medication := {inside})),
            lambda parsed: struct_pack(
                link := parsed.link, medication := {_medication_sql("parsed.medication")})))"""


class Medicines:
    """Names drugs, from the export's Medications and the mapping's codes."""

    def __init__(self, resources: Resources, mapping: ExportMapping) -> None:
        self._mapping = mapping
        self._listed = {normalise_code(code): meaning for code, meaning in mapping.codes.items()}
        db = resources.db
        table = resources.by_reference_key(resources.latest("Medication"))
        self._known: dict[str, Medication] = dict(
            db.run(f"SELECT key, {_medication_sql('t')} FROM {table} t")
        )

    def name(
        self, mentions: Sequence[Medication | None]
    ) -> tuple[str | None, str | None, bool, bool]:
        """Return a drug's code and name, whether it has a name, and whether it is a vasopressor.

        The first mention is the row's own. Its order's is used if the row gives no name.
        """
        names: list[str] = []
        codes: list[str] = []
        for mention in filter(None, mentions):
            inside = {item["link"]: item["medication"] for item in mention["inside"] or ()}
            names = names or list(self._names(mention, inside))
            medication = self._resolve(mention, inside) or {}
            for concept in (mention["code"], medication.get("code")):
                codes += [coding["code"] for coding in codings(concept) if coding["code"]]
        listed = [text for text in (*codes, *names) if normalise_code(text) in self._listed]
        code = next(iter([*listed, *codes, *names]), None)
        name = _informative_name(names, codes)
        target = drug_named(name or "")
        if listed:
            target = target_of(self._listed[normalise_code(listed[0])], self._mapping.variables)
        # Some systems' codes are names. A code with a digit in it is not one.
        named = bool(name or listed or any(not re.search(r"\d", text) for text in codes))
        return code, name, named, bool(target and target.concept == VASOPRESSOR)

    def _resolve(self, item: Medication, inside: Mapping[str, Medication]) -> Medication | None:
        """Return the Medication that a drug or an ingredient refers to, contained or not."""
        return inside.get(item["link"]) or self._known.get(item["key"])

    def _names(
        self, item: Medication, inside: Mapping[str, Medication], depth: int = 0
    ) -> Iterator[str]:
        """Yield the names of a drug or an ingredient, and last its ingredients' together."""
        medication = self._resolve(item, inside) or {}
        names = [
            *_titles(item["code"]),
            *_titles(medication.get("code")),
            *(medication.get("names") or ()),
            item["display"],
        ]
        yield from filter(None, names)
        if depth >= _MAX_DEPTH:
            return
        ingredient_names = []
        for ingredient in medication.get("parts") or ():
            if name := _informative_name(list(self._names(ingredient, inside, depth + 1)), []):
                ingredient_names.append(name)
        if ingredient_names:
            yield _join_names(sorted(ingredient_names), " + ")


def _titles(concept: Mapping[str, Any] | None) -> list[str | None]:
    return [(concept or {}).get("text"), *(coding["display"] for coding in codings(concept))]


def _informative_name(names: Sequence[str], codes: Sequence[str]) -> str | None:
    """Return a drug's first name, followed by another if only that one says what the drug is.

    The first is kept, as it may say that this is a cream, or a local anaesthetic with epinephrine.
    """
    first = next(iter(names), None)
    if first and drug_named(first):
        return first
    others = (*names[1:], *codes)
    other = next(filter(drug_named, others), None) or next(filter(drug_mentioned, others), None)
    if not (first and other):
        return first or other
    both = _join_names([first, other], "; ")
    return first if drug_mentioned(first) and not drug_named(both) else both


def _join_names(names: Sequence[str], separator: str) -> str:
    """Join names in the order that raises a doubt about the drug, if either order does."""
    forwards = separator.join(names)
    backwards = separator.join(reversed(names))
    return backwards if drug_named(forwards) and not drug_named(backwards) else forwards
