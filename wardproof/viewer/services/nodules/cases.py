"""A report's nodules and marks on the image, and reviewers' rulings on how they match."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, cast

import numpy as np

from wardproof.catalog.ct_cohorts import ScanCohort
from wardproof.pipeline.report import StoredReport
from wardproof.reports.formatting import COMPOSITIONS, listed, models
from wardproof.schemas.ct.findings import AmbiguousMatch
from wardproof.schemas.ct.labels import NODULE, NOT_GIVEN
from wardproof.schemas.errors import InputError
from wardproof.tasks.nodules.labels import load_scan_labels
from wardproof.tasks.nodules.metrics.match_review import MatchOverride, ruling_of
from wardproof.tasks.nodules.metrics.matching import MatchOutcome
from wardproof.tasks.nodules.overrides import MatchOverrides
from wardproof.tasks.nodules.population import MatchedMarks, scope_of
from wardproof.tasks.nodules.report.reference import SET_ASIDE
from wardproof.tasks.nodules.report.summary import group_name
from wardproof.tasks.nodules.schemas.evaluation import NoduleEvaluation
from wardproof.viewer.services.auth import UserContext
from wardproof.viewer.services.ct_images import images_of
from wardproof.viewer.services.results import load_report, log_opening

Kind = Literal["doubtful", "missed", "false", "ruled"]
_DOUBTS: dict[AmbiguousMatch, str] = {
    "neighbours": "It is near two nodules",
    "two_lobed": "It is a second mark on a nodule",
    "slight_overlap": "It overlaps a nodule only slightly",
    "near_miss": "It just misses a nodule",
}
_OFFERED_MM = 20  # beyond a nodule's edge, a mark cannot be ruled to detect it


@dataclass(frozen=True)
class Listed:
    """`item` is m and a mark's place among its vendor's, or n and a nodule's in the reference."""

    item: str
    case_id: str
    what: str
    doubt: str
    by_rule: str
    ruling: str


class Matches:
    """A report's reference, and each vendor's marks on it. Each scan numbers its own nodules."""

    def __init__(self, report: StoredReport) -> None:
        cohort, evaluation = report.cohort, report.evaluation
        if not (isinstance(cohort, ScanCohort) and isinstance(evaluation, NoduleEvaluation)):
            raise InputError("This report has no scans. Choose another.")
        self.report, self.evaluation = report, evaluation
        self.labels, _ = load_scan_labels(report.session, cohort.name, evaluation.labels.name)
        self.scope = scope_of(cohort, self.labels, evaluation.plan)
        self.nodules = self.scope.truth.nodules
        self.vendors = {x: MatchedMarks.of(self.scope, report.runs[x]) for x in models(evaluation)}

    def marked(self, vendor: str) -> MatchedMarks:
        if vendor not in self.vendors:
            raise InputError("This report shows no such vendor. Choose one from its list.")
        return self.vendors[vendor]

    def rulings(self, visit: UserContext, vendor: str) -> MatchOverrides:
        marked, run = self.marked(vendor), self.report.runs[vendor].hash
        return MatchOverrides(visit.session, self.evaluation.labels.hash, run, self.scope, marked)

    def case_id(self, scan: int) -> str:
        return str(self.scope.cohort.case_ids[self.scope.scans[scan]])

    def counted(self, vendor: str) -> list[int]:
        """Return the marks that can be ruled on."""
        fates = self.marked(vendor).above.fates
        return np.flatnonzero(
            ~np.isin(fates, (MatchOutcome.BELOW_THRESHOLD, MatchOutcome.OVER_LIMIT))
        ).tolist()

    def offered(self, vendor: str, mark: int) -> dict[int, float]:
        """Return the nodules that a mark could be ruled to detect, with their distances."""
        marks = self.marked(vendor).marks
        apart = np.linalg.norm(self.nodules.centres - marks.centres[mark], axis=1)
        near = apart < self.nodules.diameters / 2 + _OFFERED_MM
        own = np.flatnonzero(near & (self.nodules.scans == marks.scans[mark]))
        return dict(zip(own.tolist(), apart[own].tolist(), strict=True))

    def number(self, nodule: int) -> int:
        return 1 + int(np.sum(self.nodules.scans[:nodule] == self.nodules.scans[nodule]))

    def nodule_words(self, nodule: int) -> str:
        answers = (
            (x.name, str(self.scope.truth.of_nodules[x.name][nodule]))
            for x in self.evaluation.labels.reading.form.questions[:2]
        )
        said = [group_name(self.evaluation, *x)[1].lower() for x in answers if x[1] != NOT_GIVEN]
        size = f"{self.nodules.diameters[nodule]:.1f} mm"
        if (solid := self.labels.solid_sizes[self.scope.nodules[nodule]]) > 0:
            size += f" ({solid:.1f} solid)"
        return f"Nodule {self.number(nodule)}: {', '.join([size, *said])}"

    def mark_words(self, vendor: str, mark: int) -> str:
        own = self.marked(vendor)
        size, score = own.marks.diameters[mark], own.marks.scores[mark]
        said = [
            f"{size:.1f} mm" if size else "",
            COMPOSITIONS.get(own.marks.compositions[mark], ""),
        ]
        said.append(f"score {score:.3g}" * own.scored)
        return f"Mark {own.numbers[mark] + 1}: {', '.join(filter(None, said)) or 'a point'}"

    def ruling_words(self, ruling: MatchOverride | None) -> str:
        if isinstance(ruling, tuple):
            return "detects nodule " + listed(str(self.number(x)) for x in ruling)
        return {"false": "false mark", "neither": "counts neither way", None: ""}[ruling]


