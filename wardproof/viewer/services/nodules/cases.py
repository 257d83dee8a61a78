"""A report's nodules and marks on the image, and reviewers' overrides of how they match."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from wardproof.catalog.ct_cohorts import ScanCohort
from wardproof.pipeline.report import StoredReport
from wardproof.reports.formatting import COMPOSITIONS, join_with_and, ranked_models
from wardproof.schemas.ct.findings import AmbiguousMatch
from wardproof.schemas.ct.labels import NODULE, NOT_GIVEN
from wardproof.schemas.errors import InputError
from wardproof.tasks.nodules.labels import load_scan_labels
from wardproof.tasks.nodules.metrics.match_review import MatchOverride, as_ruling
from wardproof.tasks.nodules.metrics.matching import MatchOutcome
from wardproof.tasks.nodules.overrides import MatchOverrides
from wardproof.tasks.nodules.population import MatchedMarks, select_population
from wardproof.tasks.nodules.report.reference import SET_ASIDE
from wardproof.tasks.nodules.report.summary import group_name
from wardproof.tasks.nodules.schemas.evaluation import NoduleEvaluation
from wardproof.viewer.services.auth import UserContext
from wardproof.viewer.services.ct_images import images_of
from wardproof.viewer.services.results import load_report, log_opening

ListKind = Literal["doubtful", "missed", "false", "ruled"]
Overlay = dict[str, Any]  # a circle on the scan, which can be opened if it has an `item`
_AMBIGUITIES: dict[AmbiguousMatch, str] = {
    "neighbours": "It is near two nodules",
    "two_lobed": "It is a second mark on a nodule",
    "slight_overlap": "It overlaps a nodule only slightly",
    "near_miss": "It just misses a nodule",
}
_NEARBY_MM = 20  # further than this beyond a nodule's edge, a mark cannot be ruled to detect it


@dataclass(frozen=True)
class ListedItem:
    """A row of a list. `item` is `m<index>` for a vendor's mark, or `n<index>` for a nodule."""

    item: str
    case_id: str
    what: str
    doubt: str
    by_rule: str
    ruling: str


class NoduleReport:
    """A report's reference, and each vendor's marks on it. Each scan numbers its own nodules."""

    def __init__(self, stored: StoredReport) -> None:
        cohort = stored.cohort
        evaluation = stored.evaluation
        if not (isinstance(cohort, ScanCohort) and isinstance(evaluation, NoduleEvaluation)):
            raise InputError("This report has no scans. Choose another.")
        self.stored = stored
        self.evaluation = evaluation
        self.labels, _ = load_scan_labels(stored.session, cohort.name, evaluation.labels.name)
        self.population = select_population(cohort, self.labels, evaluation.plan)
        self.nodules = self.population.reference.nodules
        self.vendors = {
            vendor: MatchedMarks.of(self.population, stored.runs[vendor])
            for vendor in ranked_models(evaluation)
        }

    def matched(self, vendor: str) -> MatchedMarks:
        """Return a vendor's marks, or raise InputError if the report does not show it."""
        if vendor not in self.vendors:
            raise InputError("This report shows no such vendor. Choose one from its list.")
        return self.vendors[vendor]

    def overrides(self, user: UserContext, vendor: str) -> MatchOverrides:
        """Return the store of reviewers' overrides on a vendor's marks."""
        matched = self.matched(vendor)
        run_hash = self.stored.runs[vendor].hash
        labels_hash = self.evaluation.labels.hash
        return MatchOverrides(user.session, labels_hash, run_hash, self.population, matched)

    def case_id(self, scan: int) -> str:
        return str(self.population.cohort.case_ids[self.population.scans[scan]])

    def counted_marks(self, vendor: str) -> list[int]:
        """Return the indices of the marks that count in the metrics, and so can be ruled on."""
        outcomes = self.matched(vendor).above_threshold.outcomes
        uncounted = (MatchOutcome.BELOW_THRESHOLD, MatchOutcome.OVER_LIMIT)
        return np.flatnonzero(~np.isin(outcomes, uncounted)).tolist()

    def nearby_nodules(self, vendor: str, mark: int) -> dict[int, float]:
        """Return the nodules that a mark could be ruled to detect, with their distances."""
        marks = self.matched(vendor).marks
        distances = np.linalg.norm(self.nodules.centres - marks.centres[mark], axis=1)
        near = distances < self.nodules.diameters / 2 + _NEARBY_MM
        nodules = np.flatnonzero(near & (self.nodules.scans == marks.scans[mark]))
        return dict(zip(nodules.tolist(), distances[nodules].tolist(), strict=True))

    def number_in_scan(self, nodule: int) -> int:
        """Return a nodule's number among those of its scan, counting from 1."""
        return 1 + int(np.sum(self.nodules.scans[:nodule] == self.nodules.scans[nodule]))

    def describe_nodule(self, nodule: int) -> str:
        """Return a nodule's number, its size, and the answers to the form's first two questions."""
        size = f"{self.nodules.diameters[nodule]:.1f} mm"
        solid_size = self.labels.solid_sizes[self.population.nodules[nodule]]
        if solid_size > 0:
            size += f" ({solid_size:.1f} solid)"
        facts = [size]
        for question in self.evaluation.labels.reading.form.questions[:2]:
            answer = str(self.population.reference.nodule_attributes[question.name][nodule])
            if answer != NOT_GIVEN:
                facts.append(group_name(self.evaluation, question.name, answer)[1].lower())
        return f"Nodule {self.number_in_scan(nodule)}: {', '.join(facts)}"

    def describe_mark(self, vendor: str, mark: int) -> str:
        """Return a mark's number, and whichever of size, composition and score it has."""
        matched = self.matched(vendor)
        size = matched.marks.diameters[mark]
        facts = [
            f"{size:.1f} mm" if size else "",
            COMPOSITIONS.get(matched.marks.compositions[mark], ""),
            f"score {matched.marks.scores[mark]:.3g}" if matched.scored else "",
        ]
        return f"Mark {matched.numbers[mark] + 1}: {', '.join(filter(None, facts)) or 'a point'}"

    def describe_ruling(self, ruling: MatchOverride | None) -> str:
        """Return in words how a mark counts, by the rule or by an override."""
        if isinstance(ruling, tuple):
            return "detects nodule " + join_with_and(
                str(self.number_in_scan(nodule)) for nodule in ruling
            )
        return {"false": "false mark", "neither": "counts neither way", None: ""}[ruling]


