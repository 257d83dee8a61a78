"""The synthetic scans that `vendor check` gives a detector, and the checks of its marks."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from wardproof.cohort.ct.phantoms import SCANNERS, Phantom, phantoms
from wardproof.schemas.checks import CheckResult
from wardproof.schemas.ct.findings import Detections
from wardproof.schemas.ct.series import Acquisition, Scans
from wardproof.schemas.runs import Run
from wardproof.tasks.base_runner import ConformanceSuite, fault_checks
from wardproof.tasks.nodules.run.faults import SCAN_EXPLANATIONS

_PLAIN_MM = 7  # a solid nodule at least this wide is easy to find
_SIZES_AGREE = (0.65, 1.5)  # a radius, or a size in pixels of 0.6 mm, is outside this
_COORDINATES = (
    "Give centres in millimetres of DICOM's patient coordinates (LPS), or set output.coordinates."
)


def conformance_suite() -> ConformanceSuite[Scans, Detections]:
    """Return a few synthetic chests, and the checks of a detector's run on them."""
    chests = _plain_chests()
    ids = np.arange(len(chests)).astype(str)
    series = [chest.series for chest in chests]
    scans = Scans(ids, ids, series, lambda scan: chests[scan].series.pixels)
    return ConformanceSuite(scans, partial(_check_marks, chests))


def _plain_chests() -> list[Phantom]:
    """Return a chest with two plain nodules from each scanner, and one with none."""
    chosen: dict[Acquisition | None, Phantom] = {}
    for chest in phantoms(1000, seed=1):
        plain_nodules = [
            nodule
            for nodule in chest.nodules
            if nodule.composition == "solid" and not nodule.calcified
            if nodule.short_mm >= _PLAIN_MM
        ]
        if not chest.artefact and len(plain_nodules) >= 2:
            chosen.setdefault(chest.series.acquisition, chest)
        elif not chest.nodules:
            chosen.setdefault(None, chest)
        if len(chosen) > len(SCANNERS):
            break
    return list(chosen.values())


def _check_marks(chests: Sequence[Phantom], run: Run[Detections]) -> Iterator[CheckResult]:
    """Check that every scan has an answer, and that the marks fit the planted nodules."""
    answered = np.flatnonzero(run.causes == "").tolist()
    marks = run.outputs
    text = f"It answered for {len(answered)} of {len(chests)} synthetic scans."
    yield CheckResult(len(answered) == len(chests), text)
    yield from fault_checks(run, SCAN_EXPLANATIONS)
    planted = [(scan, nodule) for scan in answered for nodule in chests[scan].nodules]
    if not planted:
        return

    hits_by_scanner = dict.fromkeys((chests[scan].series.acquisition for scan, _ in planted), 0)
    size_ratios = []  # one for each nodule that was found
    for scan, nodule in planted:
        scan_marks = marks.take(marks.scans == scan)
        distances = np.linalg.norm(scan_marks.centres - nodule.centre, axis=1)
        if distances.min(initial=np.inf) <= nodule.long_mm / 2:
            hits_by_scanner[chests[scan].series.acquisition] += 1
            diameter = scan_marks.diameters[distances.argmin()]
            size_ratios.append(2 * diameter / (nodule.long_mm + nodule.short_mm))

    text = (
        f"It gave {len(marks):,} marks, and found {len(size_ratios)} of {len(planted)} "
        "planted nodules."
    )
    if not size_ratios:
        if len(marks):
            remedy = f"Its coordinates look wrong. {_COORDINATES}"
        else:
            remedy = (
                "Check that it reads /input, and that the manifest's output fits what it writes."
            )
        yield CheckResult(False, f"{text} {remedy}")
        return
    yield CheckResult(True, text)
    for scanner, hits in hits_by_scanner.items():
        if not hits:
            yield CheckResult(
                False,
                f"It found none on scans with {_describe_geometry(scanner)}, so its coordinates "
                "look wrong. Use PixelSpacing (rows first) and ImageOrientationPatient.",
            )
    yield _check_sizes(size_ratios)
    yield CheckResult(True, _describe_threshold(marks, run.record.vendor.manifest.threshold))


def _check_sizes(size_ratios: Sequence[float]) -> CheckResult:
    """Check the ratios of marked to planted sizes. A mark with no size has a ratio of 0."""
    sized = [ratio for ratio in size_ratios if ratio]
    if not sized:
        return CheckResult(True, "It gives no sizes, so each mark is a point.")
    median = float(np.median(sized))
    agree = _SIZES_AGREE[0] < median < _SIZES_AGREE[1]
    remedy = "" if agree else " Give diameters in millimetres, or set output.radius."
    return CheckResult(agree, f"Its sizes are {median:.2f} times the planted ones.{remedy}")


def _describe_geometry(scanner: Acquisition) -> str:
    rows, columns = scanner.pixel_spacing
    return f"pixels of {rows:g} by {columns:g} mm and patient position {scanner.patient_position}"


def _describe_threshold(marks: Detections, threshold: float) -> str:
    if np.isnan(marks.scores).all():
        return "It gives no scores, so every mark counts, and it can have no FROC curve."
    return f"At threshold {threshold:g}, {np.sum(~(marks.scores < threshold)):,} marks count."