_matches = lru_cache(maxsize=3)(Matches)


def items(visit: UserContext, name: str, kind: Kind, vendor: str) -> list[Listed]:
    """Which list an item is in follows the rule alone, so that a ruling does not move it."""
    found = _matches(load_report(visit, name))
    own, ruled = found.marked(vendor), found.rulings(visit, vendor).by_mark()
    if kind == "missed":
        claimed = {x for y in ruled.values() if isinstance(y, tuple) for x in y}
        return [
            Listed(
                *(f"n{x}", found.case_id(scan), found.nodule_words(x), ""),
                "the vendor failed on this scan" if own.failed[scan] else "missed",
                "detected" * (x in claimed),
            )
            for x in np.flatnonzero(~own.above.found).tolist()
            for scan in [found.nodules.scans[x]]
        ]
    false = np.flatnonzero(own.above.false)
    surest = false[np.argsort(-own.marks.scores[false], kind="stable")].tolist()
    return [
        Listed(
            *(f"m{x}", found.case_id(own.marks.scans[x]), found.mark_words(vendor, x)),
            _DOUBTS[own.doubts[x]] if x in own.doubts else "",
            *map(found.ruling_words, (ruling_of(own.above, x), ruled.get(x))),
        )
        for x in {"doubtful": list(own.doubts), "false": surest, "ruled": sorted(ruled)}[kind]
    ]


def open_item(visit: UserContext, name: str, vendor: str, item: str) -> dict[str, Any]:
    """Log that a scan was opened, and return it with the reference and every vendor's marks."""
    found = _matches(report := load_report(visit, name))
    own, mark = found.marked(vendor), _mark_of(found, vendor, item)
    nodule = next((x for x in range(len(found.nodules)) if item == f"n{x}"), None)
    if (place := nodule if mark is None else mark) is None:
        raise InputError("This report has no such nodule or mark. Choose one from a list.")
    spheres = found.nodules if mark is None else own.marks
    case_id = found.case_id(scan := int(spheres.scans[place]))
    log_opening(visit, report, case=case_id)
    images, ruled = (
        images_of(visit.shared, report.cohort.name),
        found.rulings(visit, vendor).by_mark(),
    )
    grid, things = images.grid(case_id), list(_things(found, scan, ruled, vendor))
    for thing in things:
        thing["centre"] = grid.to_voxels(thing["centre"]).tolist()
    return {
        "report": name,
        "vendor": vendor,
        "vendors": list(found.vendors),
        "item": item,
        "case_id": case_id,
        "scan": images.scan(case_id),
        "simulated": found.evaluation.labels.reading.simulated,
        "failed": bool(own.failed[scan]),
        "things": things,
        "mark": None if mark is None else _choices(found, vendor, mark, ruled.get(mark)),
    }


