"""The demo's scans: synthetic phantoms, which go through the same import as a hospital's."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from wardproof.annotation.ct import simulated
from wardproof.catalog.cohorts import NameInUse
from wardproof.catalog.ct_import import import_scans
from wardproof.catalog.radiology_reports import store_demo_reports
from wardproof.catalog.session import Session
from wardproof.cohort.codes import SYNTHETIC
from wardproof.cohort.ct.phantoms import Planted, phantoms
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
)
from wardproof.schemas.reads import ReaderRole
from wardproof.tasks.base import DemoData, SimulatedReaders
from wardproof.version import __version__

SCANS, SEED = 48, 2016
_NAME, _TO_TRY = "demo-ct", 3


def prepare_demo(session: Session) -> DemoData:
    session.progress.say(f"Generating {SCANS} synthetic CT scans, and simulated readers' marks")
    store_demo_reports(session)
    truths = {}
    with tempfile.TemporaryDirectory() as folder:
        for n, phantom in enumerate(phantoms(SCANS, seed=SEED)):
            case = f"{SYNTHETIC}{n}"
            for name, data in write_series(phantom.series, case, case):
                Path(folder, f"{n}-{name}").write_bytes(data)
            truths[uid_of(case, "series")] = n, list(map(_mark, phantom.nodules)), phantom.artefact
        try:
            record = import_scans(session, [Path(folder)], _NAME, None)
        except NameInUse:  # by another version's phantoms, or by a hospital's own scans
            record = import_scans(
                session, [Path(folder)], f"{_NAME}-{digest(__version__)[:8]}", None
            )
    by_case = {x["case_id"]: truths[x["series_uid"]] for x in session.links.get(record.hash)}

    def answers(reader: str, seat: ReaderRole, cases: Sequence[str]) -> list[ScanAnnotation]:
        return [
            simulated.answer(marks, artefact, np.random.default_rng([n, *reader.encode()]))
            for n, marks, artefact in map(by_case.__getitem__, cases)
        ]

    def to_try(rng: np.random.Generator) -> list[str]:
        with_nodules = sorted(case for case, (_, marks, _) in by_case.items() if marks)
        return list(rng.choice(with_nodules, _TO_TRY, False).tolist())

    return DemoData(record.name, SimulatedReaders(answers, to_try, arbitrated=False))


def _mark(nodule: Planted) -> Mark:
    along = np.array([np.cos(nodule.angle), np.sin(nodule.angle), 0])
    across = np.cross([0, 0, 1], along)

    def axes(long: float, short: float) -> Axes:
        ends = (nodule.centre + np.outer([-0.5, 0.5], x) for x in (long * along, short * across))
        return Axes(**dict(zip(("long", "short"), (x.tolist() for x in ends), strict=True)))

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
