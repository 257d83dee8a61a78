"""The one step at which true times and ids end: readings become events of randomly coded stays.

Nothing leaves it but numbers, offsets from ICU admission, and words of our own.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from math import nan
from typing import IO

import numpy as np
import pyarrow.parquet as pq

from wardproof.cohort.codes import SYNTHETIC, all_synthetic, random_codes
from wardproof.cohort.ehr.etl.ids import Ids
from wardproof.cohort.ehr.etl.stay_rows import Moment
from wardproof.cohort.ehr.etl.stays import SourceStay
from wardproof.files.duckdb import Database, literal, literals
from wardproof.schemas.ehr import concepts as c
from wardproof.schemas.ehr.events import ADMISSION, DAY, EVENT, HOUR, Flag, Rows

DAYS_BEFORE = 4  # label inputs are kept from so long before the hospital admission
DAYS_AFTER = 7  # and, where its end is not known, to so long after the ICU stay
_LONGEST_ADMISSION = 1000 * DAY
_STAYS = {"i": "int32", "patient": "int32", "encounter": "int32", "key": "int32", "day": "int32"}
_STAYS |= dict.fromkeys(("start", "length", "earliest", "latest"), "double")
_OWN = "coalesce(list_contains(s.keys, r.stay), false)"
_IN_USE = f"""CASE
    WHEN concept = '{c.ESRD}' THEN r.encounter = s.encounter OR s.encounter IS NULL
        OR flags & {Flag.OTHER_ADMISSION} = 0
    WHEN concept IN {literals(c.LABEL_INPUTS)}
        THEN coalesce(ended, "at") >= earliest AND "at" <= latest
    WHEN concept = '{c.FLUID}' THEN coalesce(ended, "at") > start AND "at" <= start + length
    WHEN concept = 'HR' AND "at" BETWEEN if({_OWN}, earliest, start)
        AND if({_OWN}, latest, start + length) THEN true
    ELSE available > start AND available <= start + length END"""
_FOR_READERS = f"""concept IN {literals(c.FOR_READERS)}
    AND "at" BETWEEN start - {c.HOURS_BEFORE_ICU * HOUR} AND start + length"""


@dataclass(frozen=True)
class Windows:
    """Each is the end of a join that gives a reading `r` the stays `s` that it belongs to."""

    stays: str

    @property
    def in_use(self) -> str:
        """For vendors, labels and baselines."""
        return f"{self.stays} s ON r.patient = s.patient AND {_IN_USE}"

    @property
    def kept(self) -> str:
        """For those, or for readers."""
        return f"{self.stays} s ON r.patient = s.patient AND ({_IN_USE} OR {_FOR_READERS})"


@dataclass(frozen=True)
class CodedStay:
    stay_id: str
    patient_id: str
    source: SourceStay
    length: float


def give_codes(stays: Sequence[SourceStay], lengths: Sequence[float]) -> list[CodedStay]:
    """Return the stays in order of their new codes, so that their order says nothing either."""
    patients = list(dict.fromkeys(x.patient for x in stays))
    mark = SYNTHETIC * all_synthetic(patients)
    codes = dict(zip(patients, random_codes(f"{mark}p", len(patients)), strict=True))
    own = zip(random_codes(f"{mark}s", len(stays)), stays, lengths, strict=True)
    return sorted(
        (CodedStay(x, codes[y.patient], y, n) for x, y, n in own), key=lambda x: x.stay_id
    )


def admissions(stays: Sequence[CodedStay], words: Sequence[str]) -> Rows:
    def row(stay: CodedStay) -> tuple[float, ...]:
        own, start = stay.source, stay.source.icu_in
        began, ended, outcome = _admission(stay)
        if outcome in c.CUT_SHORT:
            ended = ended or own.icu_out
        # Hours from a bare date would tell a vendor the time of day.
        since = began.instant - start.instant if began and began.timed else nan
        return (
            stay.length,
            -start.local % HOUR,
            nan if own.age is None else own.age,
            since,
            began.day - start.day if began else nan,
            *((ended.latest - start.instant, ended.day - start.day) if ended else (nan, nan)),
            words.index(outcome),
        )

    return np.array([row(stay) for stay in stays], ADMISSION)


def _admission(stay: CodedStay) -> tuple[Moment | None, Moment | None, str]:
    """Return the hospital admission's start, end and outcome. A later death is not kept.

    A time years away is a stand-in, such as 1900-01-01, and its offset would give the date away.
    """
    own, start = stay.source, stay.source.icu_in.instant
    began, out, death = (
        x if x and abs(x.instant - start) < _LONGEST_ADMISSION else None
        for x in (own.hospital_in, own.hospital_out, own.death)
    )
    by = out.latest if out else start + stay.length + DAYS_AFTER * DAY * (own.outcome == "unknown")
    if death and death.latest >= start and (death.instant <= by or own.outcome == "died"):
        return began, _time_of_death(death, out), "died"
    if out and own.outcome == "died":
        return began, out.or_days_end, "died"
    return began, out, own.outcome


def _time_of_death(death: Moment, discharge: Moment | None) -> Moment:
    """Return the death, or an earlier discharge if the death is a bare date, or days later."""
    death = death.or_days_end
    if not discharge or (death.timed and death.instant - discharge.instant < DAY):
        return death
    return min(death, discharge.or_days_end, key=lambda x: x.latest)


def windows(db: Database, stays: Sequence[CodedStay], ids: Ids) -> Windows:
    """Work out the span of time for which each stay keeps readings."""
    holders = Counter(own for stay in stays for own in stay.source.ids)
    rows = []
    for n, stay in enumerate(stays):
        own, start = stay.source, stay.source.icu_in.instant
        began, ended, _ = _admission(stay)
        end = start + stay.length
        earliest = min(start, began.instant if began else start) - DAYS_BEFORE * DAY
        latest = max(end, ended.latest) + 2 * DAY if ended else end + DAYS_AFTER * DAY
        encounter = ids.keys["encounter"].get(own.encounter or "")
        for key in [ids.keys["stay"][x] for x in own.ids if holders[x] == 1] or [-1]:
            place = (n, ids.patients[own.patient], encounter, key, own.icu_in.day)
            rows.append((*place, start, stay.length, earliest, latest))
    table = db.keep(
        f"SELECT * EXCLUDE (key), list(key) FILTER (key >= 0) AS keys FROM {db.load(_STAYS, rows)} "
        "GROUP BY ALL"
    )
    return Windows(table)


def take_events(db: Database, window: Windows) -> Rows:
    """Return the events. They wait in an encrypted file while the database is closed."""
    path = db.fresh_file()
    _write_events(db, window, path)
    db.close()
    return _read_events(db.spills.open(path, "rb"))


def _write_events(db: Database, window: Windows, path: str) -> None:
    def day(local: str) -> str:
        dated = f"concept IN {literals(c.DATED)}"
        return (
            f"if({dated}, least(floor({local} / {DAY}) - s.day, floor((latest - start) / {DAY}) + "
            "1), 0)::INT2"
        )

    # The first two are worked out for each stay. The third would give the date away.
    cleared = Flag.OTHER_STAY | Flag.OTHER_ADMISSION | Flag.CLOCK_CHANGE
    timeless = f"concept = '{c.ESRD}'"
    # A fluid is cut to the ICU stay, and its volume with it.
    fluid = f"concept = '{c.FLUID}'"
    first, last = f"if({fluid}, start, earliest)", f"if({fluid}, start + length, latest)"
    inside = (
        f'round(value * (least(r.ended, {last}) - greatest("at", {first})) / (r.ended - "at"), 3)'
    )
    db.run(f"""
        COPY (
            SELECT i AS stay, enum_code(concept) AS concept, enum_code(detail) AS detail,
                enum_code(route) AS route,
                (flags & ~{cleared}) + if({_OWN}, {Flag.OWN_STAY}, 0)
                    + if({_OWN} OR keys IS NULL, 0, flags & {Flag.OTHER_STAY})
                    + if({_IN_USE}, 0, {Flag.READERS_ONLY})
                    + if(r.encounter = s.encounter OR s.encounter IS NULL, 0,
                        flags & {Flag.OTHER_ADMISSION}) AS flags,
                coalesce(if({fluid} AND r.ended > "at", {inside}, value), 'NaN') AS value,
                if({timeless}, 0, greatest("at", {first}) - start) AS occurred,
                if({timeless}, 0, greatest(least(available, {last}), {first}) - start)
                    AS available,
                if({timeless}, 0, least(coalesce(ended, "at"), {last}) - start) AS ended,
                {day("greatest(local, earliest)")} AS day,
                {day("coalesce(local_end, local)")} AS last_day,
                if(concept IN ('FiO2', 'PaO2'), coalesce(specimen, 0), 0) AS specimen
            FROM readings r JOIN {window.kept} WHERE dropped IS NULL
            ORDER BY 1, 2, 7, 6, 3, 4, 8, 9, 5
        ) TO {literal(path)} (FORMAT parquet, COMPRESSION snappy, USE_TMP_FILE false)""")


def _read_events(data: IO[bytes]) -> Rows:
    file, done = pq.ParquetFile(data), 0
    rows = np.empty(file.metadata.num_rows, EVENT)
    for batch in file.iter_batches(use_threads=False):
        for name in batch.schema.names:
            rows[name][done : done + len(batch)] = batch[name].to_numpy()
        done += len(batch)
    # A sample's number was a hash of its id. It becomes the place of its first event.
    sampled = np.flatnonzero(rows["specimen"])
    samples = rows["stay"][sampled].astype(np.int64) * 2**32 + rows["specimen"][sampled]
    _, first, which = np.unique(samples, return_index=True, return_inverse=True)
    rows["specimen"][sampled] = first[which] + 1
    return rows