def rule_on(visit: UserContext, name: str, vendor: str, item: str, ruling: object) -> str:
    """Store a ruling, and return it in words. It is nodules, false, neither, or None to undo."""
    found = _matches(load_report(visit, name))
    if (mark := _mark_of(found, vendor, item)) is None:
        raise InputError("This report counts no such mark. Choose one from a list.")
    offered, checked = found.offered(vendor, mark), None
    if isinstance(ruling, list) and ruling and all(type(x) is int and x in offered for x in ruling):
        checked = tuple(sorted(set(ruling)))
    elif ruling is not None and ruling not in ("false", "neither"):
        raise InputError("Choose a nodule near this mark, a false mark, or neither way.")
    said: MatchOverride | None = checked or cast("MatchOverride | None", ruling)
    found.rulings(visit, vendor).add(mark, said)
    return found.ruling_words(said)


def _mark_of(found: Matches, vendor: str, item: str) -> int | None:
    return next((x for x in found.counted(vendor) if item == f"m{x}"), None)


def _things(
    found: Matches, scan: int, ruled: dict[int, MatchOverride], vendor: str
) -> Iterator[dict[str, Any]]:
    """Yield what is drawn on a scan. Only what has an `item` can be opened."""
    findings, kinds = found.labels.findings, found.labels.kinds
    for x in np.flatnonzero(found.nodules.scans == scan).tolist():
        words = {
            "item": f"n{x}",
            "label": f"Nodule {found.number(x)}",
            "text": found.nodule_words(x),
        }
        yield words | {"centre": found.nodules.centres[x], "radius": found.nodules.diameters[x] / 2}
    for x in np.flatnonzero(
        (findings.scans == found.scope.scans[scan]) & (kinds != NODULE)
    ).tolist():
        text = f"Set aside: {findings.diameters[x]:.1f} mm, {SET_ASIDE[kinds[x]]}"
        place = {"centre": findings.centres[x], "radius": findings.diameters[x] / 2}
        yield {"label": "Set aside", "text": text, "dashed": True, **place}
    for name, own in found.vendors.items():
        for x in (x for x in found.counted(name) if own.marks.scans[x] == scan):
            stands = (ruled.get(x) if name == vendor else None) or ruling_of(own.above, x)
            yield {
                "vendor": name,
                "item": f"m{x}" if name == vendor else None,
                "label": f"Mark {own.numbers[x] + 1}" if name == vendor else name,
                "text": found.mark_words(name, x),
                "stands": found.ruling_words(stands),
                "centre": own.marks.centres[x],
                "radius": own.marks.diameters[x] / 2,
            }


def _choices(
    found: Matches, vendor: str, mark: int, ruling: MatchOverride | None
) -> dict[str, Any]:
    own = found.marked(vendor)
    by_rule = ruling_of(own.above, mark)
    doubt, offered = own.doubts.get(mark), found.offered(vendor, mark)
    said = _DOUBTS[doubt] if doubt else None
    if (
        doubt == "two_lobed"
        and (finder := own.above.found_by[min(offered, key=offered.__getitem__)]) >= 0
    ):
        said = f"{said}, which the rule gives to mark {own.numbers[finder] + 1}"
    return {
        "doubt": said,
        "by_rule": by_rule,
        "by_rule_words": found.ruling_words(by_rule),
        "ruling": ruling,
        "ruling_words": found.ruling_words(ruling),
        "nodules": [
            {"place": x, "number": found.number(x), "apart": round(apart, 1)}
            for x, apart in offered.items()
        ],
    }
