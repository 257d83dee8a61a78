"""Write and sign a report's folder, or a comparison's."""

import hashlib
import itertools
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from wardproof.catalog.keys import SIGNED
from wardproof.catalog.report_folders import (
    COMPARISON,
    COMPARISON_PDF,
    METRICS,
    PDF,
    WORKBOOK,
    make_room,
)
from wardproof.catalog.session import Session
from wardproof.files.atomic import AtomicFile, sole_writer
from wardproof.reports.signing import MANIFEST, SIGNATURE, files_in, fingerprint
from wardproof.schemas.base import digest
from wardproof.schemas.comparison import Trends
from wardproof.schemas.evaluation import AnyEvaluation
from wardproof.schemas.evidence import Evidence, History, TestedImage
from wardproof.tasks.registry import task_named
from wardproof.version import __version__

Files = Iterable[tuple[str, bytes]]


def publish(
    session: Session,
    out: Path,
    evaluation: AnyEvaluation,
    history: History,
    row_level: Files = (),
    *,
    copy_of: str | None = None,
) -> tuple[Evidence, dict[str, bytes]]:
    """Write a report, and once all of it is on the disk, move any earlier one to the workspace.

    Return what was signed, and the documents but for the row-level ones.
    """
    public_key = session.signer.public
    audit, metrics = session.workspace.audit, evaluation.model_dump_json(indent=1).encode() + b"\n"
    about = {"cohort": evaluation.cohort.hash, "audience": evaluation.audience}
    entry = audit.append(
        "report.write", **about, vendors=list(evaluation.vendors), metrics=_sha256(metrics)
    )
    evidence = Evidence(
        issued=entry.time,
        software_version=__version__,
        audience=evaluation.audience,
        cohort_hash=evaluation.cohort.hash,
        labels_hash=evaluation.labels.hash,
        plan_hash=digest(evaluation.plan),
        vendors={
            name: TestedImage(version=run.version, image_id=run.image_id, run_hash=run.run_hash)
            for name, vendor in evaluation.vendors.items()
            if (run := vendor.provenance)
        },
        history=history,
        audit_entries=entry.number,
        audit_head=entry.hash,
        copy_of=copy_of,
        public_key=public_key,
    )
    parts = task_named(evaluation.task)
    documents = {METRICS: metrics, WORKBOOK: parts.render_workbook(evaluation)}
    documents[PDF] = parts.render_pdf(evaluation, evidence)
    _write_signed(session, out, evidence, itertools.chain(row_level, documents.items()), about)
    return evidence, documents


def publish_comparison(
    session: Session, out: Path, trends: Trends, reports: Sequence[AnyEvaluation], last: Evidence
) -> None:
    """Replace any earlier comparison in `out`. `last` is what the last of its reports signed."""
    from wardproof.reports.comparison_pdf import render_pdf  # slow to import

    data, about = trends.model_dump_json(indent=1).encode() + b"\n", {"audience": last.audience}
    entry = session.workspace.audit.append("comparison.write", comparison=_sha256(data))
    own = {
        "issued": entry.time,
        "software_version": __version__,
        "audit_entries": entry.number,
        "audit_head": entry.hash,
        "compared": tuple(x.manifest for x in trends.reports),
        "public_key": session.signer.public,
    }
    evidence = last.model_copy(update=own)
    files = {COMPARISON: data, COMPARISON_PDF: render_pdf(trends, reports, evidence)}
    _write_signed(session, out, evidence, files.items(), about)


def _write_signed(
    session: Session, out: Path, evidence: Evidence, files: Files, logged: Mapping[str, str]
) -> None:
    with ExitStack() as stack:
        drafts, hashes = {}, {}

        def draft(name: str, data: bytes) -> None:
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            drafts[name] = stack.enter_context(AtomicFile(out / name))
            drafts[name].write(data)

        for name, data in files:
            draft(name, data)
            hashes[name] = _sha256(data)
        signed = session.signer.sign(
            evidence.model_copy(update={"files": dict(sorted(hashes.items()))})
        )
        for name, data in signed.items():
            draft(name, data)
        session.workspace.audit.append(
            SIGNED,
            **logged,
            manifest=_sha256(signed[MANIFEST]),
            key=fingerprint(evidence.public_key),
        )
        with sole_writer(out):
            make_room(session, out, hashes)
            # If this is cut short, the manifest says what to remove, and nothing verifies.
            for name in (MANIFEST, *hashes, SIGNATURE):
                drafts[name].keep()
    if others := files_in(out).keys() - hashes.keys() - signed.keys():
        session.progress.say(f"{out} also holds {min(others)}, which `verify` will name as added.")


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
