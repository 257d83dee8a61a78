"""Score a table of marks against a table of nodules, with no workspace and no container."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from wardproof.catalog.session import Progress
from wardproof.files.tables import luna16
from wardproof.files.tables.scan_ids import refuse_near_ids
from wardproof.metrics.assembly import assemble
from wardproof.metrics.bootstrap import MIN_EVENTS, resample
from wardproof.schemas.ct.findings import MatchingRule, Spheres
from wardproof.schemas.errors import InputError
from wardproof.tasks.nodules.metrics.detection import DetectionStatistic
from wardproof.tasks.nodules.metrics.matching import match
from wardproof.tasks.nodules.schemas.metrics import NoduleMetrics


def score_nodules(
    rule: MatchingRule,
    nodules_path: Path,
    marks_path: Path,
    progress: Progress,
    *,
    scans_path: Path | None = None,
    excluded_path: Path | None = None,
    resamples: int = 1000,
) -> NoduleMetrics:
    """Match the marks to the nodules, and return the metrics that `score-nodules` prints.

    Every listed scan counts, with or without marks. With no list, those in the two files do.
    """
    nodule_table = luna16.read_findings(nodules_path)
    mark_table = luna16.read_marks(
        marks_path, needs_scores=rule == "luna16", sized=rule == "overlap"
    )
    excluded_table = luna16.read_findings(excluded_path) if excluded_path else None
    tables = [table for table in (nodule_table, mark_table, excluded_table) if table]
    if scans_path:
        patient_by_scan = luna16.read_scans(scans_path, beside=tables)
    else:
        refuse_near_ids((table.ids for table in tables), "scan")
        nodule_scans = nodule_table.scan_ids
        mark_scans = mark_table.scan_ids
        patient_by_scan = {scan: scan for scan in (*nodule_scans, *mark_scans)}
        progress.say("With no --scans, a scan that has neither a nodule nor a mark is not counted.")
        if not patient_by_scan:
            raise InputError(f"Neither {nodules_path} nor {marks_path} has a row. Give --scans.")
        if nodule_scans and mark_scans and set(nodule_scans).isdisjoint(mark_scans):
            progress.say("Warning: no scan is in both files. Check that they spell UIDs alike.")
    scans = sorted(patient_by_scan)

    nodules = _rows_on_scans(nodule_table, scans, nodules_path, progress)
    marks = _rows_on_scans(mark_table, scans, marks_path, progress)
    for table, rows, path in (
        (nodule_table, nodules, nodules_path),
        (mark_table, marks, marks_path),
    ):
        if table.scan_ids and not len(rows):
            raise InputError(f"{path} has none of the scans in {scans_path}. Spell UIDs alike.")
    excluded = nodules.take(np.zeros(0, np.int64))
    if excluded_path and excluded_table:
        excluded = _rows_on_scans(excluded_table, scans, excluded_path, progress)
    if rule == "overlap" and mark_table.diameters is None:
        progress.say(
            f"{marks_path} has no {luna16.DIAMETER}, so a mark must lie inside its nodule, "
            "and within 10 mm of its centre."
        )
    scored = mark_table.scores is not None
    if not scored:
        progress.say(f"{marks_path} has no {luna16.SCORE}, so there is no FROC curve.")

    matching = match(rule, nodules, marks, excluded)
    patient_ids = np.array([patient_by_scan[scan] for scan in scans])
    statistic = DetectionStatistic(matching, nodules, marks, patient_ids, scored=scored)
    samples = resample(
        {0: statistic}, patient_ids, resamples=resamples, seed=0, min_events=MIN_EVENTS
    )
    return NoduleMetrics(
        rule=rule,
        scans=len(scans),
        patients=len(set(patient_by_scan.values())),
        ignored_on_unlisted_scans=len(mark_table.scan_ids) - len(marks),
        **assemble(samples[0], statistic.facts()),
    )


def _rows_on_scans(
    table: luna16.SphereTable, scans: Sequence[str], path: Path, progress: Progress
) -> Spheres:
    """Return a table's rows for these scans, and say how many others were left out."""
    rows = table.among(scans)
    left_out = len(table.scan_ids) - len(rows)
    if left_out:
        progress.say(
            f"{path}: {left_out:,} of its {len(table.scan_ids):,} rows are for other "
            "scans, and do not count."
        )
    return rows
