"""A report's doubtful matches, missed nodules and false marks."""

from wardproof.viewer.pages.listing import Listing
from wardproof.viewer.services.auth import UserContext
from wardproof.viewer.services.nodules import cases

LISTS = {
    "doubtful": "Doubtful matches",
    "missed": "Missed nodules",
    "false": "False marks",
    "ruled": "Ruled on",
}


def listing(visit: UserContext, report: str, kind: cases.Kind, vendor: str) -> Listing:
    found = cases.items(visit, report, kind, vendor)
    ruled = sum(bool(x.ruling) for x in found)
    return Listing(
        about=f"{len(found):,} in this list, and {ruled:,} with a ruling. A new report, which an "
        "analyst makes under Results, gives the figures with and without overrides.",
        header=["Scan", "What", "Doubt", "By the rule", "Ruling"],
        text_columns=5,
        entries={x.item: x for x in found},
        cells=lambda x: [x.case_id, x.what, x.doubt, x.by_rule, x.ruling],
    )
