"""`score-nodules`: tables of nodules and marks, with no workspace and no container."""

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
    """Every listed scan counts, with or without marks. With no list, those in the two files do."""
    truth = luna16.read_findings(nodules_path)
    given = luna16.read_marks(marks_path, needs_scores=rule == "luna16", sized=rule == "overlap")
    set_aside = luna16.read_findings(excluded_path) if excluded_path else None
    tables = [x for x in (truth, given, set_aside) if x]
    if scans_path:
        patients = luna16.read_scans(scans_path, beside=tables)
    else:
        refuse_near_ids((x.ids for x in tables), "scan")
        patients = {x: x for x in (*truth.scan_ids, *given.scan_ids)}
        progress.say("With no --scans, a scan that has neither a nodule nor a mark is not counted.")
        if not patients:
            raise InputError(f"Neither {nodules_path} nor {marks_path} has a row. Give --scans.")
        if truth.scan_ids and given.scan_ids and set(truth.scan_ids).isdisjoint(given.scan_ids):
            progress.say("Warning: no scan is in both files. Check that they spell UIDs alike.")
    scans = sorted(patients)

    def listed(table: luna16.SphereTable, path: Path) -> Spheres:
        own = table.among(scans)
        if left_out := len(table.scan_ids) - len(own):
            progress.say(
                f"{path}: {left_out:,} of its {len(table.scan_ids):,} rows are for other "
                "scans, and do not count."
            )
        return own

    nodules, marks = listed(truth, nodules_path), listed(given, marks_path)
    for table, own, path in ((truth, nodules, nodules_path), (given, marks, marks_path)):
        if table.scan_ids and not len(own):
            raise InputError(f"{path} has none of the scans in {scans_path}. Spell UIDs alike.")
    excluded = nodules.take(np.zeros(0, np.int64))
    if excluded_path and set_aside:
        excluded = listed(set_aside, excluded_path)
    if rule == "overlap" and given.diameters is None:
        progress.say(
            f"{marks_path} has no {luna16.DIAMETER}, so a mark must lie inside its nodule, "
            "and within 10 mm of its centre."
        )
    if given.scores is None:
        progress.say(f"{marks_path} has no {luna16.SCORE}, so there is no FROC curve.")
    matching = match(rule, nodules, marks, excluded)
    patient_ids = np.array([patients[x] for x in scans])
    statistic = DetectionStatistic(
        matching, nodules, marks, patient_ids, scored=given.scores is not None
    )
    draws = resample({0: statistic}, patient_ids, resamples=resamples, seed=0, few=MIN_EVENTS)
    return NoduleMetrics(
        rule=rule,
        scans=len(scans),
        patients=len(set(patients.values())),
        ignored_on_unlisted_scans=len(given.scan_ids) - len(marks),
        **assemble(draws[0], statistic.facts()),
    )
