"""Read Patients: which records are of one person, and what is known of each person."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from wardproof.cohort.ehr.readers.base import StayFeed, make_stay_feed
from wardproof.cohort.ehr.readers.fhir.meanings import Meanings, key_of, lookup_table
from wardproof.cohort.ehr.readers.fhir.resources import Resources
from wardproof.cohort.ehr.reasons import Reason

_HISPANIC = "Hispanic or Latino"


class People(NamedTuple):
    """The export's patients, with the records of one person merged.

    `table` gives the `person` of each `key`, and whether their every record is `gone`.
    """

    table: str
    facts: StayFeed


def read_people(resources: Resources, meanings: Meanings) -> People:
    """Read the Patients, and merge the records that links show to be of one person."""
    db = resources.db
    records = db.materialise(f"FROM {resources.latest('Patient')}")
    keys = resources.by_reference_key(f"(SELECT id, identifier, birthDate FROM {records})")
    survivors = _survivors(resources, records, keys)
    merged = db.load({"id": "string", "survivor": "string"}, survivors.items())
    resources.assumptions["Patient records joined to another record of the same person"] += sum(
        record != survivor for record, survivor in survivors.items()
    )
    # A record that is only linked to, or only deleted, can still be a row's subject.
    table = db.materialise(f"""
        WITH deleted AS (SELECT id FROM {resources.deletions} WHERE kind = 'Patient'),
        standing AS (SELECT id FROM {records} WHERE drop_reason IS NULL),
        named AS (SELECT key, id FROM {keys} UNION SELECT id, id FROM {merged}
            UNION SELECT id, id FROM deleted)
        SELECT key, coalesce(survivor, id) AS person,
            person IN (FROM deleted) AND person NOT IN (FROM standing WHERE id IS NOT NULL) AS gone
        FROM named LEFT JOIN {merged} USING (id)""")
    return People(table, _facts(resources, meanings, records, merged))


def _survivors(resources: Resources, records: str, keys: str) -> dict[str, str]:
    """Return, for each linked record, the one that stands for its person.

    A record that was not replaced is the same person only if their birth dates agree, for some
    systems link a mother to her baby in this way.
    """
    links = resources.db.run(f"""
        SELECT t.id, coalesce(k.id, target(link.other, 'Patient')) AS other, link.type
        FROM (SELECT id, birthDate, unnest(link) AS link FROM {records}) t
        LEFT JOIN {keys} k ON k.key = target(link.other, 'Patient')
        WHERE t.id <> other AND (link.type IN ('replaced-by', 'replaces')
            OR link.type IN ('refer', 'seealso') AND t.birthDate = k.birthDate)""")
    if not links:
        return {}
    replaced = {
        other if kind == "replaces" else record
        for record, other, kind in links
        if kind != "seealso"
    }
    rows = resources.db.run(f"SELECT id, drop_reason IS NOT NULL, active = 'false' FROM {records}")
    states = {record: (deleted, bool(inactive)) for record, deleted, inactive in rows}

    def rank(record: str) -> tuple[bool, bool, bool, bool, str]:
        """Return a key that sorts the best record to survive first."""
        deleted, inactive = states.get(record, (False, False))
        return deleted, record in replaced, record not in states, inactive, record

    survivors: dict[str, str] = {}
    for group in _connected_groups((record, other) for record, other, _ in links):
        survivors |= dict.fromkeys(group, min(group, key=rank))
    return survivors


def _connected_groups(pairs: Iterable[tuple[str, str]]) -> Iterable[set[str]]:
    """Yield each set of records that links connect, in either direction."""
    neighbours = defaultdict(set)
    for one, other in pairs:
        neighbours[one].add(other)
        neighbours[other].add(one)
    while neighbours:
        group = set()
        waiting = [next(iter(neighbours))]
        while waiting:
            record = waiting.pop()
            group.add(record)
            waiting += neighbours.pop(record, ())
        yield group


def _facts(resources: Resources, meanings: Meanings, records: str, merged: str) -> StayFeed:
    """Return each person's sex, birth, death and race.

    What the surviving record lacks comes from the others of the same person.
    """
    db = resources.db
    extension = "list_filter(extension, lambda item: suffix(item.url, 'us-core-{}'))[1].extension"
    race = extension.format("race")
    ethnicity = extension.format("ethnicity")
    origin = f"struct_pack(race := {race}, ethnicity := {ethnicity})"
    races = lookup_table(
        db,
        f"SELECT {origin} FROM {records}",
        lambda extensions: (_race(meanings, **extensions),),
        race="string",
    )
    fact_sql = {
        "sex": "if(gender IN ('other', 'unknown'), NULL, gender)",
        "born": "birthDate",
        "death": "whole_date(deceasedDateTime)",
        "race": "nullif(race, 'unknown')",
    }
    firsts = ", ".join(
        f"arg_min({value}, (id <> person, n)) AS {name}" for name, value in fact_sql.items()
    )
    people = db.materialise(f"""
        SELECT person, arg_min(n, (id <> person, n)) AS n, {firsts} FROM (
            SELECT *, coalesce(survivor, id) AS person FROM {records} LEFT JOIN {merged} USING (id)
            LEFT JOIN {races} ON key = {key_of(origin)})
        GROUP BY person HAVING bool_or(drop_reason IS NULL)""")
    resources.count_assumption(
        "Birth dates with no day, taken as the first of their month or year",
        f"{people} WHERE strlen(born) < 10",
    )
    resources.count_assumption(
        "Patients who were deleted from the record system, and are left out",
        f"{records} WHERE drop_reason = '{Reason.DELETED}' AND id NOT IN (SELECT id FROM {merged})",
    )
    return make_stay_feed(
        db,
        replace(resources["Patient"], view=people),
        "",
        "Patient",
        patient="person",
        sex="sex",
        birth_date="(born || '-01-01')[:10]",
        death="death",
        race="race",
    )


def _race(
    meanings: Meanings,
    race: Sequence[Mapping[str, Any]] | None,
    ethnicity: Sequence[Mapping[str, Any]] | None,
) -> str | None:
    """Read US Core's two extensions. Hispanic ethnicity comes first, and two races are `other`."""

    def answers(parts: Sequence[Mapping[str, Any]] | None) -> list[str]:
        """Return the texts of the most standard kind of part that has any."""
        for url in ("ombCategory", "detailed", "text"):
            concepts = (
                {"text": part["valueString"], "coding": [part["valueCoding"]]}
                for part in parts or ()
                if part and part["url"] == url
            )
            texts = [meanings.best_text("race", concept) for concept in concepts]
            if any(texts):
                return [text for text in texts if text]
        return []

    if any(meanings.of_text("race", text) == _HISPANIC for text in answers(ethnicity)):
        return _HISPANIC
    stated = {meanings.of_text("race", text) or text: text for text in answers(race)}
    stated.pop("unknown", None)
    return "other" if len(stated) > 1 else next(iter(stated.values()), None)
