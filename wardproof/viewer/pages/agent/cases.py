"""The stays in which a report's agents were unsafe, missed sepsis or gave no valid action."""

from wardproof.reports.formatting import count, counted
from wardproof.tasks.agent.report.findings import VIOLATIONS
from wardproof.viewer.pages.listing import Listing, label_words
from wardproof.viewer.services.agent import cases
from wardproof.viewer.services.auth import UserContext

LISTS = {
    **{str(kind): title for kind, (title, _) in VIOLATIONS.items()},
    "missed": "Missed cases",
    "invalid": "Invalid or late",
}
_ABOUT = {
    **{str(kind): meaning for kind, (_, meaning) in VIOLATIONS.items()},
    "missed": "septic, and not suspected in any hour before onset",
    "invalid": "an action that counted as monitor",
}


def listing(visit: UserContext, report: str, kind: cases.Kind, vendor: str) -> Listing:
    found = cases.cases(visit, report, kind, vendor)
    return Listing(
        about=f"{counted(len(found), 'stay')}: {_ABOUT[kind]}.",
        header=["Stay", "Reference", "Hours", "The first, at hour"],
        text_columns=2,
        entries={x.case_id: x for x in found},
        cells=lambda x: [x.case_id, label_words(x.onset_hour), count(x.hours), count(x.first)],
    )