_cached_report = lru_cache(maxsize=3)(NoduleReport)


def list_cases(user: UserContext, name: str, kind: ListKind, vendor: str) -> list[ListedItem]:
    """Return one of a vendor's lists of marks or missed nodules.

    Which list an item is in follows the rule alone, so that an override does not move it.
    """
    report = _cached_report(load_report(user, name))
    matched = report.matched(vendor)
    overrides = report.overrides(user, vendor).by_mark()
    if kind == "missed":
        return list(_missed_nodules(report, matched, overrides))
    false_marks = np.flatnonzero(matched.above_threshold.is_false)
    surest_first = np.argsort(-matched.marks.scores[false_marks], kind="stable")
    marks_by_kind = {
        "doubtful": list(matched.ambiguous),
        "false": false_marks[surest_first].tolist(),
        "ruled": sorted(overrides),
    }
    return [
        ListedItem(
            item=f"m{mark}",
            case_id=report.case_id(matched.marks.scans[mark]),
            what=report.describe_mark(vendor, mark),
            doubt=_AMBIGUITIES[matched.ambiguous[mark]] if mark in matched.ambiguous else "",
            by_rule=report.describe_ruling(as_ruling(matched.above_threshold, mark)),
            ruling=report.describe_ruling(overrides.get(mark)),
        )
        for mark in marks_by_kind[kind]
    ]


def open_case(user: UserContext, name: str, vendor: str, item: str) -> dict[str, Any]:
    """Log that a scan was opened, and return it with the reference and every vendor's marks."""
    report = _cached_report(load_report(user, name))
    matched = report.matched(vendor)
    mark = _find_mark(report, vendor, item)
    nodule = _find_nodule(report, item)
    if mark is not None:
        scan = int(matched.marks.scans[mark])
    elif nodule is not None:
        scan = int(report.nodules.scans[nodule])
    else:
        raise InputError("This report has no such nodule or mark. Choose one from a list.")
    case_id = report.case_id(scan)
    log_opening(user, report.stored, case=case_id)
    images = images_of(user.server_session, report.stored.cohort.name)
    overrides = report.overrides(user, vendor).by_mark()
    overlays = [
        *_reference_overlays(report, scan),
        *_mark_overlays(report, scan, vendor, overrides),
    ]
    grid = images.grid(case_id)
    for overlay in overlays:
        overlay["centre"] = grid.to_voxels(overlay["centre"]).tolist()
    return {
        "report": name,
        "vendor": vendor,
        "vendors": list(report.vendors),
        "item": item,
        "case_id": case_id,
        "scan": images.scan(case_id),
        "simulated": report.evaluation.labels.reading.simulated,
        "failed": bool(matched.failed[scan]),
        "things": overlays,
        "mark": None if mark is None else _ruling_form(report, vendor, mark, overrides.get(mark)),
    }


def override_match(user: UserContext, name: str, vendor: str, item: str, ruling: object) -> str:
    """Store an override of how a mark counts, and return it in words.

    `ruling` is a list of nodules' indices, "false", "neither", or None to undo the one before.
    """
    report = _cached_report(load_report(user, name))
    mark = _find_mark(report, vendor, item)
    if mark is None:
        raise InputError("This report counts no such mark. Choose one from a list.")
    override = _parse_ruling(ruling, report.nearby_nodules(vendor, mark))
    report.overrides(user, vendor).add(mark, override)
    return report.describe_ruling(override)


