"""The audit log, newest first."""

import re

import streamlit as st

from wardproof.reports import blocks as b
from wardproof.schemas.evidence import AuditEntry
from wardproof.viewer import widgets
from wardproof.viewer.services import admin
from wardproof.viewer.services.auth import UserContext

_EACH = 100


def draw(visit: UserContext) -> None:
    visit.check_analyst()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        text = st.text_input("Search the audit log", placeholder="an account, action, stay or date")
        page = st.number_input("Page", 1, 10**6, width=130, key=f"audit_page_{text}")
        check = st.button("Check the chain")
    if check:
        for finding in admin.check_chain(visit):
            widgets.notice(finding.text, good=finding.passed)
    entries = admin.audit_entries(visit, text.strip(), skip=(page - 1) * _EACH, most=_EACH)
    table = b.table(
        ["Entry", "Time, UTC", "Who", "Action", "Details"], map(_cells, entries), text_columns=5
    )
    widgets.show("log", table if entries else b.paragraph("No entry matches."))


def _cells(entry: AuditEntry) -> list[str]:
    """Hashes are cut short, and a plan is left out. `audit export` has them whole."""
    details = ", ".join(
        f"{x}: {' '.join(y) if isinstance(y, list) else y}"
        for x, y in entry.content.items()
        if y and x != "plan"
    )
    short = re.sub(r"\b([0-9a-f]{8})[0-9a-f]{56}\b", r"\1…", details)
    return [str(entry.number), entry.time[:19].replace("T", " "), entry.user, entry.action, short]
