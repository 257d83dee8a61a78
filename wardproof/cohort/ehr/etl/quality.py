"""Account for every row of the export."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from wardproof.cohort.ehr.etl.code_mapping import Coded
from wardproof.cohort.ehr.etl.deidentify import Windows
from wardproof.cohort.ehr.etl.hourly import visible
from wardproof.cohort.ehr.readers.base import Feed
from wardproof.cohort.ehr.reasons import Reason
from wardproof.cohort.ehr.vocabulary.measures import Measure
from wardproof.files.duckdb import Database
from wardproof.schemas.ehr.concepts import ANTIMICROBIAL, VASOPRESSOR
from wardproof.schemas.ehr.events import Events, Flag, flagged
from wardproof.schemas.ehr.import_summary import MIN_CELL_PATIENTS, TableCount, VariableQuality
from wardproof.schemas.errors import InputError

_CODES_SHOWN = 5
_ODDITIES = {
    Flag.OTHER_SCALE: "Temperatures charted on the other scale, and converted",
    Flag.DATE_ONLY: "Events with a date but no time, which vendors see at that day's end",
    Flag.ENDS_FIRST: "Orders or infusions that end before they start, taken as one moment",
    Flag.CLOCK_CHANGE: "Times in an hour that the clocks skip or repeat, taken as the later",
    Flag.NO_END: "Orders with no end, taken as one moment",
    Flag.NO_ROUTE: "Antimicrobials with no known route, which only the mimic definition counts",
    Flag.NO_KIND: "Cultures of no known kind, and so not blood cultures",
    Flag.REPLACED: "Results that were later corrected, which vendors see until then",
    Flag.NO_RATE: "Vasopressors with no rate for each kg, which score as a low dose",
}
_MOSTLY_BOLUSES = (
    "Vasopressor rows that were left out as no infusion. They outnumber the infusions, so check "
    "their unit and route"
)


class RowDisposition(NamedTuple):
    """How many readings of one sort were kept, or dropped for one reason."""

    feed: int
    concept: str
    flags: int
    second: bool  # the second reading of a row that gave two
    dropped: str | None
    readings: int


def fates(db: Database, window: Windows) -> list[RowDisposition]:
    sort, read = "SELECT feed, concept, flags, part > 1", "(FROM readings WHERE dropped IS NULL) r"
    unused = f"(SELECT r.* FROM {read} ANTI JOIN {window.in_use}) r"
    found = db.run(f"""
        {sort}, dropped::VARCHAR, count(*) FROM readings WHERE dropped IS NOT NULL GROUP BY ALL
        UNION ALL {sort}, NULL, count(*) FROM {read} SEMI JOIN {window.in_use} GROUP BY ALL
        UNION ALL SELECT feed, concept, flags | {Flag.READERS_ONLY}, part > 1, NULL, count(*)
            FROM {unused} SEMI JOIN {window.kept} GROUP BY ALL
        UNION ALL {sort}, '{Reason.OUTSIDE}', count(*)
            FROM {read} ANTI JOIN {window.kept} GROUP BY ALL
        """)
    return [RowDisposition(*row) for row in found]


def table_count(feed: Feed, coded: Sequence[Coded], own: Sequence[RowDisposition]) -> TableCount:
    """The rows were counted in one pass and read in another, so the two must agree."""
    outcomes, unmapped, patients = Counter[str | None](), Counter[str](), Counter[str]()
    for fate in own:
        outcomes[fate.dropped] += 0 if fate.second else fate.readings
    for kind in (x.kind for x in coded if not x.target):
        outcomes[kind.dropped or Reason.UNMAPPED.value] += kind.rows
        if not kind.dropped:
            code = kind.standard.removeprefix("mimic:") if "//" in kind.code else kind.code
            unmapped[code or kind.code] += kind.rows
            patients[code] = max(patients[code], kind.patients)
    rows = sum(x.kind.rows for x in coded)
    if rows != outcomes.total():
        raise InputError(f"{feed.table.place} changed while it was read. Repeat the import.")
    # A code could be free text or an id, unless it is a short number that many patients share.
    safe = [
        (code, count)
        for code, count in unmapped.most_common()
        if re.fullmatch(r"\d{1,6}(-\d)?", code) and patients[code] >= MIN_CELL_PATIENTS
    ]
    return TableCount(
        name=feed.name,
        rows=rows,
        kept=outcomes[None],
        dropped={
            x: n for x, n in sorted(outcomes.items(), key=lambda x: (-x[1], x[0] or "")) if x and n
        },
        unmapped_codes=len(unmapped),
        commonest_unmapped={} if feed.holds == "diagnoses" else dict(safe[:_CODES_SHOWN]),
        unread_columns=feed.table.unread,
    )


def variable_quality(
    all_fates: Sequence[RowDisposition], measures: Mapping[str, Measure]
) -> dict[str, VariableQuality]:
    """A value that was dropped as impossible counts too, among the implausible.

    One that is kept only for readers does not, for no figure rests on it.
    """
    in_use = [x for x in all_fates if not x.flags & Flag.READERS_ONLY]
    counted = (None, Reason.NO_SCALE, Reason.HUGE)
    found = {}
    for name, measure in measures.items():
        if own := [x for x in in_use if x.concept == name and x.dropped in counted]:
            found[name] = VariableQuality(
                unit=measure.unit,
                values=sum(x.readings for x in own),
                implausible=sum(x.readings for x in own if x.dropped or x.flags & Flag.IMPLAUSIBLE),
                censored=_with(own, Flag.CENSORED),
                converted=_with(own, Flag.CONVERTED),
                no_unit=_with(own, Flag.NO_UNIT),
                no_result_time=_with(own, Flag.NO_RESULT_TIME),
            )
    return found


def other_events(
    all_fates: Sequence[RowDisposition], measures: Mapping[str, Measure]
) -> dict[str, int]:
    counts = Counter[str]()
    for fate in all_fates:
        if not fate.dropped and fate.concept not in measures:
            counts[fate.concept] += fate.readings
    return dict(sorted(counts.items()))


def oddities(all_fates: Sequence[RowDisposition]) -> dict[str, int]:
    kept = [x for x in all_fates if not x.dropped and not x.flags & Flag.READERS_ONLY]
    pressors = [x for x in all_fates if x.concept == VASOPRESSOR]
    boluses = sum(x.readings for x in pressors if x.dropped == Reason.NO_INFUSION)
    infusions = sum(x.readings for x in pressors if not x.dropped)
    found = {text: _with(kept, flag) for flag, text in _ODDITIES.items()}
    return found | {_MOSTLY_BOLUSES: boluses if boluses > infusions else 0}


def antimicrobials_left_out(all_fates: Sequence[RowDisposition]) -> int:
    """Count the rows that name an antimicrobial, but say that it was not given in hospital."""
    reasons = (Reason.WITHDRAWN, Reason.CANCELLED, Reason.NOT_IN_HOSPITAL)
    return sum(x.readings for x in all_fates if x.concept == ANTIMICROBIAL and x.dropped in reasons)


def result_times(events: Events, names: Sequence[str]) -> tuple[int, int]:
    """Count the values that went into these variables, and those of them with no result time."""
    values = untimed = 0
    for rows in map(events.of, names):
        seen = visible(events, rows)
        values += int(seen.sum())
        untimed += int(np.sum(seen & flagged(rows, Flag.NO_RESULT_TIME)))
    return values, untimed


def _with(own: Sequence[RowDisposition], flag: Flag) -> int:
    return sum(x.readings for x in own if x.flags & flag)


def nameless(feeds: Sequence[Feed], coded: Sequence[Sequence[Coded]]) -> dict[str, int]:
    """Count the rows of drugs in the mapping's tables that have no name and no code."""
    rows = sum(
        x.kind.rows
        for feed, own in zip(feeds, coded, strict=True)
        if feed.local and feed.holds in ("drugs", "drug_orders")
        for x in own
        if not (x.kind.code or x.kind.name or x.kind.dropped)
    )
    return {"Rows of drugs with no name, any of which could be an antimicrobial": rows}