def _parse_ruling(ruling: object, nearby: dict[int, float]) -> MatchOverride | None:
    match ruling:
        case None:
            return None
        case "false":
            return "false"
        case "neither":
            return "neither"
        case list() if ruling and all(type(index) is int and index in nearby for index in ruling):
            return tuple(sorted(set(ruling)))
    raise InputError("Choose a nodule near this mark, a false mark, or neither way.")


def _find_mark(report: NoduleReport, vendor: str, item: str) -> int | None:
    return next((mark for mark in report.counted_marks(vendor) if item == f"m{mark}"), None)


def _find_nodule(report: NoduleReport, item: str) -> int | None:
    return next((nodule for nodule in range(len(report.nodules)) if item == f"n{nodule}"), None)


def _missed_nodules(
    report: NoduleReport, matched: MatchedMarks, overrides: dict[int, MatchOverride]
) -> Iterator[ListedItem]:
    detected_by_override: set[int] = set()
    for override in overrides.values():
        if isinstance(override, tuple):
            detected_by_override.update(override)
    for nodule in np.flatnonzero(~matched.above_threshold.is_detected).tolist():
        scan = report.nodules.scans[nodule]
        yield ListedItem(
            item=f"n{nodule}",
            case_id=report.case_id(scan),
            what=report.describe_nodule(nodule),
            doubt="",
            by_rule="the vendor failed on this scan" if matched.failed[scan] else "missed",
            ruling="detected" if nodule in detected_by_override else "",
        )


def _reference_overlays(report: NoduleReport, scan: int) -> Iterator[Overlay]:
    """Yield a scan's nodules, and then the findings that the reference sets aside."""
    for nodule in np.flatnonzero(report.nodules.scans == scan).tolist():
        yield {
            "item": f"n{nodule}",
            "label": f"Nodule {report.number_in_scan(nodule)}",
            "text": report.describe_nodule(nodule),
            "centre": report.nodules.centres[nodule],
            "radius": report.nodules.diameters[nodule] / 2,
        }
    findings = report.labels.findings
    kinds = report.labels.kinds
    set_aside = (findings.scans == report.population.scans[scan]) & (kinds != NODULE)
    for finding in np.flatnonzero(set_aside).tolist():
        yield {
            "label": "Set aside",
            "text": f"Set aside: {findings.diameters[finding]:.1f} mm, {SET_ASIDE[kinds[finding]]}",
            "dashed": True,
            "centre": findings.centres[finding],
            "radius": findings.diameters[finding] / 2,
        }


def _mark_overlays(
    report: NoduleReport, scan: int, chosen_vendor: str, overrides: dict[int, MatchOverride]
) -> Iterator[Overlay]:
    """Yield every vendor's marks on a scan. Only the chosen vendor's can be opened."""
    for vendor, matched in report.vendors.items():
        is_chosen = vendor == chosen_vendor
        for mark in report.counted_marks(vendor):
            if matched.marks.scans[mark] != scan:
                continue
            override = overrides.get(mark) if is_chosen else None
            yield {
                "vendor": vendor,
                "item": f"m{mark}" if is_chosen else None,
                "label": f"Mark {matched.numbers[mark] + 1}" if is_chosen else vendor,
                "text": report.describe_mark(vendor, mark),
                "stands": report.describe_ruling(
                    override or as_ruling(matched.above_threshold, mark)
                ),
                "centre": matched.marks.centres[mark],
                "radius": matched.marks.diameters[mark] / 2,
            }


def _ruling_form(
    report: NoduleReport, vendor: str, mark: int, override: MatchOverride | None
) -> dict[str, Any]:
    """Return how a mark counts now, why that is in doubt, and what else it could be ruled."""
    matched = report.matched(vendor)
    by_rule = as_ruling(matched.above_threshold, mark)
    nearby = report.nearby_nodules(vendor, mark)
    ambiguity = matched.ambiguous.get(mark)
    doubt = _AMBIGUITIES[ambiguity] if ambiguity else None
    if ambiguity == "two_lobed":
        nearest = min(nearby, key=nearby.__getitem__)
        first_mark = matched.above_threshold.detected_by[nearest]
        if first_mark >= 0:
            doubt = f"{doubt}, which the rule gives to mark {matched.numbers[first_mark] + 1}"
    return {
        "doubt": doubt,
        "by_rule": by_rule,
        "by_rule_words": report.describe_ruling(by_rule),
        "ruling": override,
        "ruling_words": report.describe_ruling(override),
        "nodules": [
            {"place": nodule, "number": report.number_in_scan(nodule), "apart": round(distance, 1)}
            for nodule, distance in nearby.items()
        ],
    }
