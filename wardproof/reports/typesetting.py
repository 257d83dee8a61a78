"""Typeset any task's report, under the banner that each of its pages needs."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Self

import typst

from wardproof.reports.blocks import Block
from wardproof.reports.fonts import Typefaces
from wardproof.reports.missing_intervals import with_notes
from wardproof.reports.suppression import has_small_cells
from wardproof.schemas.evaluation import AnyEvaluation, Audience
from wardproof.schemas.evidence import Evidence
from wardproof.schemas.privacy import SMALL_CELL

_TEMPLATE = Path(__file__).with_name("report.typ")
_AUDIENCES = {"hospital": [], "anyone": ["COPY FOR SHARING"], "vendor": ["VENDOR'S COPY"]}


@dataclass(frozen=True)
class PageFrame:
    """What the banner and the footer of every page say."""

    cohort: str
    software_version: str
    audience: Audience
    synthetic: bool
    simulated_readers: bool
    small_groups: bool
    not_isolated: bool

    @classmethod
    def of(cls, evaluation: AnyEvaluation) -> Self:
        """Return the frame of one evaluation's report."""
        runs = [vendor.provenance for vendor in evaluation.vendors.values() if vendor.provenance]
        return cls(
            cohort=evaluation.cohort.name,
            software_version=evaluation.software_version,
            audience=evaluation.audience,
            synthetic=evaluation.cohort.synthetic,
            simulated_readers=evaluation.labels.simulated_readers,
            small_groups=has_small_cells(evaluation),
            not_isolated=any(run.isolation == "not isolated" for run in runs),
        )

    @property
    def banner(self) -> str:
        """The warnings at the top of each page."""
        warnings = ["SYNTHETIC PATIENTS"] if self.synthetic else []
        if self.simulated_readers:
            warnings.append("SIMULATED READERS")
        warnings += _AUDIENCES[self.audience]
        if self.small_groups:
            warnings.append(f"NOT FOR SHARING: SHOWS GROUPS OF {SMALL_CELL.upper()}")
        if self.not_isolated:
            warnings.append("NOT ISOLATED")
        return " · ".join(warnings)


def typeset(subject: str, blocks: Iterable[Block], frame: PageFrame, evidence: Evidence) -> bytes:
    """Return the blocks as a PDF that meets PDF/A-2a and PDF/UA-1."""
    name = frame.cohort
    version = frame.software_version
    kind = "synthetic cohort" if frame.synthetic else "cohort"
    report = {
        "title": f"{subject} on {kind} {name}",
        "banner": frame.banner,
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
    """Make every text inside an item safe to draw. Charts are left as they are."""
    if isinstance(item, dict):
        return {
            key: value if key == "svg" else _drawable(value, faces) for key, value in item.items()
        }
    if isinstance(item, list | tuple):
        return [_drawable(value, faces) for value in item]
    return faces.drawable(item) if isinstance(item, str) else item
