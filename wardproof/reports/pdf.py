"""Assemble the report and typeset it."""

import json
from pathlib import Path
from typing import Any

import typst

from wardproof.reports.fonts import Typefaces
from wardproof.reports.sections import cohort, curves, first_page, methods, performance, vendors
from wardproof.schemas.evaluation import Evaluation

_TEMPLATE = Path(__file__).with_name("report.typ")
_SECTIONS = (first_page, cohort, vendors, performance, curves, methods)


def render_pdf(evaluation: Evaluation) -> bytes:
    banner = ["SYNTHETIC PATIENTS"] if evaluation.cohort.synthetic else []
    runs = [vendor.provenance for vendor in evaluation.vendors.values() if vendor.provenance]
    if any(run.isolation == "not isolated" for run in runs):
        banner.append("NOT ISOLATED")
    name, version = evaluation.cohort.name, evaluation.software_version
    kind = "synthetic cohort" if evaluation.cohort.synthetic else "cohort"
    report = {
        "title": f"Sepsis model validation on {kind} {name}",
        "banner": " · ".join(banner),
        "footer": f"wardproof {version} · cohort {name} · {evaluation.cohort.hash[:12]}",
        "blocks": [block for section in _SECTIONS for block in section.blocks(evaluation)],
    }
    faces = Typefaces(json.dumps(report, ensure_ascii=False))
    pdf = typst.compile(
        _TEMPLATE,
        font_paths=faces.fonts,
        sys_inputs={"report": json.dumps(_drawable(report, faces) | {"fonts": faces.families})},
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
