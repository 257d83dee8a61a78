"""Build a de-identified cohort from a raw export, step by step."""

import errno
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wardproof.cohort.attributes import UNKNOWN
from wardproof.cohort.ehr.demographics import age_bands
from wardproof.cohort.ehr.etl import completion, deidentify, hourly, passed_over, quality, repeats
from wardproof.cohort.ehr.etl.code_mapping import census, code_feed
from wardproof.cohort.ehr.etl.conversions import measures_of
from wardproof.cohort.ehr.etl.deidentify import CodedStay
from wardproof.cohort.ehr.etl.ids import Ids
from wardproof.cohort.ehr.etl.questions import Questions
from wardproof.cohort.ehr.etl.rows import Readings
from wardproof.cohort.ehr.etl.stay_rows import clock_of
from wardproof.cohort.ehr.etl.stays import POOLED_AGE, read_stays
from wardproof.cohort.ehr.etl.timestamps import Clock
from wardproof.cohort.ehr.readers.base import Export
from wardproof.cohort.ehr.readers.formats import open_export
from wardproof.cohort.ehr.readers.names import shown
from wardproof.files.duckdb import Database, open_database
from wardproof.files.tables.large import streamed
from wardproof.schemas.base import Floats, Texts
from wardproof.schemas.ehr import concepts as c
from wardproof.schemas.ehr.drugs import ANTIMICROBIALS, VASOPRESSORS
from wardproof.schemas.ehr.events import DAY, Events
from wardproof.schemas.ehr.import_summary import ExportFormat, ImportSummary, Incumbent, TableCount
from wardproof.schemas.ehr.mapping import ExportMapping
from wardproof.schemas.ehr.stays import Stays
from wardproof.schemas.ehr.variables import LABS, VITALS
from wardproof.schemas.errors import InputError

LINK_COLUMNS = ("stay_id", "patient_id", "patient", "encounter", "stay", "icu_in")


@dataclass(frozen=True)
class Built:
    """`links` lead back to patients, and must never reach the workspace.

    Nor must `notes`, which quote the export for the analyst's terminal. The rest is clean.
    """

    stays: Stays
    events: Events
    signs: dict[str, Floats]  # hourly, for baselines and incumbents alone
    incumbents: dict[str, Incumbent]
    intake: ImportSummary
    links: list[dict[str, str]]
    notes: list[str]


@contextmanager
def opened(
    source: Path, format: ExportFormat, mapping: ExportMapping
) -> Iterator[tuple[Database, Export]]:
    with without_paths(), open_database() as db:
        source.stat()
        yield db, open_export(db, source, format, mapping)


@contextmanager
def without_paths() -> Iterator[None]:
    """A folder's name can be a patient's, so no error shows one."""
    try:
        yield
    except OSError as error:
        full = error.errno == errno.ENOSPC
        raise InputError(
            f"The export, or a file for it, cannot be used: {error.strerror}. "
            + ("Set TMPDIR to a folder with more room." if full else "Check the path.")
        ) from None


def build(
    source: Path,
    format: ExportFormat,
    mapping: ExportMapping,
    site: str,
    say: Callable[[str], None],
    mapping_file: Path | None = None,
) -> Built:
    words = words_of(mapping)
    questions = Questions(_drafting(format, mapping_file))
    with opened(source, format, mapping) as (db, export):
        clock = clock_of(db, export, mapping, format)
        found, stay_counts = read_stays(db, export, mapping, clock, questions)
        ids = Ids(db, found)
        readings, coded = Readings(db, mapping, clock, ids, words), []
        for number, feed in enumerate(export.feeds):
            say(f"Reading {feed.name}")
            with streamed(db):
                coded.append(list(code_feed(feed, census(db, feed), mapping)))
                readings.add(number, feed, coded[-1], questions)
        questions.refuse()
        read = [*db.files_read, *([mapping_file] if mapping_file else [])]
        unread = passed_over.files_passed_over(source, read)
        say("De-identifying")
        db.reading = "The export"
        repeats.drop_copies(db, export.feeds)
        completion.complete(db, found, ids, midnight_means_no_time=format == "omop")
        repeats.mark_corrected(db, list(mapping.variables))
        stays = deidentify.give_codes(found, completion.lengths(db, found, ids))
        window = deidentify.windows(db, stays, ids)
        fates = quality.fates(db, window)
        counts = [
            quality.table_count(feed, coded[n], [x for x in fates if x.feed == n])
            for n, feed in enumerate(export.feeds)
            if coded[n] or feed.local
        ]
        rows = deidentify.take_events(db, window)
        events = Events(rows, deidentify.admissions(stays, words), words)
    intake = _intake(format, mapping, clock, [*stay_counts, *counts], fates, stays, events)
    assumed = {**export.assumptions, **questions.counts(), **quality.nameless(export.feeds, coded)}
    oddities = intake.oddities | {text: count for text, count in assumed.items() if count}
    intake = intake.model_copy(update={"oddities": oddities, "files_passed_over": len(unread)})
    notes = [
        *passed_over.note_on(unread),
        *passed_over.unmatched_filters(export),
        *questions.notes(),
    ]
    return _hourly(stays, events, mapping, site, intake, notes)


