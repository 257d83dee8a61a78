"""`score`: two folders in the challenge's format, with no workspace and no container."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from wardproof.catalog.session import Progress
from wardproof.cohort.ehr.physionet import binary_column, read_labels
from wardproof.files.settings import read_settings
from wardproof.files.sources import SourceFile, read_files
from wardproof.files.tables.psv import Tables, read_tables
from wardproof.metrics.assembly import assemble
from wardproof.metrics.bootstrap import resample
from wardproof.schemas.ehr.stays import Predictions, Timeline, spans
from wardproof.schemas.ehr.variables import ALERT, LABEL, RISK
from wardproof.schemas.errors import InputError
from wardproof.schemas.faults import EXPLANATIONS, Cause, list_faults
from wardproof.tasks.risk.metrics.headline import SepsisStatistic, coverage
from wardproof.tasks.risk.metrics.physionet_scorer import official_scores
from wardproof.tasks.risk.metrics.reference import ReferenceStandard
from wardproof.tasks.risk.run.predictions import PredictionCollector
from wardproof.tasks.risk.schemas.evaluation import ModelEvaluation
from wardproof.tasks.risk.schemas.plan import RiskPlan

_SHOWN = 5


def score_folders(
    labels_path: Path,
    predictions_path: Path,
    plan_path: Path | None,
    resamples: int | None,
    progress: Progress,
) -> ModelEvaluation:
    """Pair the files by name. What is missing or invalid is named, and counts as unscored."""
    plan = read_plan(plan_path)
    resamples = plan.resamples if resamples is None else resamples
    timeline, labels = read_labels(labels_path, progress.say)
    ledger = _read_predictions(predictions_path, timeline, progress)
    answers, truth = (
        Predictions(ledger.risk, ledger.alert),
        ReferenceStandard(timeline, labels, plan),
    )
    statistic = SepsisStatistic.of(truth, answers)
    draws = resample({0: statistic}, timeline.patient_ids, resamples=resamples, seed=plan.seed)
    return ModelEvaluation(
        **assemble(draws[0], statistic.alerts.facts()),
        **coverage(timeline, answers),
        display_name=predictions_path.resolve().name,
        look_ahead="not_checked",
        valid=True,
        faults=list_faults(ledger.causes.values(), ledger.seen),
    )


def score_officially(
    labels_path: Path, predictions_path: Path, progress: Progress
) -> dict[str, float]:
    """Do as the challenge's scorer does, which pairs the files by their sorted position."""
    truths = read_tables(_files(labels_path, progress), [LABEL])
    given = read_tables(_files(predictions_path, progress), [RISK, ALERT])
    if len(truths.files) != len(given.files):
        raise InputError(
            f"{labels_path} has {len(truths.files):,} files and {predictions_path} has "
            f"{len(given.files):,}. Give one prediction file for each label file, or leave out "
            "--official to count the missing ones as unscored."
        )
    ours, theirs = (np.argsort([x.stem + ".psv" for x in t.files]) for t in (truths, given))
    for a, b in zip(ours, theirs, strict=True):
        if truths.lengths[a] != given.lengths[b]:
            raise InputError(
                f"{given.files[b].place} has {given.lengths[b]} rows and {truths.files[a].place} "
                f"has {truths.lengths[a]}. Give one prediction for each row of labels."
            )
    ours, theirs = ours[truths.lengths[ours] > 0], theirs[truths.lengths[ours] > 0]
    if not len(ours):
        raise InputError(f"No file in {labels_path} has a row. Give the challenge's label files.")
    ids = np.array([truths.files[a].stem for a in ours])
    if ids.tolist() != [given.files[b].stem for b in theirs]:
        progress.say("Warning: names differ, and --official pairs files by position, not by name.")
    if not ((given.columns[RISK] >= 0) & (given.columns[RISK] <= 1)).all():
        progress.say("Warning: some risks are NaN or outside 0 to 1, which distorts both areas.")
    timeline = Timeline(ids, ids, np.ones(len(ids), np.int64), truths.lengths[ours])
    labels = binary_column(truths, LABEL)[spans(truths.starts[ours], timeline.lengths)]
    answers = Predictions(given.columns[RISK], binary_column(given, ALERT))
    return official_scores(
        timeline, labels, answers.take(spans(given.starts[theirs], timeline.lengths))
    )


def _files(source: Path, progress: Progress) -> Iterator[SourceFile]:
    return read_files(source, ".psv", progress.say, nearest=True)


def _read_predictions(path: Path, timeline: Timeline, progress: Progress) -> PredictionCollector:
    ledger = PredictionCollector(timeline, threshold=np.nan)
    tables = read_tables(_files(path, progress), [RISK, ALERT])
    tables.refuse_repeated_names()
    stays = np.array([ledger.timeline.places.get(file.stem, -1) for file in tables.files])
    if (stays < 0).all():
        raise InputError(
            f"No file in {path} has the name of a label file. Name each prediction file after "
            "its stay's label file, or use --official to pair them by position."
        )
    paired = (stays >= 0) & (tables.lengths == timeline.lengths[stays])
    rows = spans(tables.starts[paired], tables.lengths[paired])
    ledger.record(timeline.rows(stays[paired]), *(tables.columns[x][rows] for x in (RISK, ALERT)))
    notes = [
        f"{tables.files[x].place}: no label file has this name." for x in np.flatnonzero(stays < 0)
    ]
    if notes:
        ledger.seen.add(Cause.UNKNOWN_STAY)
    for file in np.flatnonzero(~paired & (stays >= 0)):
        short = tables.lengths[file] < timeline.lengths[stays[file]]
        ledger.blame(stays[file], Cause.TOO_FEW_ROWS if short else Cause.TOO_MANY_ROWS)
    for stay in ledger.unfinished(np.arange(len(timeline))):
        if stay not in ledger.causes:
            ledger.blame(stay, Cause.MISSING_STAY)
    file_of = dict(zip(stays.tolist(), range(len(stays)), strict=True))
    notes = [_note(ledger, stay, tables, file_of.get(stay), path) for stay in ledger.causes] + notes
    for note in notes[:_SHOWN]:
        progress.say(note)
    if len(notes) > _SHOWN:
        progress.say(f"{len(notes) - _SHOWN:,} more files have such faults.")
    return ledger


def _note(
    ledger: PredictionCollector, stay: int, tables: Tables, file: int | None, folder: Path
) -> str:
    timeline, cause = ledger.timeline, ledger.causes[stay]
    if file is None:
        return f"{folder}: {timeline.stay_ids[stay]}.psv is missing, so it counts as unscored."
    place = tables.files[file].place
    if tables.lengths[file] == timeline.lengths[stay]:
        row = tables.starts[file] + np.isnan(ledger.risk[timeline.slice(stay)]).argmax()
        place = tables.locate(int(row), ALERT if cause is Cause.BAD_ALERT else RISK)
    return f"{place}: {EXPLANATIONS[cause][0]}, which counts as unscored. {EXPLANATIONS[cause][1]}"


def read_plan(path: Path | None) -> RiskPlan:
    """Return the plan in this file, or with none the default plan."""
    return read_settings(path, RiskPlan) if path else RiskPlan()
