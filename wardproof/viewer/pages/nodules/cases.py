"""A report's doubtful matches, missed nodules and false marks."""

from typing import Any

from wardproof.viewer.pages.base import CasePages
from wardproof.viewer.pages.listing import Listing
from wardproof.viewer.services.auth import UserContext
from wardproof.viewer.services.nodules import cases
from wardproof.viewer.services.nodules.cases import ListedItem, ListKind


class NoduleCasePages(CasePages[ListKind]):
    """Lists marks and nodules, and shows each on its scan, where a match can be overridden."""

    lists = {
        "doubtful": "Doubtful matches",
        "missed": "Missed nodules",
        "false": "False marks",
        "ruled": "Ruled on",
    }
    screen = "matches"

    def listing(
        self, user: UserContext, report: str, kind: ListKind, vendor: str
    ) -> Listing[ListedItem]:
        rows = cases.list_cases(user, report, kind, vendor)
        ruled = sum(bool(row.ruling) for row in rows)
        return Listing(
            about=f"{len(rows):,} in this list, and {ruled:,} with a ruling. A new report, which "
            "an analyst makes under Results, gives the figures with and without overrides.",
            header=["Scan", "What", "Doubt", "By the rule", "Ruling"],
            text_columns=5,
            entries={row.item: row for row in rows},
            cells=lambda row: [row.case_id, row.what, row.doubt, row.by_rule, row.ruling],
        )

    def open_entry(self, user: UserContext, report: str, vendor: str, key: str) -> dict[str, Any]:
        return cases.open_case(user, report, vendor, key)
