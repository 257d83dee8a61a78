"""Cohorts in the PhysioNet 2019 challenge's format: a `.psv` file for each stay."""

import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from wardproof.cohort.ehr.demographics import demographics
from wardproof.files.packed import PackedColumns
from wardproof.files.sources import Say, SourceFile, read_files, say_nothing
from wardproof.files.tables.psv import PsvTables, read_tables, write_table
from wardproof.schemas.base import Bools, Texts
from wardproof.schemas.ehr.labels import LABEL_LEAD, Labels
from wardproof.schemas.ehr.stays import Stays, Timeline
from wardproof.schemas.ehr.variables import HOUR, LABEL, VARIABLES
from wardproof.schemas.errors import InputError

MAX_SITES = 50
MAX_HOUR = 100_000
_STAY_ID = re.compile(r"\w[\w.-]{0,99}")


def read_cohort(
    sources: Sequence[Path], sites: Sequence[str] = (), say: Say = say_nothing
) -> tuple[Stays, Labels | None]:
    """Return the stays in order of id, and apart from them the files' labels, if they have any.

    Without `sites`, one for each source, a stay's site is the folder that holds it. `say` is
    told which files were passed over.
    """
    if sites and len(sites) != len(sources):
        raise InputError("Give --site once for each source, in the same order, or not at all.")
    tables = read_tables(_files(sources, sites, say), VARIABLES, [LABEL])
    for file in tables.files:
        if not _STAY_ID.fullmatch(file.stem):
            raise InputError(
                f"{file.place}: the name becomes the stay's id, so it may hold only letters, "
                "digits, _ . and -. Rename the file, or remove it if it is a stray copy."
            )
    timeline = timeline_of(tables)
    for name in VARIABLES:
        if np.isinf(tables.columns.packed[name].levels).any():
            tables.refuse(np.isinf(tables.columns[name]), name, "infinite. Write NaN instead")
    labels = labels_of(tables, timeline) if tables.present[LABEL].any() else None
    order = np.argsort(timeline.stay_ids)
    rows = timeline.rows(order)
    values = PackedColumns({name: tables.columns.packed.pop(name).take(rows) for name in VARIABLES})
    timeline = timeline.take(order)
    attributes = {"site": _sites(tables.files)[order]} | demographics(timeline, values)
    return Stays(timeline, values, attributes), labels and labels.take(order)


def read_labels(source: Path, say: Say = say_nothing) -> tuple[Timeline, Labels]:
    """Return only the hours and labels. A file with no ICULOS column starts at hour 1."""
    tables = read_tables(read_files(source, ".psv", say, nearest=True), [LABEL], [HOUR])
    timeline = timeline_of(tables)
    return timeline, labels_of(tables, timeline)


def write_stays(stays: Stays) -> Iterator[tuple[str, bytes]]:
    """Yield each stay's file name and content, with no label."""
    columns = dict(stays.values)
    for stay, stay_id in enumerate(stays.timeline.stay_ids):
        rows = stays.timeline.slice(stay)
        values = np.array([column[rows] for column in columns.values()]).T
        yield f"{stay_id}.psv", write_table(list(columns), values)


def timeline_of(tables: PsvTables) -> Timeline:
    """Return the stays' hours, which must be whole and run on one by one in each file."""
    tables.refuse_repeated_names()
    if not tables.lengths.all():
        empty = tables.files[int(tables.lengths.argmin())]
        raise InputError(f"{empty.place} has a header but no rows. Remove the file.")
    ids = np.array([file.stem for file in tables.files])
    from_one = Timeline(ids, ids, np.ones(len(ids), np.int64), tables.lengths)
    if HOUR not in tables.columns:
        return from_one
    hours = tables.columns[HOUR]
    if HOUR in tables.present:
        hours = np.where(tables.present[HOUR][from_one.stay_of_row], hours, from_one.hours)
    whole = (hours == np.round(hours)) & (hours >= 0) & (hours <= MAX_HOUR)
    tables.refuse(~whole, HOUR, f"give whole hours since ICU admission, from 0 to {MAX_HOUR:,}")
    timeline = Timeline(ids, ids, hours[tables.starts].astype(np.int64), tables.lengths)
    tables.refuse(
        hours != timeline.hours,
        HOUR,
        "not one more than the row above. Sort the rows, and give each hour exactly one row",
    )
    return timeline


def labels_of(tables: PsvTables, timeline: Timeline) -> Labels:
    """Return each stay's onset of sepsis, from its hourly labels.

    Onset is the hour of the first 1, plus 6. It is unknown if that is the first row.
    """
    present = tables.present.get(LABEL, np.ones(1, bool))
    if not present.all():
        raise InputError(
            f"{tables.files[int(present.argmin())].place} has no column {LABEL}, though other "
            "files do. Label every stay, or none."
        )
    positive = binary_column(tables, LABEL)
    first = np.fmin.reduceat(np.where(positive, timeline.hours, np.nan), timeline.starts)
    tables.refuse(
        ~positive & (timeline.hours > first[timeline.stay_of_row]),
        LABEL,
        "0 after a 1. Keep the label at 1 from six hours before onset to the end of the stay",
    )
    return Labels(first + LABEL_LEAD, first > timeline.first_hours, np.full(len(timeline), ""))


def binary_column(tables: PsvTables, name: str) -> Bools:
    """Return a column of 0s and 1s as truth values, and refuse any other cell."""
    values = tables.columns[name]
    tables.refuse((values != 0) & (values != 1), name, "neither 0 nor 1. Correct the cell")
    ones: Bools = values == 1
    return ones


def _files(sources: Sequence[Path], sites: Sequence[str], say: Say) -> Iterator[SourceFile]:
    """Yield each `.psv` file, with its site, or else its path, as its `folders`."""
    for source, site in itertools.zip_longest(sources, sites):
        for file in read_files(source, ".psv", say):
            above = source.absolute().parent.name
            yield file._replace(folders=(site,) if site else (above, *file.folders))


def _sites(files: list[SourceFile]) -> Texts:
    """Name each folder by the shortest end of its path that tells it from the others."""
    folders = sorted({file.folders for file in files})
    if len(folders) > MAX_SITES:
        raise InputError(
            f"The files lie in {len(folders):,} folders, and each folder would be a site "
            f"(at most {MAX_SITES}). Name the site of each source with --site."
        )
    depths = range(1, max(map(len, folders)) + 1)
    for depth in depths:
        if len({path[-depth:] for path in folders}) == len(folders):
            break

    names = {path: "/".join(path[-depth:]) for path in folders}
    return np.array([names[file.folders] for file in files])
