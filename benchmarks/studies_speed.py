"""The page Studies on 20,000 synthetic reports of about 1,500 characters."""

import os
import tempfile
import textwrap
from functools import partial
from pathlib import Path

from common import report, timed

from wardproof.annotation.radiology_reports.synthetic import synthetic_reports
from wardproof.catalog.radiology_reports import import_reports
from wardproof.catalog.session import Session
from wardproof.files.tables.delimited import csv_bytes
from wardproof.schemas.accounts import Account
from wardproof.schemas.ct.selection import Criteria
from wardproof.viewer.services.auth import UserContext
from wardproof.viewer.services.nodules import studies

FILLER = textwrap.fill("The heart is of normal size. No lymph node is enlarged. " * 22, 78)


def main() -> None:
    """Time each action of the page against its limit in CPU seconds."""
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["WARDPROOF_KEYS"] = f"{scratch}/keys"
        session = Session(Path(scratch, "workspace"))
        table = Path(scratch, "reports.csv")
        invented = synthetic_reports(20_000, seed=1)
        rows = ((study.accession, study.patient, f"{study.text}\n{FILLER}") for study in invented)
        table.write_bytes(csv_bytes(["accession", "patient_id", "text"], rows))
        user = UserContext(session, Account(name="a", display_name="a", roles=("analyst",)))
        criteria = Criteria(include=("nodule",), size=100, seed=1)
        for name, limit, work in [
            ("import", 10, partial(import_reports, session, table, "chest")),
            ("first opening", 10, partial(studies.open_report, user, "chest", 1, "", "")),
            ("search", 1, partial(studies.search, user, "chest", "pleural effusion")),
            ("tie", 1, partial(studies.tie, user, "chest", "nodule", "nodule")),
            ("verdict", 0.1, partial(studies.decide, user, "chest", "nodule", 1, "confirmed")),
            ("draw", 1, partial(studies.draw, user, "chest", "first", criteria)),
        ]:
            seconds = timed(work)[1]
            report(name, f"{seconds:.2f} s", f"{limit} s at most", seconds <= limit)


if __name__ == "__main__":
    main()
