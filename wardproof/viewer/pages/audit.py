"""The audit log, newest first."""

import re

import streamlit as st

from wardproof.reports import blocks as b
from wardproof.schemas.evidence import AuditEntry
from wardproof.viewer import widgets
from wardproof.viewer.services import admin
from wardproof.viewer.services.auth import UserContext

_ROWS_PER_PAGE = 100


def draw(user: UserContext) -> None:
    """Draw the page Audit log."""
    user.check_analyst()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        text = st.text_input("Search the audit log", placeholder="an account, action, stay or date")
        page = st.number_input("Page", 1, 10**6, width=130, key=f"audit_page_{text}")
        check = st.button("Check the chain")
    if check:
        for result in admin.check_chain(user):
            widgets.notice(result.text, good=result.passed)
    skip = (page - 1) * _ROWS_PER_PAGE
    entries = admin.audit_entries(user, text.strip(), skip=skip, most=_ROWS_PER_PAGE)
    table = b.table(
        ["Entry", "Time, UTC", "Who", "Action", "Details"], map(_cells, entries), text_columns=5
    )
    widgets.show("log", table if entries else b.paragraph("No entry matches."))


def _cells(entry: AuditEntry) -> list[str]:
    """Return an entry's row, with hashes cut short and no plan. `audit export` has them whole."""
    details = ", ".join(
        f"{key}: {' '.join(value) if isinstance(value, list) else value}"
        for key, value in entry.content.items()
        if value and key != "plan"
    )
    short = re.sub(r"\b([0-9a-f]{8})[0-9a-f]{56}\b", r"\1…", details)
    return [str(entry.number), entry.time[:19].replace("T", " "), entry.user, entry.action, short]
