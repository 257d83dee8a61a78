"""A sepsis report's missed cases, false alerts and disagreements."""

from wardproof.reports.formatting import counted
from wardproof.schemas.ehr.adjudication import WHY_WRONG
from wardproof.viewer.pages.listing import Listing, label_words
from wardproof.viewer.services.auth import UserContext
from wardproof.viewer.services.risk import cases

LISTS = {
    "missed": "Missed cases",
    "false_alerts": "False alerts",
    "disagreements": "Vendors disagree",
}
_ABOUT: dict[cases.Kind, str] = {
    "missed": "septic, with no alert by this vendor before onset",
    "false_alerts": "never septic, with an alert by this vendor",
    "disagreements": "alerted before onset by some vendors and not by others",
}


def listing(visit: UserContext, report: str, kind: cases.Kind, vendor: str) -> Listing:
    found = cases.cases(visit, report, kind, vendor)
    tagged = f" {sum(bool(x.tag) for x in found):,} tagged." * (kind == "false_alerts")
    return Listing(
        about=f"{counted(len(found), 'stay')}: {_ABOUT[kind]}.{tagged}",
        header=["Stay", "Reference", "Alerted by", "Tag", "Hours", "This vendor's highest risk"],
        text_columns=4,
        entries={x.case_id: x for x in found},
        cells=_cells,
    )


def _cells(case: cases.Listed) -> list[str]:
    return [
        case.case_id,
        label_words(case.onset_hour),
        ", ".join(case.alerted) or "none",
        WHY_WRONG.get(case.tag or "", ""),
        f"{case.hours:,}",
        "unscored" if case.peak is None else f"{case.peak:.3g}",
    ]