def _drafting(format: ExportFormat, mapping_file: Path | None) -> str:
    """Return the command that drafts this export's words into a mapping. It shows no path."""
    start = (
        f"--mapping {shown(mapping_file.name, 'MAPPING')}" if mapping_file else f"--format {format}"
    )
    return f"wardproof mapping draft SOURCE {start} --out new-mapping.yaml"


def words_of(mapping: ExportMapping) -> tuple[str, ...]:
    worded = (word for own in c.WORDED.values() for word in own)
    details = (*worded, *c.CULTURES, *c.ROUTES, *c.OUTCOMES, *ANTIMICROBIALS, *VASOPRESSORS)
    own = (*c.FLUID_KINDS, *mapping.variables, *(c.SCORE + name for name in mapping.incumbents))
    return tuple(dict.fromkeys(("", *c.CONCEPTS, *details, *own)))


def _hourly(
    stays: Sequence[CodedStay],
    events: Events,
    mapping: ExportMapping,
    site: str,
    intake: ImportSummary,
    notes: list[str],
) -> Built:
    timeline = hourly.timeline_of(
        np.array([x.stay_id for x in stays]), np.array([x.patient_id for x in stays]), events
    )
    attributes = _attributes(stays, events, site)
    kept = {name: np.unique(own).tolist() for name, own in attributes.items()}
    intake = intake.model_copy(update={"attributes": kept})
    values = hourly.hourly_values(events, timeline, attributes, mapping.variables)
    incumbents = {
        name: Incumbent(
            display_name=x.display_name or name, scale=x.scale, threshold=x.threshold, holds=x.holds
        )
        for name, x in mapping.incumbents.items()
    }
    signs = hourly.bedside_signs(events, timeline) | {
        c.SCORE + name: hourly.logged_scores(events, timeline, name, model)
        for name, model in incumbents.items()
    }
    return Built(
        Stays(timeline, values, attributes),
        events,
        signs,
        incumbents,
        intake,
        list(map(_link, stays)),
        notes,
    )


def _attributes(stays: Sequence[CodedStay], events: Events, site: str) -> dict[str, Texts]:
    own = {x: np.array([y.source.attributes[x] for y in stays]) for x in stays[0].source.attributes}
    if (own["race"] == UNKNOWN).all():
        del own["race"]
    first = {"site": np.full(len(stays), site), "unit": own["unit"], "sex": own["sex"]}
    return first | {"age_band": age_bands(events.admissions["age"])} | own


def _link(stay: CodedStay) -> dict[str, str]:
    own = stay.source
    ids = (stay.stay_id, stay.patient_id, own.patient, own.encounter or "", " ".join(own.ids))
    return dict(zip(LINK_COLUMNS, (*ids, own.icu_in.reading.isoformat(" ")), strict=True))


def _intake(
    format: ExportFormat,
    mapping: ExportMapping,
    clock: Clock,
    tables: list[TableCount],
    fates: Sequence[quality.RowDisposition],
    stays: Sequence[CodedStay],
    events: Events,
) -> ImportSummary:
    measures = measures_of(mapping)
    labs = [x for x in LABS if x != "FiO2"]
    lab_values, untimed_labs = quality.result_times(events, labs)
    others, untimed = quality.result_times(events, (*VITALS, "FiO2", *mapping.variables))
    odd = quality.oddities(fates) | {
        "Stays with no discharge time, ended at their last measurement": sum(
            not x.source.icu_out for x in stays
        ),
        "Stays that begin at midnight exactly, which may be only a date": sum(
            not x.source.icu_in.local % DAY for x in stays
        ),
        "Stays ended at death, before their bed was released": int(
            np.sum(events.lived < events.admissions["length"])
        ),
        "Stays that begin after the patient's recorded death, which was not applied": sum(
            bool(x.source.death and x.source.death.or_days_end.latest < x.source.icu_in.instant)
            for x in stays
        ),
        "Stays with no age": sum(x.source.age is None for x in stays),
        "Stays at an age over 89, given as 100": sum(x.source.age == POOLED_AGE for x in stays),
    }
    return ImportSummary(
        format=format,
        clock="as written" if clock.as_written else "time zone" if clock.local_zone else "offsets",
        values=lab_values + others,
        no_result_time=untimed_labs + untimed,
        lab_values=lab_values,
        labs_with_no_result_time=untimed_labs,
        tables=tables,
        variables=quality.variable_quality(
            fates, {x: measures[x] for x in events.words if x in measures}
        ),
        events=quality.other_events(fates, measures),
        oddities={text: count for text, count in odd.items() if count},
        added_variables=list(mapping.variables),
        hours_kept_before=c.HOURS_BEFORE_ICU,
        antimicrobials_left_out=quality.antimicrobials_left_out(fates),
    )
