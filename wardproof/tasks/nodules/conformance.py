"""The synthetic cases on which `vendor check` tries a vendor, and what its answers show."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from wardproof.cohort.ct.phantoms import SCANNERS, Phantom, phantoms
from wardproof.schemas.checks import CheckResult
from wardproof.schemas.ct.findings import Detections
from wardproof.schemas.ct.series import Acquisition, Scans
from wardproof.schemas.runs import Run
from wardproof.tasks.base_runner import ConformanceSuite, fault_findings
from wardproof.tasks.nodules.run.faults import SCAN_EXPLANATIONS

_PLAIN_MM = 7
_SIZES_AGREE = (0.65, 1.5)  # a radius, or a size in pixels of 0.6 mm, is outside this
_COORDINATES = (
    "Give centres in millimetres of DICOM's patient coordinates (LPS), or set output.coordinates."
)


def conformance_suite() -> ConformanceSuite[Scans, Detections]:
    chests = _plain_chests()
    ids = np.arange(len(chests)).astype(str)
    scans = Scans(ids, ids, [x.series for x in chests], lambda n: chests[n].series.pixels)
    return ConformanceSuite(scans, partial(_judge_marks, chests))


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


def _judge_marks(chests: Sequence[Phantom], run: Run[Detections]) -> Iterator[CheckResult]:
    done, marks = np.flatnonzero(run.causes == "").tolist(), run.answers
    text = f"It answered for {len(done)} of {len(chests)} synthetic scans."
    yield CheckResult(len(done) == len(chests), text)
    yield from fault_findings(run, SCAN_EXPLANATIONS)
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
        yield CheckResult(False, f"{text} {doubt if len(marks) else silent}")
        return
    yield CheckResult(True, text)
    for scanner in (x for x, count in found.items() if not count):
        text = f"It found none on scans with {_geometry(scanner)}, so its coordinates look wrong."
        yield CheckResult(
            False, f"{text} Use PixelSpacing (rows first) and ImageOrientationPatient."
        )
    if sized := [x for x in ratios if x]:
        ratio = float(np.median(sized))
        agree = _SIZES_AGREE[0] < ratio < _SIZES_AGREE[1]
        remedy = "" if agree else " Give diameters in millimetres, or set output.radius."
        yield CheckResult(agree, f"Its sizes are {ratio:.2f} times the planted ones.{remedy}")
    else:
        yield CheckResult(True, "It gives no sizes, so each mark is a point.")
    yield CheckResult(True, _counted(marks, run.record.vendor.manifest.threshold))


def _geometry(own: Acquisition) -> str:
    rows, columns = own.pixel_spacing
    return f"pixels of {rows:g} by {columns:g} mm and patient position {own.patient_position}"


def _counted(marks: Detections, threshold: float) -> str:
    if np.isnan(marks.scores).all():
        return "It gives no scores, so every mark counts, and it can have no FROC curve."
    return f"At threshold {threshold:g}, {np.sum(~(marks.scores < threshold)):,} marks count."
