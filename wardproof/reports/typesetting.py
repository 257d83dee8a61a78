"""Typeset any task's report, under the banner that each of its pages needs."""

import json
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Any

import typst

from wardproof.reports.blocks import Block
from wardproof.reports.fonts import Typefaces
from wardproof.reports.missing_intervals import with_notes
from wardproof.reports.suppression import has_small_cells
from wardproof.schemas.evaluations import AnyEvaluation
from wardproof.schemas.evidence import Evidence

_TEMPLATE = Path(__file__).with_name("report.typ")
_AUDIENCES = {"hospital": [], "anyone": ["COPY FOR SHARING"], "vendor": ["VENDOR'S COPY"]}


def typeset(
    subject: str,
    blocks: Iterable[Block],
    evaluation: AnyEvaluation,
    evidence: Evidence,
    *,
    simulated_readers: bool,
) -> bytes:
    banner = ["SYNTHETIC PATIENTS"] if evaluation.cohort.synthetic else []
    if simulated_readers:
        banner.append("SIMULATED READERS")
    banner += _AUDIENCES[evaluation.audience]
    if has_small_cells(evaluation):
        banner.append("NOT FOR SHARING: SHOWS GROUPS OF 1 TO 10 PATIENTS")
    runs = [vendor.provenance for vendor in evaluation.vendors.values() if vendor.provenance]
    if any(run.isolation == "not isolated" for run in runs):
        banner.append("NOT ISOLATED")
    name, version = evaluation.cohort.name, evaluation.software_version
    kind = "synthetic cohort" if evaluation.cohort.synthetic else "cohort"
    report = {
        "title": f"{subject} on {kind} {name}",
        "banner": " · ".join(banner),
        "footer": f"wardproof {version} · cohort {name} · issued {evidence.issued[:10]}",
        "blocks": with_notes(blocks),
    }
    faces = Typefaces(json.dumps(report, ensure_ascii=False))
    pdf = typst.compile(
        _TEMPLATE,
        font_paths=faces.fonts,
        sys_inputs={"report": json.dumps(_drawable(report, faces) | {"fonts": faces.families})},
        timestamp=datetime.fromisoformat(evidence.issued),
        pdf_standards=["a-2a", "ua-1"],
    )
    assert isinstance(pdf, bytes)
    return pdf


def _drawable(item: Any, faces: Typefaces) -> Any:
    if isinstance(item, dict):
        return {key: x if key == "svg" else _drawable(x, faces) for key, x in item.items()}
    if isinstance(item, list | tuple):
        return [_drawable(x, faces) for x in item]
    return faces.drawable(item) if isinstance(item, str) else item
