"""Builders for tests of lung nodules."""

import numpy as np

from tests import ct
from wardproof.catalog.ct_cohorts import load_scans
from wardproof.catalog.ct_import import import_scans
from wardproof.pipeline.consensus import freeze
from wardproof.pipeline.report import write_report
from wardproof.pipeline.rounds import reads_store
from wardproof.schemas.base import digest
from wardproof.schemas.ct.annotations import Axes, Mark, ScanAnnotation
from wardproof.schemas.ct.findings import Detections, Spheres
from wardproof.schemas.faults import list_faults
from wardproof.schemas.limits import SandboxPolicy
from wardproof.schemas.reads import Read
from wardproof.schemas.runs import Run, RunRecord
from wardproof.schemas.vendor import Manifest, Vendor
from wardproof.store.workspace import Record
from wardproof.tasks.nodules.labels import load_scan_labels
from wardproof.tasks.nodules.run.results import MARKS_CODEC
from wardproof.tasks.nodules.schemas.plan import NodulePlan


def mark(position, size, **attributes):
    """Return a round mark. `position` is a point, or its x alone."""
    centre = np.array([position, 0, 0] if np.isscalar(position) else position, float)
    long, short = ([centre - axis * size / 2, centre + axis * size / 2] for axis in np.eye(3)[:2])
    whole = Axes(long=np.array(long).tolist(), short=np.array(short).tolist())
    return Mark(centre=centre.tolist(), whole=whole, attributes=attributes)


def spheres(*rows):
    """Each row is an x and a diameter, and perhaps a score. All lie in one scan."""
    x, diameters, scores = np.array([(*row, 1)[:3] for row in rows], float).reshape(-1, 3).T
    return Spheres(np.zeros(len(x), np.int64), np.outer(x, [1, 0, 0]), diameters, scores)


def scan_cohort(session, folder, count, patients=None):
    """Store a cohort `ct` of tiny scans, on two scanners. Marks need not lie inside them."""
    images = [
        image
        for index in range(count)
        for image in ct.series(
            index + 1,
            [0, 2, 4],
            PatientID=f"MRN{index % (patients or count)}",
            ManufacturerModelName="Force" if index % 3 else "Edge",
        )
    ]
    return load_scans(
        session, import_scans(session, [ct.write(folder / "in", *images)], "ct", None)
    )


def label(session, cohort, by_scan, readers="abc", **rules):
    """Freeze `truth` from readers who all make these marks on each scan, or give this answer."""
    answers = [
        answer if isinstance(answer, ScanAnnotation) else ScanAnnotation(marks=answer)
        for answer in by_scan
    ]
    reads = [
        Read(case_id=case, reader=reader, answer=answer, imported=True)
        for case, answer in zip(cohort.case_ids.tolist(), answers, strict=False)
        for reader in readers
    ]
    reads_store(session, "nodules", cohort.name, None).add(reads)
    return freeze(session, cohort.name, "truth", None, **rules)


def detector(session, cohort, name, rows, failed=(), threshold=0.5, at=(0, 0)):
    """Store a run. A row is a scan, an x, a diameter, a score, and perhaps a composition."""
    scans, x, diameters, scores = np.array([row[:4] for row in rows], float).reshape(-1, 4).T
    words = np.array([(*row, "")[4] for row in rows], str), np.full(len(rows), "")
    centres = np.outer(x, [1, 0, 0]) + np.array([0, *at])
    marks = Detections(scans.astype(np.int64), centres, diameters, scores, *words)
    fields = {"task": "nodules", "contract": "batch", "threshold": threshold}
    manifest = Manifest(name=name, version="1", image=name, **fields)
    causes = np.where(np.isin(np.arange(len(cohort.scans)), failed), "crashed", "")
    record = RunRecord(
        vendor=Vendor(manifest=manifest, image_id=f"sha256:{digest(name)}"),
        sandbox=SandboxPolicy(),
        look_ahead="not_checked",
        audit=None,
        faults=list_faults(causes, ()),
        own_alerts=False,
    )
    run = Run(record, marks, causes, digest(record, *vars(marks).values()))
    put = session.workspace.artefacts.put
    session.workspace.add(
        Record(
            kind="run",
            scope=cohort.cases_hash,
            name=name,
            hash=run.hash,
            details=record.model_dump(mode="json"),
            artefacts={
                MARKS_CODEC.artefact: put(MARKS_CODEC.to_columns(marks)),
                "cases": put({"causes": causes}),
            },
        )
    )
    return run


def report(session, out, cohort, *runs, **plan):
    """Return the evaluation, and the report's name."""
    by_name = {run.record.vendor.manifest.name: run for run in runs}
    reference = load_scan_labels(session, cohort.name, "truth")
    plan = NodulePlan(**{"resamples": 200, "labels": "truth"} | plan)
    for name in by_name:
        logged = {"stays": cohort.same_cases, "vendor": name, "version": "1", "run": name}
        session.workspace.audit.append("run.start", **logged)
    return write_report(session, out, "nodules", cohort, reference, by_name, plan)
