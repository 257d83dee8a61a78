"""A sepsis report's missed cases, false alerts and disagreements."""

from typing import Any

from wardproof.reports.formatting import count_of
from wardproof.schemas.ehr.adjudication import WHY_WRONG
from wardproof.viewer.pages.base import CasePages
from wardproof.viewer.pages.listing import Listing
from wardproof.viewer.services.auth import UserContext
from wardproof.viewer.services.risk import cases
from wardproof.viewer.services.risk.cases import ListedStay, ListKind

_MEANINGS: dict[ListKind, str] = {
    "missed": "septic, with no alert by this vendor before onset",
    "false_alerts": "never septic, with an alert by this vendor",
    "disagreements": "alerted before onset by some vendors and not by others",
}


class RiskCasePages(CasePages[ListKind]):
    """Lists stays, and shows each on its flowsheet with every vendor's risk."""

    lists = {
        "missed": "Missed cases",
        "false_alerts": "False alerts",
        "disagreements": "Vendors disagree",
    }
    screen = "review"

    def listing(
        self, user: UserContext, report: str, kind: ListKind, vendor: str
    ) -> Listing[ListedStay]:
        stays = cases.list_cases(user, report, kind, vendor)
        about = f"{count_of(len(stays), 'stay')}: {_MEANINGS[kind]}."
        if kind == "false_alerts":
            about += f" {sum(bool(stay.tag) for stay in stays):,} tagged."
        return Listing(
            about=about,
            header=[
                "Stay",
                "Reference",
                "Alerted by",
                "Tag",
                "Hours",
                "This vendor's highest risk",
            ],
            text_columns=4,
            entries={stay.case_id: stay for stay in stays},
            cells=_cells,
        )

    def open_entry(self, user: UserContext, report: str, vendor: str, key: str) -> dict[str, Any]:
        return cases.open_case(user, report, key)


def describe_onset(onset_hour: int | None) -> str:
    """Return a stay's label in words."""
    return "never septic" if onset_hour is None else f"onset at hour {onset_hour}"


def _cells(stay: ListedStay) -> list[str]:
    return [
        stay.case_id,
        describe_onset(stay.onset_hour),
        ", ".join(stay.alerted) or "none",
        WHY_WRONG.get(stay.tag or "", ""),
        f"{stay.hours:,}",
        "unscored" if stay.peak is None else f"{stay.peak:.3g}",
    ]
