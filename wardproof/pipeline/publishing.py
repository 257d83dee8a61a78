"""Write a validation's folder."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from wardproof.pipeline.cohorts import Cohort
from wardproof.reports.pdf import render_pdf
from wardproof.schemas.base import checked_name
from wardproof.schemas.evaluation import Evaluation
from wardproof.schemas.results import Results
from wardproof.schemas.runs import Run
from wardproof.store.files import write_whole
from wardproof.vendor_adapters.output.standard import stay_results, to_json, to_xml

REPORT = "report.pdf"
METRICS = "metrics.json"


def publish(out: Path, evaluation: Evaluation, cohort: Cohort, runs: Mapping[str, Run]) -> None:
    """Replace any earlier report in `out`. The PDF goes first and comes last, so none is stale."""
    pdf = render_pdf(evaluation)
    (out / "results").mkdir(parents=True, exist_ok=True)
    _remove_earlier(out)
    write_whole(out / METRICS, evaluation.model_dump_json(indent=1).encode() + b"\n")
    for name, run in runs.items():
        results = Results(
            format=1,
            task=evaluation.task,
            vendor=name,
            version=run.record.vendor.manifest.version,
            image_id=run.record.vendor.image_id,
            cohort_hash=cohort.hash,
            synthetic=cohort.synthetic,
            stays=list(stay_results(cohort.stays.timeline, run)),
        )
        write_whole(out / "results" / f"{name}.json", to_json(results))
        write_whole(out / "results" / f"{name}.xml", to_xml(results))
    write_whole(out / REPORT, pdf)


def _remove_earlier(out: Path) -> None:
    (out / REPORT).unlink(missing_ok=True)
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
        for name in json.loads((out / METRICS).read_bytes())["vendors"]:
            for suffix in ("json", "xml"):
                (out / "results" / f"{checked_name(name)}.{suffix}").unlink(missing_ok=True)
