"""Write and sign a report's folder."""

import hashlib
import itertools
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from wardproof import __version__
from wardproof.pipeline.cohorts import Cohort
from wardproof.pipeline.entrants import entrants_of
from wardproof.pipeline.session import Session
from wardproof.reports.pdf import render_pdf
from wardproof.reports.signing import MANIFEST, SIGNATURE, files_in
from wardproof.reports.spreadsheet import render_workbook
from wardproof.schemas.base import digest
from wardproof.schemas.errors import InputError
from wardproof.schemas.evaluation import Evaluation
from wardproof.schemas.evidence import Evidence, History, TestedImage
from wardproof.schemas.results import Results
from wardproof.schemas.runs import Run
from wardproof.store.files import nearest_existing, write_whole
from wardproof.vendor_adapters.output.standard import stay_results, to_json_and_xml

METRICS, PDF = "metrics.json", "report.pdf"
Files = Iterable[tuple[str, bytes]]


def check_writable(out: Path) -> None:
    try:
        tempfile.TemporaryFile(dir=nearest_existing(out)).close()
    except OSError as error:
        raise InputError(
            f"{out} cannot be written: {error.strerror}. Name another --out."
        ) from None


def publish(
    session: Session,
    out: Path,
    evaluation: Evaluation,
    history: History,
    row_level: Files = (),
    *,
    copy_of: str | None = None,
) -> tuple[Evidence, dict[str, bytes]]:
    """Replace any earlier report in `out`. The signature goes first and comes last.

    Return what was signed, and the documents but for the row-level ones.
    """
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
        public_key=session.signer.public,
    )
    documents = {METRICS: metrics, "tables.xlsx": render_workbook(evaluation)}
    documents[PDF] = render_pdf(evaluation, evidence)
    _remove_earlier(out)
    hashes = {}
    for name, data in itertools.chain(row_level, documents.items()):
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        write_whole(out / name, data)
        hashes[name] = _sha256(data)
    signed = session.signer.sign(
        evidence.model_copy(update={"files": dict(sorted(hashes.items()))})
    )
    audit.append("report.sign", **about, manifest=_sha256(signed[MANIFEST]))
    for name, data in signed.items():
        write_whole(out / name, data)
    if others := files_in(out).keys() - hashes.keys() - signed.keys():
        session.progress.say(f"{out} also holds {min(others)}, which `verify` will name as added.")
    return evidence, documents


def result_files(cohort: Cohort, runs: Mapping[str, Run]) -> Iterator[tuple[str, bytes]]:
    for name, entrant in entrants_of(cohort, runs).items():
        run = entrant.provenance
        lowest, highest = run.scale or (None, None)
        header = Results(
            format=1,
            task="sepsis",
            vendor=name,
            version=run.version,
            image_id=run.image_id,
            cohort_hash=cohort.hash,
            scale_low=lowest,
            scale_high=highest,
            synthetic=cohort.synthetic,
            stays=[],
        )
        stays = stay_results(cohort.stays.timeline, entrant.answers, entrant.causes, run.scale)
        as_json, as_xml = to_json_and_xml(header, stays)
        yield from ((f"results/{name}.json", as_json), (f"results/{name}.xml", as_xml))


def _remove_earlier(out: Path) -> None:
    """Remove the files that an earlier manifest lists, and no others."""
    with suppress(FileNotFoundError, ValueError):
        listed = Evidence.model_validate_json((out / MANIFEST).read_bytes()).files
        present = files_in(out)
        for name in (SIGNATURE, *listed, MANIFEST):
            if name in present:
                present[name].unlink()


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
