"""The demo's scans: synthetic phantoms, which go through the same import as a hospital's."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wardproof.annotation.ct import simulated
from wardproof.catalog.cohorts import NameInUse
from wardproof.catalog.ct_import import import_scans
from wardproof.catalog.radiology_reports import store_demo_reports
from wardproof.catalog.session import Session
from wardproof.cohort.codes import SYNTHETIC
from wardproof.cohort.ct.phantoms import PlantedNodule, phantoms
from wardproof.cohort.ct.writing import uid_of, write_series
from wardproof.schemas.base import digest
from wardproof.schemas.ct.annotations import (
    CALCIFICATION,
    COMPOSITION,
    DIFFUSE,
    LOBE,
    Axes,
    Mark,
    ScanAnnotation,
    Unusable,
)
from wardproof.schemas.reads import ReaderRole
from wardproof.tasks.base import DemoData, SimulatedReaders
from wardproof.version import __version__

SCANS = 48
SEED = 2016
_COHORT_NAME = "demo-ct"
_SCANS_TO_TRY = 3


class _PlantedScan(NamedTuple):
    """What a phantom really holds. Its `number` seeds the simulated readers."""

    number: int
    marks: list[Mark]
    artefact: Unusable | None


def prepare_demo(session: Session) -> DemoData:
    """Import the synthetic scans as a cohort, and return it with simulated readers."""
    session.progress.say(f"Generating {SCANS} synthetic CT scans, and simulated readers' marks")
    store_demo_reports(session)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        by_series = _write_phantoms(folder)
        try:
            record = import_scans(session, [folder], _COHORT_NAME, None)
        except NameInUse:  # by another version's phantoms, or by a hospital's own scans
            versioned_name = f"{_COHORT_NAME}-{digest(__version__)[:8]}"
            record = import_scans(session, [folder], versioned_name, None)
    links = session.links.get(record.hash)
    by_case = {link["case_id"]: by_series[link["series_uid"]] for link in links}

    def answers(reader: str, role: ReaderRole, cases: Sequence[str]) -> list[ScanAnnotation]:
        annotations = []
        for case in cases:
            scan = by_case[case]
            rng = np.random.default_rng([scan.number, *reader.encode()])
            annotations.append(simulated.answer(scan.marks, scan.artefact, rng))
        return annotations

    def to_try(rng: np.random.Generator) -> list[str]:
        with_nodules = sorted(case for case, scan in by_case.items() if scan.marks)
        return list(rng.choice(with_nodules, _SCANS_TO_TRY, replace=False).tolist())

    return DemoData(record.name, SimulatedReaders(answers, to_try, arbitrated=False))


def _write_phantoms(folder: Path) -> dict[str, _PlantedScan]:
    """Write the phantoms as DICOM files, and return what each holds, by series UID."""
    by_series = {}
    for number, phantom in enumerate(phantoms(SCANS, seed=SEED)):
        case = f"{SYNTHETIC}{number}"
        for name, data in write_series(phantom.series, case, case):
            (folder / f"{number}-{name}").write_bytes(data)
        marks = [_exact_mark(nodule) for nodule in phantom.nodules]
        by_series[uid_of(case, "series")] = _PlantedScan(number, marks, phantom.artefact)
    return by_series


def _exact_mark(nodule: PlantedNodule) -> Mark:
    """Return the mark that a faultless reader would make on a planted nodule."""
    along = np.array([np.cos(nodule.angle), np.sin(nodule.angle), 0])
    across = np.cross([0, 0, 1], along)

    def axes(long: float, short: float) -> Axes:
        long_ends = nodule.centre + np.outer([-0.5, 0.5], long * along)
        short_ends = nodule.centre + np.outer([-0.5, 0.5], short * across)
        return Axes(long=long_ends.tolist(), short=short_ends.tolist())

    attributes = {
        COMPOSITION: nodule.composition,
        LOBE: nodule.lobe,
        "laterality": "right" if nodule.lobe.startswith("right") else "left",
        "spiculation": "yes" if nodule.spiculated else "no",
        CALCIFICATION: DIFFUSE if nodule.calcified else "none",
    }
    solid = axes(nodule.solid_mm, nodule.solid_mm) if nodule.solid_mm else None
    whole = axes(nodule.long_mm, nodule.short_mm)
    return Mark(centre=nodule.centre, whole=whole, solid=solid, attributes=attributes)
