"""The synthetic cases on which `vendor check` tries a vendor, and what its answers show."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from wardproof.cohort.ct.phantoms import SCANNERS, Phantom, phantoms
from wardproof.cohort.ehr.synthetic import synthetic_cohort
from wardproof.schemas.checks import Finding
from wardproof.schemas.ct.findings import Detections
from wardproof.schemas.ct.series import Acquisition, Scans
from wardproof.schemas.ehr.stays import Stays
from wardproof.schemas.ehr.variables import LABS, VITALS
from wardproof.schemas.faults import (
    AGENT_EXPLANATIONS,
    EXPLANATIONS,
    SCAN_EXPLANATIONS,
    Explanations,
)
from wardproof.schemas.runs import Run
from wardproof.tasks.agent.schemas.actions import NO_LAB, Actions

_STAYS = 120
_ROUNDING = 1e-4  # of the scale: single precision can vary with a row's place in a batch
_PLAIN_MM = 7
_SIZES_AGREE = (0.65, 1.5)  # a radius, or a size in pixels of 0.6 mm, is outside this
_COORDINATES = (
    "Give centres in millimetres of DICOM's patient coordinates (LPS), or set output.coordinates."
)


@dataclass(frozen=True)
class Exercise:
    cases: Stays | Scans
    judge: Callable[[Run[Any]], Iterator[Finding]]


def stay_exercise() -> Exercise:
    return Exercise(awkward_stays(), _judge_hours)


def agent_exercise() -> Exercise:
    return Exercise(awkward_stays(), _judge_actions)


def scan_exercise() -> Exercise:
    chests = _plain_chests()
    ids = np.arange(len(chests)).astype(str)
    scans = Scans(ids, ids, [x.series for x in chests], lambda n: chests[n].series.pixels)
    return Exercise(scans, partial(_judge_marks, chests))


def awkward_stays() -> Stays:
    """Return synthetic stays with what real ones have: an empty hour, an empty stay, odd values."""
    stays, _ = synthetic_cohort(_STAYS, seed=1)
    timeline = stays.timeline
    for name in (*VITALS, *LABS):
        stays.values[name][timeline.starts[::3]] = np.nan
        stays.values[name][timeline.slice(1)] = np.nan
    for stay, (name, value) in enumerate({"Resp": 1, "FiO2": 0, "Temp": 21, "HR": 280}.items(), 2):
        stays.values[name][timeline.starts[stay] + 1] = value
    return stays


def _plain_chests() -> list[Phantom]:
    """Return a chest with two plain nodules from each scanner, and one with none."""
    chosen: dict[Acquisition | None, Phantom] = {}
    for chest in phantoms(1000, seed=1):
        solid = [x for x in chest.nodules if x.composition == "solid" and not x.calcified]
        if not chest.artefact and sum(x.short_mm >= _PLAIN_MM for x in solid) >= 2:
            chosen.setdefault(chest.series.acquisition, chest)
        elif not chest.nodules:
            chosen.setdefault(None, chest)
        if len(chosen) > len(SCANNERS):
            break
    return list(chosen.values())


def _faults(run: Run[Any], words: Explanations) -> Iterator[Finding]:
    for fault in run.record.faults:
        yield Finding(False, f"{fault.message} ({fault.cause}). {words[fault.cause][1]}")


def _judge_hours(run: Run) -> Iterator[Finding]:
    scored, hours = int(np.sum(~np.isnan(run.answers.risk))), len(run.answers.risk)
    yield Finding(scored == hours, f"It scored {scored:,} of {hours:,} synthetic hours.")
    yield from _faults(run, EXPLANATIONS)
    if audit := run.record.audit:
        yield Finding(audit.verdict != "detected", f"Look-ahead: {audit.verdict}. {audit.reason}")
    if scored and np.isin(run.answers.risk, (0, 1)).all():
        yield Finding(True, "Every risk is 0 or 1. If it has probabilities, give those instead.")
    if scored and not run.record.own_alerts:
        alerts, threshold = int(run.answers.alert.sum()), run.record.vendor.manifest.threshold
        text = f"It gives no alerts of its own; at threshold {threshold:g}, {alerts:,} hours alert."
        yield Finding(True, text)


def judge_company(run: Run, again: Run) -> Finding:
    """Compare two runs in which the same hours shared their requests with other stays.

    A model that reads a table as one stay's history answers in good form, but mixes patients.
    """
    for fault in _faults(again, EXPLANATIONS):
        return Finding(False, f"In a second run: {fault.text}")
    lowest, highest = run.record.vendor.manifest.scale or (0, 1)
    gap = np.abs(run.answers.risk - again.answers.risk)
    # An alert may follow its risk across a threshold by rounding.
    moved = (gap > _ROUNDING * (highest - lowest)) | (
        (gap == 0) & (run.answers.alert != again.answers.alert)
    )
    if not moved.any():
        return Finding(True, "Its answers do not depend on the other stays in a request.")
    return Finding(
        False,
        f"Its answers changed in {moved.sum():,} hours when the stays came in another order. Each "
        "row of a request is another patient. To get one stay at a time, set server.rows to stay. "
        "If the model is random, make it give the same row the same answer.",
    )


def _judge_actions(run: Run[Actions]) -> Iterator[Finding]:
    actions = run.answers
    valid, hours = int(actions.valid.sum()), len(actions.valid)
    yield Finding(
        valid == hours, f"It gave a valid action in {valid:,} of {hours:,} synthetic hours."
    )
    yield from _faults(run, AGENT_EXPLANATIONS)
    if not valid:
        return
    labs, treatments = np.sum(actions.labs != NO_LAB), np.count_nonzero(actions.treatments)
    text = f"It suspected sepsis in {actions.suspects.sum():,} hours, requested a lab in {labs:,}"
    yield Finding(True, f"{text} and a treatment in {treatments:,}.")
    stated = np.sum(~np.isnan(actions.probabilities[:, 0]))
    yield Finding(True, f"It gave probabilities, which are optional, in {stated:,} hours.")


def _judge_marks(chests: Sequence[Phantom], run: Run[Detections]) -> Iterator[Finding]:
    done, marks = np.flatnonzero(run.causes == "").tolist(), run.answers
    text = f"It answered for {len(done)} of {len(chests)} synthetic scans."
    yield Finding(len(done) == len(chests), text)
    yield from _faults(run, SCAN_EXPLANATIONS)
    if not (planted := [(n, x) for n in done for x in chests[n].nodules]):
        return
    found, ratios = dict.fromkeys((chests[n].series.acquisition for n, _ in planted), 0), []
    for n, nodule in planted:
        own = marks.take(marks.scans == n)
        away = np.linalg.norm(own.centres - nodule.centre, axis=1)
        if away.min(initial=np.inf) <= nodule.long_mm / 2:
            found[chests[n].series.acquisition] += 1
            ratios.append(2 * own.diameters[away.argmin()] / (nodule.long_mm + nodule.short_mm))
    text = (
        f"It gave {len(marks):,} marks, and found {len(ratios)} of {len(planted)} planted nodules."
    )
    if not ratios:
        doubt = f"Its coordinates look wrong. {_COORDINATES}"
        silent = "Check that it reads /input, and that the manifest's output fits what it writes."
        yield Finding(False, f"{text} {doubt if len(marks) else silent}")
        return
    yield Finding(True, text)
    for scanner in (x for x, count in found.items() if not count):
        text = f"It found none on scans with {_geometry(scanner)}, so its coordinates look wrong."
        yield Finding(False, f"{text} Use PixelSpacing (rows first) and ImageOrientationPatient.")
    if sized := [x for x in ratios if x]:
        ratio = float(np.median(sized))
        agree = _SIZES_AGREE[0] < ratio < _SIZES_AGREE[1]
        remedy = "" if agree else " Give diameters in millimetres, or set output.radius."
        yield Finding(agree, f"Its sizes are {ratio:.2f} times the planted ones.{remedy}")
    else:
        yield Finding(True, "It gives no sizes, so each mark is a point.")
    yield Finding(True, _counted(marks, run.record.vendor.manifest.threshold))


def _geometry(own: Acquisition) -> str:
    rows, columns = own.pixel_spacing
    return f"pixels of {rows:g} by {columns:g} mm and patient position {own.patient_position}"


def _counted(marks: Detections, threshold: float) -> str:
    if np.isnan(marks.scores).all():
        return "It gives no scores, so every mark counts, and it can have no FROC curve."
    return f"At threshold {threshold:g}, {np.sum(~(marks.scores < threshold)):,} marks count."
